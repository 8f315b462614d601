"""The names of ``[define]`` on corrected objects, without and with each energy variation."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations

from .....processors.expressions import Scope, Term
from .....processors.expressions.catalogue import Catalogue
from .....processors.expressions.formula import PlacedError
from .....stats.variations import DOWN, UP
from ...declaration import Declaration
from ...filled import NOMINAL
from ...sample import Sample
from ..eras import formula_for
from ..files import Loaded
from ..sources import side_label
from .energy_scales import Change, Shift, Unshifted
from .jets import CorrectedJets


def all_scopes(
    declaration: Declaration, loaded: Loaded, catalogue: Catalogue, sample: Sample
) -> dict[str, Scope]:
    """Return the nominal scope, and then one for each side of the sample's energy scales."""
    stored = corrected = Scope(catalogue, loaded.corrections)
    jets: list[CorrectedJets] = []
    for number, settings in enumerate(declaration.events.jet_corrections):
        place = ("events", "jet_corrections", number)
        jets.append(CorrectedJets.of(settings, place, loaded, stored, sample))
        if any(settings.objects in earlier.views for earlier in jets[:-1]):
            raise PlacedError("These jets are corrected already.", place)
        corrected = corrected.with_names(jets[-1].names())
    scopes = {NOMINAL: _with_define(corrected, declaration, sample, {})}
    if sample.is_data or sample.is_variation:
        return scopes
    nominal = Unshifted(declaration, loaded, sample, corrected, scopes[NOMINAL], jets)
    scales = [
        (scale, ("variations", "energy_scales", number))
        for number, scale in enumerate(declaration.variations.energy_scales)
        if scale.acts_on(sample.process)
    ]
    for name in dict.fromkeys(scale.name for scale, _ in scales):
        for side, sign in {UP: 1, DOWN: -1}.items():
            shifts = [Shift(scale, sign, at, nominal) for scale, at in scales if scale.name == name]
            scopes[side_label(name, side)] = _shifted(shifts, nominal)
    return scopes


def refuse_idle_scales(declaration: Declaration, terms: Mapping[str, Sequence[Term]]) -> None:
    """Raise for an energy scale that changes none of the selection's ``terms``, given by scope."""
    for number, scale in enumerate(declaration.variations.energy_scales):
        if terms.get(side_label(scale.name, UP)) == terms[NOMINAL]:
            raise PlacedError(
                f"The variation {scale.name!r} shifts {scale.objects}, on whose momenta no cut, "
                "variable or region depends. Name the objects that the search uses, or remove it.",
                ("variations", "energy_scales", number),
            )


def _shifted(shifts: Sequence[Shift], nominal: Unshifted) -> Scope:
    """Return the scope with all the shifts that have one name."""
    scope, replaced = nominal.corrected, dict[str, Callable[[], Term]]()
    of_file = [shift.of_file() for shift in shifts]
    for first, second in combinations(shifts, 2):
        if first.settings.objects in second.of_file() and first.objects.is_list:
            raise PlacedError("An entry of this name shifts these objects already.", second.place)
    for shift in shifts:
        scope = scope.with_names(shift.refusals())
    for name in dict.fromkeys(name for changes in of_file for name in changes):
        scope = scope.with_names({name: partial(_changed, nominal.corrected, name, of_file)})
    of_define = [shift.of_define() for shift in shifts]
    for name in {name for changes in of_define for name in changes}:
        replaced[name] = partial(_changed, nominal.defined, name, of_define)
    return _with_define(scope, nominal.declaration, nominal.sample, replaced)


def _changed(scope: Scope, name: str, changes: Sequence[Mapping[str, Change]]) -> Term:
    term = scope.term(name)
    for by_name in changes:
        term = by_name[name](term) if name in by_name else term
    return term


def _with_define(
    scope: Scope,
    declaration: Declaration,
    sample: Sample,
    replaced: Mapping[str, Callable[[], Term]],
) -> Scope:
    def compiled(earlier: Scope, name: str) -> Term:
        return earlier.compile(formula_for(declaration.define[name], sample, ("define", name)))

    for name in declaration.define:
        scope = scope.with_names({name: replaced.get(name) or partial(compiled, scope, name)})
    return scope
