"""Checks the models against the datasets and against each kind of file, before any work."""

import functools
import keyword
import re
from collections.abc import Sequence

from ....processors import skim
from ....processors.errors import suggest
from ....processors.expressions import Scope
from ....processors.expressions.catalogue import EVENTS, Field
from ....processors.expressions.formula import Place, PlacedError
from ....processors.records import TRUTH_COLLECTIONS
from ...datasets import Dataset
from ...progress import console
from ..declaration import Declaration, DeclaredModel
from ..processes import Roles
from ..sample import Sample
from .inputs import InputTerms, TrainingTerms
from .names import model_names
from .roles import parameters_of, role_of, training_datasets

_TRUTH = re.compile(
    r"(^|[._])(Gen[A-Z]|gen[A-Z_]|Generator|LHE|HTXS|Particle($|[._])|(?i:truth|mcWeight))"
    r"|Flavou?r(Algo|Phys)?$|Pileup_nTrueInt|_(?i:true)|Track_PID$"
)


def with_signal_points(declaration: Declaration, datasets: Sequence[Dataset]) -> Declaration:
    """Raise if a model does not suit the datasets, and give parameterised ones their points."""
    if not declaration.models:
        return declaration
    models = {}
    for name, model in declaration.models.items():
        _check_named(name, model, datasets)
        _check_classes(declaration, name, datasets)
        if model.module is not None:
            from .training.jobs import blueprint  # noqa: PLC0415 - It imports PyTorch.

            blueprint(
                name, model, len(next(iter(_points(declaration, name, datasets).values()), ()))
            )
        if model.parameterised:
            models[name] = model.model_copy(update={"points": _points(declaration, name, datasets)})
    declaration = declaration.model_copy(update={"models": declaration.models | models})
    _check_names(declaration)
    return declaration


def check_inputs(declaration: Declaration, scope: Scope, sample: Sample, *, has_data: bool) -> None:
    """Compile what the training reads of a kind of file, and look for truth among the inputs.

    Args:
        declaration: The search.
        scope: The names that a model may read in that file.
        sample: The file's dataset.
        has_data: Whether the run has collision data. Without any, truth only gets a warning.

    """
    if sample.is_variation and not scope.catalogue.has_event_numbers:
        _warn_once(
            "The folds of a variation's files follow their events' content. If they hold shifted "
            "copies of the nominal events, name event_numbers under [files.ntuple], or a copy may "
            "be scored by a model that was trained on its original."
        )
    for name, model in declaration.models.items():
        if role_of(declaration, model, sample):
            TrainingTerms.of(name, model, scope)
            for place, term in InputTerms.of(name, model, scope).by_place.items():
                branches = sorted(map(_branch, term.reads))
                if truth := [branch for branch in branches if _is_truth(branch, scope)]:
                    _object_to_truth(truth[0], place, has_data=has_data)


def _branch(column: Field) -> str:
    collection = column.collection.removeprefix(EVENTS).removeprefix(".")
    return "_".join(filter(None, [collection, column.name]))


def _is_truth(branch: str, scope: Scope) -> bool:
    is_skim = scope.catalogue.format == skim.FORMAT
    return bool(_TRUTH.search(branch)) or (
        is_skim and branch.partition("_")[0] in TRUTH_COLLECTIONS
    )


def _object_to_truth(branch: str, place: Place, *, has_data: bool) -> None:
    if has_data:
        raise PlacedError(
            f"This reads {branch}, which is generator truth, so the model would treat collision "
            "data unlike the simulation. Only a model's target and cut may use truth.",
            place,
        )
    _warn_once(f"The model {place[1]!r} reads {branch}, which collision data do not have.")


@functools.cache
def _warn_once(message: str) -> None:
    console.print(f"Warning: {message}")


def _check_names(declaration: Declaration) -> None:
    owners: dict[str, str] = {}
    for name in declaration.models:
        if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
            raise PlacedError(
                "Expressions use a model's name, so it must be a word of letters, digits and _.",
                ("models", name),
            )
        for score in model_names(declaration, name):
            if owners.setdefault(score.lower(), name) != name:
                raise PlacedError(
                    f"The model {owners[score.lower()]!r} has a score {score!r} too. Rename one.",
                    ("models", name),
                )


def _check_named(name: str, model: DeclaredModel, datasets: Sequence[Dataset]) -> None:
    simulated = [dataset for dataset in datasets if dataset.is_nominal and not dataset.is_data]
    known = sorted({label for dataset in simulated for label in (dataset.name, dataset.process)})
    for key, labels in {"signal": model.signal, "backgrounds": model.backgrounds}.items():
        if unknown := [label for label in labels or () if label not in known]:
            raise PlacedError(
                f"{unknown[0]!r} is no simulated process or dataset. {suggest(unknown[0], known)}",
                ("models", name, key),
            )
    for dataset in simulated:
        labels = (dataset.name, dataset.process)
        if all(
            set(named or ()).intersection(labels) for named in (model.signal, model.backgrounds)
        ):
            raise PlacedError(
                f"Dataset {dataset.name!r} is named both as signal and as background.",
                ("models", name, "backgrounds"),
            )


def _check_classes(declaration: Declaration, name: str, datasets: Sequence[Dataset]) -> None:
    model = declaration.models[name]
    roles = set(training_datasets(declaration, model, datasets).values())
    if model.regresses and not roles:
        raise PlacedError("The model has no simulation to train on.", ("models", name))
    if not model.regresses and (lacking := {"signal", "background"} - roles):
        key = "signal" if "signal" in lacking else "backgrounds"
        raise PlacedError(
            f"The model has no simulated {max(lacking)} to train on. Name the process as {key} "
            f"under [processes] or [models.{name}], and give a dataset that is not held out.",
            ("models", name),
        )


def _points(
    declaration: Declaration, name: str, datasets: Sequence[Dataset]
) -> dict[str, dict[str, float]]:
    model, place = declaration.models[name], ("models", name, "parameterised")
    if not model.parameterised:
        return {}
    signals = Roles.of(declaration, datasets).signals
    for dataset, role in training_datasets(declaration, model, datasets).items():
        if role == "signal" and dataset.process not in declaration.processes.signal:
            raise PlacedError(f"Name {dataset.process!r} as a signal under [processes].", place)
    points = {signal: parameters_of(parts[0]) for signal, parts in signals.items()}
    if lacking := [signal for signal, parameters in points.items() if not parameters]:
        raise PlacedError(f"The signal {lacking[0]!r} needs a mass in its metadata.", place)
    if len(kinds := sorted({" and ".join(parameters) for parameters in points.values()})) > 1:
        raise PlacedError(
            f"Some signal points have {kinds[0]}, and others {kinds[1]}. Give all the same "
            "parameters.",
            place,
        )
    return points
