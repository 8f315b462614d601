"""The event records that every reader yields, whatever the file's format.

A reader fills flat *columns* named ``collection_field``, which are also the branches of a skim.
They come in *parts*, so that a processor reads only what it uses. docs/formats.md defines each.
"""

from collections.abc import Iterable

import awkward as ak

from .jagged import counts, flat

Columns = dict[str, ak.Array]

HELIX_FIELDS = ("drho", "phi0", "kappa", "dz", "tanl")
CORRELATED_FIELDS = (("drho", "phi0"), ("drho", "kappa"), ("phi0", "kappa"), ("dz", "tanl"))
"""The helix's correlations within the bending plane and along the beam; the others are small."""
TRACK_FIELDS = (
    *HELIX_FIELDS,
    *(f"{field}_error" for field in HELIX_FIELDS),
    *(f"{first}_{second}_corr" for first, second in CORRELATED_FIELDS),
    *("kappa_e", "kappa_k"),
    *("has_dedx", "dedx_chi_e", "dedx_chi_pi", "dedx_chi_k"),
    *("has_tof", "tof_chi_e", "tof_chi_pi", "tof_chi_k", "tof_ph", "tof_beta"),
    *("emc_x", "emc_y", "emc_z", "shower"),
)
SHOWER_FIELDS = (
    *("x", "y", "z", "energy", "e_seed", "e3x3", "e5x5", "hits", "time"),
    *("second_moment", "lateral_moment", "a20_moment", "a42_moment"),
)

PARTS: dict[str, tuple[str, ...]] = {
    "event": ("identity", "weight"),
    "jets": (
        *(f"jets_{field}" for field in ("pt", "eta", "phi", "mass", "btag", "size")),
        *(f"constituents_{field}" for field in ("pt", "eta", "phi", "charge", "em_fraction")),
    ),
    "impact": tuple(f"constituents_{field}" for field in ("d0", "dz", "d0_error", "dz_error")),
    "taus": tuple(f"taus_{field}" for field in ("pt", "eta", "phi", "mass", "tag")),
    "alljets": ("alljets_pt", "alljets_phi"),
    "photons": ("photons_pt", "photons_eta", "photons_phi"),
    "leptons": tuple(
        f"{kind}_{field}"
        for kind in ("electrons", "muons")
        for field in ("pt", "eta", "phi", "charge")
    ),
    "met": ("met_pt", "met_phi"),
    "metcov": ("metcov_xx", "metcov_xy", "metcov_yy"),
    "variations": ("variations_weight",),
    "truth": tuple(f"particles_{field}" for field in ("pdg", "pt", "eta", "phi", "mass")),
    "genjets": ("genjets_pt", "genjets_eta", "genjets_phi", "flavors_pdg"),
    "genmet": ("genmet_pt", "genmet_phi"),
    "beam": tuple(f"beam_{field}" for field in ("run", "energy", "x", "y", "z")),
    "tracks": tuple(f"tracks_{field}" for field in TRACK_FIELDS),
    "showers": tuple(f"showers_{field}" for field in SHOWER_FIELDS),
    "decays": ("decays_plus", "decays_minus"),
}
LHC_PARTS = tuple(part for part in PARTS if part not in {"beam", "tracks", "showers", "decays"})
JET_MARKS = ("jets_clean", "jets_complete")
"""Only NanoAOD has these: the jet is no other object, and all its constituents are there."""
PHOTON_PLACE = "photons_place"
"""Only NanoAOD has it: an identified photon's place in the file's own list of photons."""
WITH_NAN = "nonfinite"
"""A part without columns. It lets NaN and infinity through, for :mod:`.nonfinite` to judge."""
RAW = "branches"
"""The collection of the file's own branches."""
TRUTH_COLLECTIONS = ("particles", "genjets", "flavors", "genmet", "decays")

HIGGS, TAU, DS = 25, 15, 431
BOSON_IDS = (23, 24, HIGGS, 32, 34)
MESON_IDS = (333, 411, 421, DS, 443, 553, 100443)
TRUTH_IDS = (*BOSON_IDS, TAU, *MESON_IDS)
"""The particles in the truth record, besides the hard partons and a radiative decay's meson."""
PARTON_IDS = (1, 2, 3, 4, 5, 21)
HARD_PARTON_STATUS = 23

_BRANCH_PART = "branch:"


def branch_part(name: str) -> str:
    """Return the part that gives a file's own branch, as ``records["branches", name]``."""
    return _BRANCH_PART + name


def branch_of(part: str) -> str | None:
    """Return the branch of a :func:`branch_part`, or ``None`` for any other part."""
    return part.removeprefix(_BRANCH_PART) if part.startswith(_BRANCH_PART) else None


def column_names(parts: Iterable[str]) -> list[str]:
    """Return the columns that make up these parts."""
    return [
        name
        for part in parts
        if part != WITH_NAN
        for name in ([f"{RAW}_{branch_of(part)}"] if branch_of(part) else PARTS[part])
    ]


def zip_collections(columns: Columns) -> Columns:
    """Zip the columns of each collection into records; per-event numbers pass unchanged."""
    collections: dict[str, Columns] = {}
    for name, column in columns.items():
        collection, _, field = name.partition("_")
        collections.setdefault(collection, {})[field] = column
    return {
        name: fields[""] if "" in fields else ak.zip(fields, 1 if name == RAW else None)
        for name, fields in collections.items()
    }


def to_records(columns: Columns) -> ak.Array:
    """Return a record per event, with constituents inside their jets and truth kept apart."""
    event = zip_collections(columns)
    if "jets" in event:
        jets = event["jets"]
        by_jet = ak.unflatten(ak.flatten(event.pop("constituents")), flat(jets["size"]))
        fields = {name: jets[name] for name in jets.fields if name != "size"}
        fields["constituents"] = ak.unflatten(by_jet, counts(jets))
        event["jets"] = ak.zip(fields, depth_limit=2)
    if truth := {name: event.pop(name) for name in TRUTH_COLLECTIONS if name in event}:
        event["truth"] = ak.zip(truth, depth_limit=1)
    return ak.zip(event, depth_limit=1)
