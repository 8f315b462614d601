"""The luminosity mask, the triggers and the flags, for one kind of file."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ....processors import skim
from ....processors.acceptance import AcceptanceRules, list_refused
from ....processors.errors import InputError, suggest
from ....processors.expressions import Formula, Frame, Scope, Term
from ....processors.expressions.catalogue import EVENTS, Field
from ....processors.expressions.formula import PlacedError
from ....processors.jagged import Vector
from ..declaration.corrections import DeclaredEvents
from ..sample import Sample
from .eras import for_sample
from .files import Loaded

TRIGGERS, _FLAGS, _MASK = (("events", key) for key in ("triggers", "flags", "luminosity_mask"))


@dataclass(frozen=True)
class Acceptance:
    """Says which events of a frame ``[events]`` accepts."""

    rules: AcceptanceRules
    branches: Mapping[str, Term]

    @classmethod
    def of(cls, events: DeclaredEvents, loaded: Loaded, scope: Scope, sample: Sample) -> Self:
        """Return that of a sample's files with the scope's catalogue."""
        mask, offered = None, scope.catalogue.branches
        if sample.is_data and events.luminosity_mask:
            mask = loaded.masks[for_sample(events.luminosity_mask, sample, _MASK)]
        triggers = for_sample(events.triggers, sample, TRIGGERS)
        present = tuple(name for name in triggers if _bare(name) in offered)
        if scope.catalogue.format == skim.FORMAT:
            _refuse_dropped([name for name in triggers if name not in present], offered)
        rules = AcceptanceRules(mask, triggers, present, for_sample(events.flags, sample, _FLAGS))
        if triggers and not (present or mask):
            raise PlacedError(f"{rules.without_triggers} {suggest(triggers[0], offered)}", TRIGGERS)
        branches = {}
        for name in rules.branches:
            place = TRIGGERS if name in present else _FLAGS if name in rules.flags else _MASK
            branches[name] = term = scope.compile(Formula(f"{EVENTS}.{_bare(name)}", place))
            if term.is_list or term.is_object:
                raise PlacedError(str(list_refused(name)), place)
        return cls(rules, branches)

    @property
    def triggers(self) -> tuple[str, ...]:
        """The declared triggers that the file has."""
        return self.rules.present

    @property
    def is_trivial(self) -> bool:
        """Whether it accepts every event."""
        return not self.branches

    @property
    def reads(self) -> frozenset[Field]:
        """The columns that it reads."""
        return frozenset[Field]().union(*(term.reads for term in self.branches.values()))

    def __call__(self, frame: Frame) -> Vector:
        """Return whether each event passes."""

        def read(name: str) -> Vector:
            values, _, valid = frame.evaluate(self.branches[name])
            if valid is not None:
                raise InputError(f"{name} is missing for some events.")
            return values

        return self.rules.accepted(len(frame), read)

    def accepted(self, events: Frame) -> Frame:
        """Return the events that pass. The others may hold a NaN."""
        if self.is_trivial:
            return events
        accepted = events.where(self(events))
        events.source.accept_only(accepted.entries)
        return accepted


def _refuse_dropped(lacking: Sequence[str], branches: Container[str]) -> None:
    """Raise for a trigger that a skim neither holds nor notes as absent from its source."""
    if dropped := [name for name in lacking if f"absent_{_bare(name)}" not in branches]:
        raise PlacedError(
            f"This skim has not kept the trigger {dropped[0]}. Skim its source again, with a "
            "--config that names it.",
            TRIGGERS,
        )


def _bare(branch: str) -> str:
    return branch.removeprefix(f"{EVENTS}.")
