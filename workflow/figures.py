"""Draws figures in mplhep's style on the executor, and stores each as PDF and PNG."""

import io
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import matplotlib.style
import mplhep
from matplotlib.figure import Figure

from ..processors.tasks import as_finished, write_atomically
from .executors import Pool
from .progress import track

Drawing = Callable[[], Figure]
"""Returns a new figure. It must pickle, as a ``functools.partial`` of a function does."""

_STYLE = {
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.use_mathtext": False,  # Parsing every tick label as mathematics is slow.
    "font.family": ["sans-serif", "DejaVu Sans"],  # The second has the signs that the first lacks.
    "font.size": 15,
    "legend.fontsize": 13,
    "axes.labelsize": 16,
    "xtick.labelsize": 14,
    "ytick.labelsize": 14,
}
_FORMATS: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}, "pdf": {}}


def write_figures(pool: Pool, drawings: Mapping[str, Drawing], folder: Path) -> dict[str, Path]:
    """Write ``name.pdf`` and ``name.png`` for each drawing, and return the PNG files."""
    with track("drawing", len(drawings)) as advance:
        for (name, _), files in as_finished(pool.executor, _draw, drawings.items(), pool.in_flight):
            for suffix, content in files.items():
                write_atomically(folder / f"{name}.{suffix}", content)
            advance(1)
    return {name: folder / f"{name}.png" for name in drawings}


def new_figure(width: float = 7.5, height: float = 6) -> Figure:
    """Return an empty figure of this size in inches."""
    return Figure((width, height), dpi=110, layout="constrained")


def plain(text: str) -> str:
    """Return a user's text so that matplotlib neither reads it as mathematics nor hides it.

    A legend drops the labels that start with an underscore.
    """
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def _draw(item: tuple[str, Drawing]) -> dict[str, bytes]:
    files = {}
    style = matplotlib.style.context([mplhep.style.ATLAS, "petroff10", _STYLE])
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # A user's sign shows as a box.
        figure = item[1]()
        # With a layout engine, each savefig would first draw the figure once more.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        for suffix, options in _FORMATS.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=suffix, **options)
            files[suffix] = buffer.getvalue()
    return files
