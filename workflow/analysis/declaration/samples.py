"""The sections ``[samples.NAME]``."""

from ....processors.cuts import Section


class DeclaredSample(Section):
    """A process to simulate, for a run without --datasets."""
