"""What a tau, photon, lepton or jet of NanoAOD must pass. Every reader of NanoAOD follows this."""

import functools
from collections.abc import Callable, Container, Iterable
from typing import NamedTuple, get_args

import numpy as np

from .branches import first_present
from .errors import InputError
from .jagged import Vector
from .layout import ElectronPoint, NanoAODChoices, PhotonPoint, TauMuonPoint, TauPoint

_NEW_TAU_ID, _OLD_TAU_ID = "DeepTau2018v2p5", "DeepTau2017v2p1"
VERSION_MARK = f"Tau_id{_NEW_TAU_ID}VSjet"
"""The version that brought this ID also turned the bit masks into numbers."""
LEAST_ISOLATED_PT = 10.0
"""A photon or a lepton above this, in GeV, removes the jets that overlap with it."""
_TWO_PRONGS = (5, 6)
_LARGEST_TAU_DZ = 0.2
"""From the primary vertex, in cm."""
_LOOSE_MUON_ISOLATION = 0.25
_LOOSE_MUON_PARTS = ("Muon_isPFcand", "Muon_isGlobal", "Muon_isTracker")
_TIGHT_JET_ID = 2


class Criterion(NamedTuple):
    """A test of each object, on the flat values of some branches."""

    words: str
    branches: tuple[str, ...]
    passes: Callable[..., Vector]


def branches_of_criteria(criteria: Iterable[Criterion]) -> list[str]:
    """Return the branches that these tests read."""
    return [name for criterion in criteria for name in criterion.branches]


def passing(criteria: Iterable[Criterion], values: Callable[[str], Vector], count: int) -> Vector:
    """Return which of ``count`` objects pass all tests; ``values`` gives a branch's numbers."""
    passed = np.ones(count, bool)
    for criterion in criteria:
        passed &= criterion.passes(*map(values, criterion.branches)).astype(bool, copy=False)
    return passed


def tau_criteria(present: Container[str], choices: NanoAODChoices) -> list[Criterion]:
    """Return the tests of a tagged tau."""
    has_new = VERSION_MARK in present
    tagger = choices.tau_id.replace("auto", _NEW_TAU_ID if has_new else _OLD_TAU_ID)
    criteria = []
    for against, points, point in (
        ("jet", TauPoint, choices.tau_vs_jet),
        ("e", TauPoint, choices.tau_vs_electron),
        ("mu", TauMuonPoint, choices.tau_vs_muon),
    ):
        if least := get_args(points).index(point):
            name = f"Tau_id{tagger}VS{against}"
            test = functools.partial(_reaches, name=name, least=least, is_mask=not has_new)
            criteria.append(Criterion(f"{tagger}VS{against} {point}", (name,), test))
    if choices.tau_vs_jet != "none":
        criteria += [
            Criterion("decay mode not 5 or 6", ("Tau_decayMode",), _has_odd_prongs),
            Criterion(f"|dz| < {_LARGEST_TAU_DZ} cm", ("Tau_dz",), _is_from_the_vertex),
        ]
    return criteria


def photon_criteria(present: Container[str], choices: NanoAODChoices) -> list[Criterion]:
    """Return the tests of a photon."""
    name = first_present(present, "Photon_cutBased", "Photon_cutBasedBitmap")
    least = get_args(PhotonPoint).index(choices.photon_id)

    def reaches(point: Vector) -> Vector:
        point = point.astype(np.int64)
        return point >> (least - 1) & 1 if least and name.endswith("Bitmap") else point >= least

    return [
        Criterion("the electron veto", ("Photon_electronVeto",), np.asarray),
        Criterion(f"cut-based {choices.photon_id}", (name,), reaches),
    ]


def electron_criteria(_present: Container[str], choices: NanoAODChoices) -> list[Criterion]:
    """Return the tests of an electron."""
    least = get_args(ElectronPoint).index(choices.electron_id)
    words = f"cut-based {choices.electron_id}"
    return [Criterion(words, ("Electron_cutBased",), lambda point: point >= least)]


def muon_criteria(present: Container[str], _choices: NanoAODChoices) -> list[Criterion]:
    """Return the tests of a muon. Early versions have only the parts of the loose ID."""
    loose = Criterion("the loose ID", ("Muon_looseId",), np.asarray)
    if "Muon_looseId" not in present and all(name in present for name in _LOOSE_MUON_PARTS):
        loose = Criterion(loose.words, _LOOSE_MUON_PARTS, _is_loose_muon)
    words = f"pfRelIso04_all < {_LOOSE_MUON_ISOLATION}"
    return [loose, Criterion(words, ("Muon_pfRelIso04_all",), _is_isolated_muon)]


def jet_criteria(present: Container[str], choices: NanoAODChoices) -> list[Criterion]:
    """Return the test of a jet, if the file has its branch. NanoAODv15 has none."""
    name = f"{choices.jets}_jetId"
    tight = Criterion("the tight jetId", (name,), lambda bits: bits & _TIGHT_JET_ID > 0)
    return [tight] if name in present else []


def _reaches(values: Vector, *, name: str, least: int, is_mask: bool) -> Vector:
    values = values.astype(np.int64)
    if is_mask and np.any(values & (values + 1)):
        raise InputError(
            f"{name} is no bit mask of nested working points. If the file is NanoAODv10 or later, "
            f"keep {VERSION_MARK} when you slim it: that shows its version."
        )
    return values >= (2**least - 1 if is_mask else least)


def _has_odd_prongs(mode: Vector) -> Vector:
    return ~np.isin(mode, _TWO_PRONGS)


def _is_from_the_vertex(dz: Vector) -> Vector:
    return np.asarray(np.abs(dz) < _LARGEST_TAU_DZ)


def _is_loose_muon(is_candidate: Vector, is_global: Vector, is_tracker: Vector) -> Vector:
    return np.asarray(is_candidate & (is_global | is_tracker))


def _is_isolated_muon(isolation: Vector) -> Vector:
    return isolation < _LOOSE_MUON_ISOLATION
