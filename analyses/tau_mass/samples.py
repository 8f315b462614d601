"""The simulated samples of both searches, which share their backgrounds."""

from collections.abc import Iterator
from itertools import pairwise

from ...simulation.recipes import HADRONIC_TAU_SHARE, HADRONIC_TAUS, Collider, Sample

COLLIDER = Collider(
    energy=13000, tune=14, card="delphes_card_CMS", track_resolution=None, jet_radius=0.5
)
POLES = {"zprime": (2000, 3000, 4000, 5000, 6000), "wprime": (3000, 4000, 5000, 6000)}
"""The paper's start at 3 TeV, which lies beyond the reach for a Z'."""
LEAST_MASS = 300
"""The resonances and the continuum start here, so a signal's cross-section refers to above it."""
CONTINUUM = (LEAST_MASS, 10_000)

_Settings = tuple[str, ...]
_ON_SHELL = 200
"""Below this mass a W or Z passes the cuts only if it recoils against a jet."""
_BOSON_EDGES = (_ON_SHELL, 400, 700, 1100, 1600, 2300, 3200, 4500, -1)
_DIJET_EVENTS = {300: 4000, 1000: 8000, 1500: 12_000, 2200: 12_000, 3200: 8000, 4500: 4000}
_BOSON_JET_EVENTS = {200: 3000, 1000: 4000, 1600: 5000, 2400: 4000, 3600: 3000}
_HEAVY = {
    "zprime": (32, 2, ("NewGaugeBoson:ffbar2gmZZprime = on", "Zprime:gmZmode = 3")),
    "wprime": (34, 1, ("NewGaugeBoson:ffbar2Wprime = on",)),
}
_Z_JET = ("WeakBosonAndParton:qqbar2gmZg = on", "WeakBosonAndParton:qg2gmZq = on")
_W_JET = ("WeakBosonAndParton:qqbar2Wg = on", "WeakBosonAndParton:qg2Wq = on")


def _to_taus(
    name: str, process: str, events: int, settings: _Settings, boson: int, taus: int
) -> Sample:
    return Sample(
        name=name,
        events=events,
        hard_process=settings,
        decays=(f"{boson}:onMode = off", f"{boson}:onIfAny = 15", HADRONIC_TAUS),
        weight=HADRONIC_TAU_SHARE**taus,
        metadata={"process": process},
    )


def _signals(search: str, continuum_events: int) -> list[Sample]:
    """Return the continuum and the resonances. Pythia's default couplings are sequential."""
    boson, taus, switches = _HEAVY[search]
    name = f"{search}_continuum"
    # A pole beyond the range leaves no peak in any slice.
    continuum = _to_taus(
        name, name, continuum_events, (*switches, f"{boson}:m0 = 12000"), boson, taus
    )
    samples = [continuum.model_copy(update={"log_flat_mass": CONTINUUM})]
    for pole in POLES[search]:
        settings = (*switches, f"{boson}:m0 = {pole}", f"PhaseSpace:mHatMin = {LEAST_MASS}")
        sample = _to_taus(f"{search}_{pole}", search, 8000, settings, boson, taus)
        samples.append(sample.model_copy(update={"metadata": {"process": search, "mass": pole}}))
    return samples


def _window(low: int, high: int) -> tuple[str, str]:
    """Return the settings of a mass slice; -1 is no upper edge."""
    return f"PhaseSpace:mHatMin = {low}", f"PhaseSpace:mHatMax = {high}"


def _hard_jets(least_pt: int) -> _Settings:
    """Oversample high pT, for which the events' weights make up."""
    return (
        f"PhaseSpace:pTHatMin = {least_pt}",
        "PhaseSpace:bias2Selection = on",
        "PhaseSpace:bias2SelectionPow = 4",
        f"PhaseSpace:bias2SelectionRef = {least_pt}",
    )


def _pair_slices(
    events_from: dict[int, int], least_pt: int
) -> Iterator[tuple[int, int, _Settings]]:
    """Slice a 2 -> 2 process in mass, which soft jets reach too if they lie far apart in eta."""
    for low, high in pairwise([*events_from, -1]):
        # Both lie in the tau acceptance only if their pT exceeds a tenth of their mass.
        yield low, events_from[low], (*_window(low, high), *_hard_jets(max(least_pt, low // 12)))


def _standard_boson(
    process: str, boson: int, taus: int, alone: str, with_jet: _Settings
) -> Iterator[Sample]:
    on_shell = (*with_jet, f"{boson}:mMin = 50", f"{boson}:mMax = {_ON_SHELL}")
    for low, events, window in _pair_slices(_BOSON_JET_EVENTS, 100):
        name = f"{process}_jet_m{low}"
        yield _to_taus(name, process, events // taus, (*on_shell, *window), boson, taus)
    for low, high in pairwise(_BOSON_EDGES):
        yield _to_taus(
            f"{process}_m{low}", process, 4000, (alone, *_window(low, high)), boson, taus
        )


_BACKGROUNDS = [
    *_standard_boson("z_tautau", 23, 2, "WeakSingleBoson:ffbar2gmZ = on", _Z_JET),
    *_standard_boson("w_taunu", 24, 1, "WeakSingleBoson:ffbar2W = on", _W_JET),
    Sample(
        name="z_nunu_jet",
        events=5000,
        hard_process=(*_Z_JET, *_hard_jets(80), "23:mMin = 50"),
        decays=("23:onMode = off", "23:onIfAny = 12 14 16"),
        metadata={"process": "z_nunu"},
    ),
    *(
        Sample(
            name=f"qcd_m{low}",
            events=events,
            hard_process=("HardQCD:all = on", *window),
            metadata={"process": "qcd"},
        )
        for low, events, window in _pair_slices(_DIJET_EVENTS, 80)
    ),
]
SAMPLES = {
    "zprime": [*_signals("zprime", 70_000), *_BACKGROUNDS],
    "wprime": [*_signals("wprime", 40_000), *_BACKGROUNDS],
}
