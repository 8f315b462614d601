"""The sections ``[events]`` and ``[variations]`` of a declared search."""

from ....processors.event_settings import EventSettings, Variations


class DeclaredEvents(EventSettings):
    """Which events count, and the corrections of the simulation."""

    remove_duplicates: bool = True
    """Count a collision once, however many files hold it. This reads all event numbers."""


class DeclaredVariations(Variations):
    """Systematic variations of the simulation. Each becomes a nuisance parameter."""
