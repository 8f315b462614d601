"""Builds and runs the RDataFrame peer, with the ROOT in $RAREFIND_ROOT or else in build/root."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

PREFIX = Path(os.environ.get("RAREFIND_ROOT", "build/root")).absolute()
SOURCE = Path(__file__).with_name("rdataframe_queries.cpp")
PROGRAM = Path("build", SOURCE.stem)


def is_installed() -> bool:
    """Return whether there is a ROOT."""
    return (PREFIX / "bin" / "root-config").exists()


def build() -> None:
    """Compile the queries with ROOT's own compiler, for this processor."""
    if not PROGRAM.exists() or PROGRAM.stat().st_mtime < SOURCE.stat().st_mtime:
        PROGRAM.parent.mkdir(exist_ok=True)
        flags = shlex.split(_output("root-config", "--cflags", "--libs"))
        compiler = _output("root-config", "--cxx").strip()
        _output(compiler, "-O3", "-march=native", SOURCE, *flags, "-o", PROGRAM)


def fill(query: str, files: Sequence[Path], histograms: dict[str, np.ndarray]) -> float:
    """Put a query's bins into ``histograms``, and return the CPU seconds of its event loop."""
    seconds, *lines = _output(PROGRAM, query, *files).splitlines()
    histograms |= {name: np.array(bins, float) for name, *bins in map(str.split, lines)}
    return float(seconds)


def _output(*words: str | Path) -> str:
    environment = os.environ | {"PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output(words, env=environment, text=True)
