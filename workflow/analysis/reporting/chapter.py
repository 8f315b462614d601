"""What a part of the search adds to the report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...figures import Drawing
from ...page import Section

FromData = Mapping[str, Mapping[str, tuple[float, float]]]
"""The backgrounds that the fit takes from data: their events and errors, by region and name."""


@dataclass(frozen=True)
class Chapter:
    """Headlines, figures, sections and keys of results.json."""

    sections: Callable[[Mapping[str, Path]], Sequence[Section]]
    """Takes the PNG file of each drawing, since all chapters' figures are drawn together."""
    drawings: Mapping[str, Drawing] = field(default_factory=dict)
    """By their name under ``figures/``."""
    summary: Sequence[str] = ()
    results: Mapping[str, Any] = field(default_factory=dict)
    from_data: FromData = field(default_factory=dict)
