"""Which events the luminosity mask, the triggers and the flags accept."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .errors import InputError
from .event_settings import LUMINOSITY_BLOCK
from .jagged import Vector

Mask = Callable[[Vector, Vector], Vector]
"""Takes runs and luminosity blocks, as coffea's ``LumiMask`` does."""


@dataclass(frozen=True)
class AcceptanceRules:
    """An event must lie in the mask, pass one of the triggers and pass all flags."""

    mask: Mask | None
    triggers: tuple[str, ...]
    present: tuple[str, ...]
    """The triggers that the file has."""
    flags: tuple[str, ...]

    @property
    def branches(self) -> tuple[str, ...]:
        """Those that it reads."""
        return *(LUMINOSITY_BLOCK if self.mask else ()), *self.present, *self.flags

    def accepted(self, events: int, read: Callable[[str], Vector]) -> Vector:
        """Return which of the events pass; ``read`` gives their values of a branch."""
        values = {name: read(name) for name in self.branches}
        if broken := [name for name, branch in values.items() if not np.isfinite(branch).all()]:
            raise InputError(f"{broken[0]} is NaN or infinite for some events.")
        accepted = np.ones(events, bool)
        if self.mask:
            blocks = (values[name].astype(np.uint32) for name in LUMINOSITY_BLOCK)
            accepted &= np.asarray(self.mask(*blocks))
        if self.triggers:
            if not self.present and accepted.any():
                raise InputError(self.without_triggers)
            accepted &= np.any([values[name] != 0 for name in self.present], axis=0)
        for name in self.flags:
            accepted &= values[name] != 0
        return accepted

    @property
    def without_triggers(self) -> str:
        """The message for a file that has none of the triggers."""
        return (
            f"The file has none of the triggers {', '.join(self.triggers)}, so all its events "
            "would be lost. Add the trigger of its era, or leave the file out. For collision "
            "data, events.luminosity_mask can leave out its runs."
        )


def list_refused(name: str) -> InputError:
    """Return the error for a trigger or a flag that is a list."""
    return InputError(f"{name} is a list, where one value for each event is needed.")
