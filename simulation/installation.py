"""Finds conda-forge's Delphes, which brings its own Pythia 8 and the stock cards."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..processors.errors import InputError

PREFIX_VARIABLE = "RAREFIND_DELPHES"
DEFAULT_PREFIX = "~/.local/share/rarefind/delphes"
INSTALL_COMMAND = f"micromamba create -y -p {DEFAULT_PREFIX} -c conda-forge delphes=3.5.1"
_PROGRAM = "DelphesPythia8"


@dataclass(frozen=True)
class Installation:
    """A conda environment that holds Delphes."""

    prefix: Path

    @property
    def program(self) -> Path:
        """The program that runs Pythia and Delphes together."""
        return self.prefix / "bin" / _PROGRAM

    @property
    def cards(self) -> Path:
        """The folder of the stock detector cards."""
        return self.prefix / "cards"

    def environment(self) -> dict[str, str]:
        """Return the variables with which the program runs outside its conda environment."""
        return {
            **os.environ,
            "PATH": f"{self.program.parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "PYTHIA8DATA": str(self.prefix / "share" / "Pythia8" / "xmldoc"),
        }


def find_delphes() -> Installation:
    """Return the Delphes in ``$RAREFIND_DELPHES``, else at the default place or on PATH."""
    if chosen := os.environ.get(PREFIX_VARIABLE):
        prefixes = [Path(chosen)]
    else:
        prefixes = [Path(DEFAULT_PREFIX)]
        if on_path := shutil.which(_PROGRAM):
            prefixes.append(Path(on_path).resolve().parents[1])
    for prefix in prefixes:
        installation = Installation(prefix.expanduser().resolve())
        if installation.program.is_file() and installation.cards.is_dir():
            return installation
    unset = f" Then unset {PREFIX_VARIABLE}, which points at {chosen}." if chosen else ""
    raise InputError(
        f"Simulating needs Delphes with Pythia 8, which was not found. Install it with "
        f"`{INSTALL_COMMAND}` (conda and mamba take the same arguments).{unset}"
    )
