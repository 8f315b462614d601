"""The config's ``[files]`` section: where event files keep what the readers need."""

from .cuts import Section


class Layout(Section):
    """How the event files are read."""

    mix_detectors: bool = False
    """Accept files of different formats or detectors together."""


STOCK = Layout()
