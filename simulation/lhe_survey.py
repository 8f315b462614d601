"""What one pass over a whole LHE file tells of it, so that no batch is judged by itself."""

import functools
import hashlib
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..processors.errors import InputError
from . import lhe

_PROTON = 2212
_LEPTONS = range(11, 17)
_SAME_ENERGY = 1e-4


class Subprocess(NamedTuple):
    """A line of the ``<init>`` block, in pb."""

    xsec: float
    error: float


class Topology(NamedTuple):
    """The particles of an event, by their PDG codes without the sign, in rising order."""

    produced: tuple[int, ...]
    """Those that come from the collision, and not from a decay."""
    outgoing: tuple[int, ...]
    """Those that Pythia gets undecayed."""
    decayed: tuple[int, ...]


@dataclass
class Survey:
    """The header of a file, and a summary of all its events."""

    path: Path
    header: str
    beams: tuple[int, int]
    energies: tuple[float, float]
    strategy: int
    """IDWTUP, which says what the weights mean."""
    subprocesses: dict[int, Subprocess]
    weights: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    """Of each subprocess's events."""
    topologies: set[Topology] = field(default_factory=set)
    masses: dict[int, list[float]] = field(default_factory=lambda: defaultdict(list))
    """Of each kind of new particle."""
    lepton_masses: list[float] = field(default_factory=list)
    """Of each event's leptons together."""
    digest: str = ""
    """A hash of the events."""

    def section(self, tag: str) -> str:
        """Return the text of a block of the header, such as ``slha``, without its comments."""
        match = re.search(rf"<{tag}>(.*?)</{tag}>", self.header, re.DOTALL | re.IGNORECASE)
        return re.sub(r"<!\[CDATA\[|[#!].*", "", match[1]).lower() if match else ""

    @property
    def run_card(self) -> dict[str, str]:
        """MadGraph's settings, in lower case."""
        settings = re.findall(r"(\S+)[ \t]*=[ \t]*(\w+)", self.section("MGRunCard"))
        return {name: value.strip("'\"") for value, name in settings}

    @property
    def is_powheg(self) -> bool:
        """Whether POWHEG wrote the file."""
        signs = r"powheg[- _]?box|powheg\.input|<generator[^/]*powheg|generated (with|by) powheg"
        return bool(re.search(signs, self.header, re.IGNORECASE))

    def check_beams(self, energy: float) -> None:
        """Raise unless equal beams of protons collide at this energy."""
        first, second = self.energies
        if self.beams != (_PROTON, _PROTON):
            raise InputError(
                f"{self.path}: its beams are the particles {self.beams[0]} and {self.beams[1]}, "
                f"but the search and its detector are for two beams of protons ({_PROTON})."
            )
        if not math.isclose(first, second, rel_tol=_SAME_ENERGY):
            raise InputError(
                f"{self.path}: its beams have {first:g} and {second:g} GeV, but the search is for "
                f"equal beams. Generate it with {energy / 2:g} GeV in each."
            )
        if not math.isclose(first + second, energy, rel_tol=_SAME_ENERGY):
            raise InputError(
                f"{self.path}: its beams collide at {first + second:g} GeV, but the search is at "
                f"{energy:g} GeV. Generate it at that energy, or set energy = {first + second:g} "
                "under [simulation] in the config of all samples."
            )

    def add(self, event: lhe.Event) -> None:
        """Count an event."""
        self.weights[event.process].append(event.weight)
        decayed = {
            place for place, row in enumerate(event.particles, 1) if row.status == lhe.DECAYED
        }
        made = [row for row in event.particles if row.status in {lhe.OUTGOING, lhe.DECAYED}]
        outgoing = [row for row in made if row.status == lhe.OUTGOING]
        self.topologies.add(
            Topology(
                produced=_codes([row for row in made if row.mother not in decayed]),
                outgoing=_codes(outgoing),
                decayed=_codes([row for row in made if row.status == lhe.DECAYED]),
            )
        )
        for particle in made:
            if is_new(abs(particle.pdg)):
                self.masses[abs(particle.pdg)].append(particle.mass)
        if leptons := [row.momentum for row in outgoing if abs(row.pdg) in _LEPTONS]:
            *momentum, energy = map(sum, zip(*leptons, strict=True))
            self.lepton_masses.append(math.sqrt(max(energy**2 - math.hypot(*momentum) ** 2, 0)))


def survey(path: Path) -> Survey:
    """Read a whole file, and raise if it is damaged."""
    state = path.stat() if path.is_file() else None
    return _read(path, state and (state.st_ino, state.st_size, state.st_ctime_ns))


@functools.lru_cache(maxsize=32)
def _read(path: Path, _version: object) -> Survey:
    blocks = lhe.blocks(path, needs_end=True)
    header, digest = next(blocks), hashlib.sha256()
    try:
        summary = _from_header(path, header)
    except (ValueError, IndexError):
        raise InputError(f"{path}: its <init> block is damaged. Generate the file again.") from None
    for number, block in enumerate(blocks, 1):
        try:
            summary.add(lhe.parse_event(block))
        except ValueError:
            raise InputError(
                f"{path}: event {number} lacks a particle or a number. Generate the file again."
            ) from None
        digest.update(block.encode("latin-1"))
    summary.digest = digest.hexdigest()[:16]
    return summary


def is_new(code: int) -> bool:
    """Return whether a PDG code is that of neither a particle of the Standard Model nor a hadron.

    >>> [is_new(code) for code in (25, 32, 431, 100443, 9900032)]
    [False, True, False, False, True]
    """
    return code in {7, 8, 17, 18} or 25 < code < 100 or code >= 1_000_000


def _from_header(path: Path, header: str) -> Survey:
    body = list(lhe.INIT.finditer(header))[-1]["body"]
    first, *rows = (line.split() for line in body.strip().splitlines())
    subprocesses: dict[int, Subprocess] = {}
    for index in range(int(first[9])):
        xsec, error, _, number, *_ = rows[index]
        # MadGraph can list one number several times.
        before = subprocesses.get(int(number), Subprocess(0, 0))
        subprocesses[int(number)] = Subprocess(
            before.xsec + float(xsec), math.hypot(before.error, float(error))
        )
    if abs(int(first[8])) not in {1, 2, 3, 4}:
        raise ValueError(first[8])
    beams, energies = (int(first[0]), int(first[1])), (float(first[2]), float(first[3]))
    return Survey(path, header, beams, energies, int(first[8]), subprocesses)


def _codes(particles: list[lhe.Particle]) -> tuple[int, ...]:
    return tuple(sorted(abs(particle.pdg) for particle in particles))
