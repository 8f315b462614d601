"""Jet energy corrections from correctionlib, and the type-1 correction of the MET."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Self

from .....processors.expressions import Formula, Scope, Term, scaled, with_fields
from .....processors.expressions.catalogue import EVENTS, Catalogue
from .....processors.expressions.formula import Place, PlacedError
from .....stats.variations import DOWN, UP
from ...declaration.corrections import JetCorrections
from ...sample import Sample
from ..building import combined
from ..eras import for_sample
from ..files import Loaded, offset_level
from .lookups import SYSTEMATIC, Lookup
from .met import MET, Gain, balanced, refusing_other_mets, with_vector
from .smearing import Smearing

NARROW_JETS = f"{EVENTS}.Jet"
RESOLUTION_FIELDS = {UP: "resolution_up", DOWN: "resolution_down"}
"""The fields of smeared jets that hold their relative change in each side of the resolution."""
_SOFT_JETS = f"{EVENTS}.CorrT1METJet"
"""Those too soft for NanoAOD's list, which a new correction may lift above the threshold."""
_TYPE_1_PT, _TYPE_1_EM_SHARE = 15, 0.9


def views_of(catalogue: Catalogue, name: str) -> list[str]:
    """Return the names that show a collection's objects: the file's own, and identified ones."""
    origin = catalogue.collections[name].origin or name
    shown = catalogue.collections.items()
    return [other for other, collection in shown if origin in {other, collection.origin}]


@dataclass(frozen=True)
class CorrectedJets:
    """One collection of jets with new corrections, in one kind of file."""

    settings: JetCorrections
    scope: Scope
    """With the file's jets as they are."""
    lookup: Lookup
    smearing: Smearing | None

    @classmethod
    def of(
        cls, settings: JetCorrections, place: Place, loaded: Loaded, scope: Scope, sample: Sample
    ) -> Self:
        """Return those of a sample."""

        def lookup(key: str) -> Lookup:
            if (names := getattr(settings, key)) is None:
                raise PlacedError(
                    f"Dataset {sample.name!r} needs the name of its correction, under {key}, or "
                    "its jets would not be like the others.",
                    place,
                )
            file = str(for_sample(settings.file, sample, (*place, "file")))
            name = for_sample(names, sample, (*place, key))
            return Lookup(
                file, name, loaded.text(file, name, (*place, key)), place, settings.inputs
            )

        objects = Formula(settings.objects, (*place, "objects"))
        if (
            not scope.compile(objects).is_list
            or settings.objects not in scope.catalogue.collections
        ):
            raise PlacedError(
                "This must be jets, or a collection such as events.FatJet.", objects.place
            )
        smearing = None
        if settings.resolution and not sample.is_data:
            smearing = Smearing(lookup("resolution"), lookup("resolution_factor"))
        return cls(settings, scope, lookup("data" if sample.is_data else "simulation"), smearing)

    @property
    def views(self) -> list[str]:
        """The names under which these jets appear."""
        return views_of(self.scope.catalogue, self.settings.objects)

    @property
    def reaches_met(self) -> bool:
        """Whether the MET is computed anew from these jets."""
        return NARROW_JETS in self.views and self.settings.met is not False

    def names(self) -> dict[str, Callable[[], Term]]:
        """Return what the jets and the MET now mean."""
        names: dict[str, Callable[[], Term]] = {
            name: partial(self._corrected, name) for name in self.views
        }
        if not self.reaches_met:
            return names
        catalogue, met = self.scope.catalogue, self.settings.met or MET
        if self.settings.met and met not in catalogue.collections:
            raise PlacedError(
                "This must be met, or a collection of the file such as events.PuppiMET.",
                (*self.lookup.place, "met"),
            )
        mets = views_of(catalogue, met) if met in catalogue.collections else []
        vector = cache(partial(self._type_1, met))
        names |= {name: partial(self._new_met, name, vector) for name in mets}
        if self.settings.met is None:
            names |= refusing_other_mets(catalogue, mets, self.lookup.place)
        return names

    @cached_property
    def in_met(self) -> list[Term]:
        """The jets that correct the MET: without muons, and with their ``offset_pt`` after L1."""
        return [
            self._in_met(NARROW_JETS, "x.pt * (1 - x.rawFactor)", "x.chEmEF + x.neEmEF"),
            *self._soft(),
        ]

    def _soft(self) -> list[Term]:
        soft = self.scope.catalogue.collections.get(_SOFT_JETS)
        if soft is None:
            return []
        return [self._in_met(_SOFT_JETS, "x.rawPt", "x.EmEF" if "EmEF" in soft.fields else "0")]

    def _term(self, text: str, **terms: Term) -> Term:
        return combined(self.scope, text, self.lookup.place, **terms)

    def _corrected(self, name: str) -> Term:
        jets = self.scope.term(name)
        raw = scaled(jets, self._term("1 - x.rawFactor", x=jets))
        factor, changes = self.lookup.of(self.scope, raw), {}
        if self.smearing:
            smeared = partial(self.smearing.of, self.scope, jets, scaled(raw, factor))
            factor = self._term("f * nominal", f=factor, nominal=smeared())
            changes = {
                field: self._term("varied / nominal - 1", varied=smeared(side), nominal=smeared())
                for side, field in RESOLUTION_FIELDS.items()
                if SYSTEMATIC in self.smearing.factor.wanted
            }
        undone = self._term("1 - 1 / f", f=factor)
        return with_fields(scaled(raw, factor), rawFactor=undone, **changes)

    def _in_met(self, name: str, raw_pt: str, em_share: str) -> Term:
        jets = self.scope.term(name)
        raw = with_fields(jets, pt=self._term(raw_pt, x=jets))
        bare = self._term("x.pt * (1 - x.muonSubtrFactor)", x=raw)
        offset, step = bare, offset_level(self.lookup.text, self.lookup.name)
        if step:
            level = self.lookup._replace(name=step).of(self.scope, raw)
            offset = self._term("pt * f", pt=bare, f=level)
        fields = {
            "pt": self._term("pt * f", pt=bare, f=self.lookup.of(self.scope, raw)),
            "offset_pt": offset,
        }
        if "muonSubtrDeltaPhi" in jets.fields:
            fields["phi"] = self._term("x.phi + x.muonSubtrDeltaPhi", x=jets)
        text = f"x[(x.pt > {_TYPE_1_PT}) & ({em_share} < {_TYPE_1_EM_SHARE})]"
        return self._term(text, x=with_fields(jets, **fields))

    def _type_1(self, met: str) -> tuple[Term, Term]:
        place = (*self.lookup.place, "met")
        origin = (self.scope.catalogue.collections[met].origin or met).removeprefix(f"{EVENTS}.")
        name = self.lookup.name.lower()
        if ("chs" if "puppi" in origin.lower() else "puppi") in name and not self.settings.raw_met:
            raise PlacedError(
                f"The MET is {origin}, but {self.lookup.name} is for jets with another treatment "
                "of pileup. Choose the MET that belongs to the jets by files.nanoaod.met, or leave "
                "the MET as it is by met = false.",
                place,
            )
        raw = self.scope.compile(Formula(self.settings.raw_met or f"{EVENTS}.Raw{origin}", place))
        gains = [Gain(self._term("x.pt - x.offset_pt", x=x), x.field("phi")) for x in self.in_met]
        return balanced(self.scope, raw, gains, place)

    def _new_met(self, name: str, vector: Callable[[], tuple[Term, Term]]) -> Term:
        return with_vector(self.scope.term(name), *vector())
