"""One side of an energy scale: the shifted objects, and the MET that makes up for them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .....processors import delphes, nanoaod
from .....processors.errors import InputError
from .....processors.expressions import (
    Formula,
    Frame,
    Scope,
    Term,
    Values,
    computed,
    scaled,
)
from .....processors.expressions.catalogue import EVENTS
from .....processors.expressions.formula import Place, PlacedError
from .....processors.jagged import Vector
from .....stats.variations import DOWN, UP
from ...declaration import Declaration
from ...declaration.variations import MAX_SHIFT, DeclaredEnergyScale, as_number
from ...sample import Sample
from ..building import among_fields, combined
from ..eras import for_sample, formula_for
from ..files import Loaded
from .jets import RESOLUTION_FIELDS, CorrectedJets, views_of
from .lookups import Lookup
from .made import Made, cuts_on_momentum, made_objects
from .met import MET, Gain, balanced, magnitude, magnitude_field, refusing_other_mets, with_vector

Change = Callable[[Term], Term]
_COUNTED_ELSEWHERE = re.compile(r"fat_?jet|large_?r|subjet|ak8|boosted", re.IGNORECASE)
"""Wide jets and their parts, whose momentum the MET has from the narrow jets."""


@dataclass(frozen=True)
class Unshifted:
    """A kind of file without any energy variation."""

    declaration: Declaration
    loaded: Loaded
    sample: Sample
    corrected: Scope
    """With the jet corrections, but before ``[define]``."""
    defined: Scope
    jets: Sequence[CorrectedJets]

    def made(self, name: str) -> Made | None:
        """Return how ``[define]`` makes a name, if that holds a whole collection or a MET."""
        return made_objects(name, self.declaration, self.corrected.catalogue, self.sample)

    def is_converted(self, name: str) -> bool:
        """Return whether some objects' momenta may have another unit than the file's."""
        made = self.made(name)
        is_identified = name in self.corrected.catalogue.collections and "." not in name
        return is_identified or bool(made and made.is_converted)


@dataclass(frozen=True)
class Shift:
    """Says how each collection of the file, and each name of ``[define]``, changes."""

    settings: DeclaredEnergyScale
    sign: int
    place: Place
    nominal: Unshifted

    @cached_property
    def is_of_define(self) -> bool:
        """Whether the objects are those that ``[define]`` makes, and not the file's."""
        name = self.settings.objects
        if name in self.nominal.corrected.catalogue.collections and name != EVENTS:
            return False
        self.nominal.defined.compile(Formula(name, (*self.place, "objects")))
        if self.nominal.made(name):
            return True
        raise PlacedError(
            "An energy scale must act before any cut on the objects. Name identified objects such "
            "as jets, a collection of the file such as events.Jet, or a name that objects(), "
            "scaled() or with_fields() makes of a whole collection.",
            (*self.place, "objects"),
        )

    @cached_property
    def objects(self) -> Term:
        """The objects that are named, before the shift."""
        scope = self.nominal.defined if self.is_of_define else self.nominal.corrected
        objects = scope.term(self.settings.objects)
        if "pt" not in objects.fields and not magnitude_field(objects):
            raise PlacedError("These objects have no momentum.", (*self.place, "objects"))
        if self.is_of_define and (flags := cuts_on_momentum(objects)):
            raise PlacedError(
                f"The field {flags[0]!r} cuts on the momentum before it is shifted. Make that "
                "decision in a later name of [define].",
                (*self.place, "objects"),
            )
        return objects

    def of_file(self) -> dict[str, Change]:
        """Return the change of each of the catalogue's collections."""
        catalogue, name = self.nominal.corrected.catalogue, self.settings.objects
        changes: dict[str, Change] = {}
        if not self.is_of_define:
            is_part = name == "taus" and catalogue.format == delphes.FORMAT
            changes = dict.fromkeys(
                views_of(catalogue, name), self._taus if is_part else self._moved
            )
        if self._met in catalogue.collections:
            changes |= dict.fromkeys(views_of(catalogue, self._met), self._balanced)
        return changes

    def of_define(self) -> dict[str, Change]:
        """Return the change of those names that do not follow from the file's collections."""
        changes: dict[str, Change] = {}
        if self.is_of_define:
            changes[self.settings.objects] = self._moved
        if self._met in self.nominal.declaration.define and self._is_own_met(self._met):
            changes[self._met] = self._balanced
        elif self._met and self.settings.met and self._met not in self.of_file():
            raise PlacedError(
                "This must be met, a collection of the file, or a name of [define] that is made "
                "of the file's MET alone.",
                (*self.place, "met"),
            )
        return changes

    def refusals(self) -> dict[str, Callable[[], Term]]:
        """Return names that refuse a MET which is not reached, unless the user has chosen one."""
        if self.settings.met is not None or (self.objects.is_list and not self._met):
            return {}
        return refusing_other_mets(self.nominal.corrected.catalogue, self.of_file(), self.place)

    @property
    def _met(self) -> str:
        """The name of the MET that makes up for the objects, if any."""
        settings = self.settings
        if not self.objects.is_list or settings.met is False or settings.resolution:
            return ""
        return settings.met or ("" if _COUNTED_ELSEWHERE.search(settings.objects) else MET)

    def _is_own_met(self, name: str) -> bool:
        """Return whether a name of ``[define]`` is a MET that no other change reaches."""
        met, collections = (
            self.nominal.defined.term(name),
            self.nominal.corrected.catalogue.collections,
        )
        if not magnitude_field(met):
            return False
        read = {field.collection for field in magnitude(met, self.place).reads}
        return read.isdisjoint(self.of_file()) and not any(collections[of].is_list for of in read)

    def _term(self, text: str, **terms: Term) -> Term:
        return combined(self.nominal.corrected, text, self.place, **terms)

    def _change(self, objects: Term) -> Term:
        """Return the relative change of each object's momentum."""
        scope, sample = self.nominal.corrected, self.nominal.sample
        if self.settings.resolution:
            if (field := RESOLUTION_FIELDS[UP if self.sign > 0 else DOWN]) not in objects.fields:
                raise PlacedError(
                    "These objects must be smeared under [events.jet_corrections], by a "
                    "resolution_factor with the input 'systematic'.",
                    self.place,
                )
            return objects.field(field)
        if self.settings.size is None:
            size = self._lookup.of(scope, objects)
        else:
            formula = formula_for(self.settings.size, sample, (*self.place, "size"))
            if (number := as_number(formula.source)) is not None:
                return self._term(repr(self.sign * number))
            size = among_fields(scope, objects).compile(formula)
            if size.is_object or (size.is_list and not size.matches(objects)):
                raise PlacedError(
                    "Write the objects' own fields here, as in abs(eta).", formula.place
                )
        size = computed(_checked_size, size, like=size if size.is_list else None, name="size")
        return self._term(f"{self.sign} * size", size=size)

    @cached_property
    def _lookup(self) -> Lookup:
        sample, place = self.nominal.sample, (*self.place, "correction")
        name = for_sample(self.settings.correction or "", sample, place)
        if self.settings.file:
            file = str(for_sample(self.settings.file, sample, (*self.place, "file")))
        elif self._jets:
            file = self._jets.lookup.file
        else:
            raise PlacedError("Give its file, or correct these jets under [events].", place)
        return Lookup(file, name, self.nominal.loaded.text(file, name, place), self.place)

    @property
    def _jets(self) -> CorrectedJets | None:
        return next(
            (jets for jets in self.nominal.jets if self.settings.objects in jets.views), None
        )

    def _moved(self, objects: Term) -> Term:
        factor = self._term("1 + change", change=self._change(objects))
        if objects.is_list or "pt" in objects.fields:
            return scaled(objects, factor)
        size = self._term("pt * factor", pt=magnitude(objects, self.place), factor=factor)
        return with_vector(objects, size, objects.field("phi"))

    def _taus(self, jets: Term) -> Term:
        """Move only the taus among Delphes' jets."""
        text = "where(jets.TauTag % 2 == 1, 1 + change, 1)"
        return scaled(jets, self._term(text, jets=jets, change=self._change(jets)))

    def _balanced(self, met: Term) -> Term:
        jets, in_mets_unit = self._jets, self._in_mets_unit()
        parts = [(x, x) for x in jets.in_met] if jets and jets.reaches_met else None
        gains = [
            Gain(self._term("x.pt * change", x=x, change=self._change(named)), x.field("phi"))
            for x, named in parts or [(in_mets_unit, self.objects)]
        ]
        return with_vector(met, *balanced(self.nominal.corrected, met, gains, (*self.place, "met")))

    def _in_mets_unit(self) -> Term:
        """Return the objects, or raise if only they or only the MET may have been converted."""
        nominal, name, met = self.nominal, self.settings.objects, self._met
        is_in_gev = nominal.corrected.catalogue.format in {nanoaod.FORMAT, delphes.FORMAT}
        if is_in_gev or nominal.is_converted(name) == nominal.is_converted(met):
            return self.objects
        forms = [
            nominal.defined.term(other)
            for other in nominal.declaration.define
            if nominal.made(other) == Made(name, is_converted=True)
        ]
        if nominal.is_converted(met) and len({form.field("pt") for form in forms}) == 1:
            return forms[0]
        if self.settings.met is None:
            raise PlacedError(
                f"{name} and {met} may have different units. Convert both by objects() or "
                f'scaled() and name those, or set met = "{met}" if their units are the same.',
                self.place,
            )
        return self.objects


def _checked_size(_frame: Frame, size: Values) -> Vector:
    if size.valid is not None or not (np.abs(size.values) < 2 * MAX_SHIFT).all():
        raise InputError(
            "The size of an energy scale is missing, or 100% or more, for some objects. It is the "
            "relative change, as 0.02 is."
        )
    return size.values
