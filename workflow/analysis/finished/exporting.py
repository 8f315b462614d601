"""Says how to use the ONNX files of a declared model: its inputs, folds and flattening."""

import json

from ....processors.errors import InputError
from ...finished import FinishedRun
from ..declaration import Declaration, DeclaredModel
from ..learning import published_scorers
from ..learning.folds import FoldedModel, member_name

_FOLDS = (
    "An event that the run may have trained on must be scored by the file of its fold, which "
    "`rarefind apply` gives as the column {name}_fold. Any file suits another event."
)
_FLAGS = (
    "The second half of the features are flags: 1 where the input of the first half is missing, "
    "and else 0. A missing input may have any finite value."
)
_OBJECTS = (
    "The {most} objects with the highest pT, each with the event's inputs after its own. An empty "
    "list is given as one object with zero momentum, all of whose own inputs are missing."
)
_FLATTENING = (
    "The run's score is 1 minus the share of the background above the logit of the file's output, "
    "at the event's flat_in. maps[fold][point] has the logit at each share and knot of flat_in. It "
    "is linear between the knots, and in the logit of the share."
)


def describe_models(run: FinishedRun[Declaration]) -> dict[str, str]:
    """Return the name and the text of a JSON file for each model, or raise if there is none."""
    if not run.settings.models:
        raise InputError(f"{run.folder} has no models to export. Declare one as [models.NAME].")
    trained = published_scorers(run.folder, run.settings).models
    return {
        f"{name}.json": json.dumps(_description(name, model, trained[name]), indent=1)
        for name, model in run.settings.models.items()
    }


def _description(name: str, declared: DeclaredModel, model: FoldedModel) -> dict[str, object]:
    description, folds = model.description, range(model.description.folds)
    content = {
        "files": [f"{member_name(name, 'network', fold)}.onnx" for fold in folds],
        "folds": _FOLDS.format(name=name),
        "features": model.members["network"][0].spec.features,
        "missing": _FLAGS,
    }
    stated = declared.model_dump(include={"collection", "target", "flat_in"}, exclude_none=True)
    if declared.collection is not None:
        stated["objects"] = _OBJECTS.format(most=declared.transformer.max_particles)
    if declared.parameterised:
        stated |= {"parameters": description.parameters, "points": description.points}
    if declared.flat_in is not None:
        maps = description.model_dump()["maps"]["network"]
        stated |= {"flattening": _FLATTENING, "maps": maps}
    return content | stated
