"""The simulated samples of the search, at the sizes of each preset."""

from itertools import pairwise

from ...simulation.recipes import RadiativeDecay, Sample, scaled

_QUARK_PAIRS = ("qq2qq", "gg2qqbar", "qqbar2qqbarNew", "hardccbar", "hardbbbar")
_GLUON_PAIRS = ("gg2gg", "qqbar2gg")
_PHOTON_JET = ("qg2qgamma", "qqbar2ggamma", "gg2ggamma")


def _signal(events: int) -> Sample:
    # Pythia gives this channel the V-A angles of a fermion pair, whose even part is 1 + cos^2.
    return Sample(
        name="ds_gamma",
        events=events,
        hard_process=("WeakSingleBoson:ffbar2W = on", "PhaseSpace:mHatMin = 50"),
        decays=("24:onMode = off", "24:addChannel = 1 0.00001 100 431 22"),
        radiative_decay=RadiativeDecay(boson=24, meson=431, isotropic=False),
        metadata={"process": "ds_gamma"},
    )


def _quarkonium(name: str, meson: int, events: int) -> Sample:
    # Pythia's Z weights its decay angle by couplings that it looks up, out of bounds, under the
    # meson's code: some mesons come out isotropic and others do not. Its Z' with the Z's mass and
    # couplings is the same particle, and always decays isotropically. It needs one open fermion
    # channel, and both fractions are tiny because they add to the width.
    return Sample(
        name=name,
        events=events,
        hard_process=(
            "NewGaugeBoson:ffbar2gmZZprime = on",
            "Zprime:gmZmode = 3",
            "32:m0 = 91.1876",
            "PhaseSpace:mHatMin = 50",
        ),
        decays=(
            "32:onMode = off",
            "32:addChannel = 1 1e-14 100 12 -12",
            f"32:addChannel = 1 1e-5 100 {meson} 22",
        ),
        radiative_decay=RadiativeDecay(boson=32, meson=meson, isotropic=True),
        metadata={"process": name},
    )


def _parton_pairs(process: str, events: int, *, holdout: bool = False) -> Sample:
    channels = _QUARK_PAIRS if process == "qq" else _GLUON_PAIRS
    return Sample(
        name=f"{process}_holdout" if holdout else process,
        events=events,
        hard_process=(*(f"HardQCD:{name} = on" for name in channels), "PhaseSpace:pTHatMin = 20"),
        metadata={"process": process, "holdout": holdout},
    )


def _slices(process: str, switches: tuple[str, ...], events_from: dict[int, int]) -> list[Sample]:
    """Return adjacent slices in parton pT. The last has no upper edge, -1 to Pythia."""
    return [
        Sample(
            name=f"{process}_pt{low}",
            events=events_from[low],
            hard_process=(
                *(f"{switch} = on" for switch in switches),
                f"PhaseSpace:pTHatMin = {low}",
                f"PhaseSpace:pTHatMax = {high}",
            ),
            metadata={"process": process},
        )
        for low, high in pairwise([*events_from, -1])
    ]


def _drell_yan(name: str, lepton: int, events: int) -> Sample:
    return Sample(
        name=name,
        events=events,
        hard_process=("WeakSingleBoson:ffbar2gmZ = on", "PhaseSpace:mHatMin = 50"),
        decays=("23:onMode = off", f"23:onIfAny = {lepton}"),
        metadata={"process": name},
    )


_TAGGER_SAMPLES = [
    _signal(180_000),
    _parton_pairs("qq", 45_000),
    _parton_pairs("gg", 30_000),
    _quarkonium("upsilon_gamma", 553, 30_000),
    _quarkonium("jpsi_gamma", 443, 30_000),
    _quarkonium("phi_gamma", 333, 45_000),
]
_EVALUATION_SAMPLES = [
    # The paper's 30% of qq and gg leave under 25 jets at a rejection of 1000.
    _parton_pairs("qq", 50_000, holdout=True),
    _parton_pairs("gg", 20_000, holdout=True),
    *_slices(
        "qcd",
        ("HardQCD:all",),
        {15: 40_000, 20: 80_000, 30: 80_000, 40: 70_000, 60: 15_000, 100: 5_000},
    ),
    *_slices(
        "gamma_jet",
        tuple(f"PromptPhoton:{name}" for name in _PHOTON_JET),
        {15: 15_000, 25: 45_000, 60: 5_000},
    ),
    _drell_yan("z_ee", 11, 15_000),
    _drell_yan("z_tautau", 15, 15_000),
]


SAMPLES = {
    "demo": scaled(_TAGGER_SAMPLES + _EVALUATION_SAMPLES, 0.04),
    "standard": _TAGGER_SAMPLES + _EVALUATION_SAMPLES,
    "paper": _TAGGER_SAMPLES + scaled(_EVALUATION_SAMPLES, 100),
}
