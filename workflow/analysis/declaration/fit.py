"""The section ``[fit]``."""

from pydantic import Field

from ....processors.cuts import Section


class Fit(Section):
    """The likelihood, which gives a limit for each signal point."""

    variables: dict[str, str] = Field(min_length=1)
    """The variable that is fitted in each region."""

    @property
    def disjoint_regions(self) -> tuple[str, ...]:
        """The regions that enter the likelihood, and so must share no event."""
        return tuple(self.variables)
