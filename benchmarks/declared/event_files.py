"""The NanoAOD-like files of these benchmarks, written once into results/bench/declared.

An event has 3.2 jets, 1.3 muons and 0.3 electrons on average.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

FOLDER = Path("results/bench/declared").absolute()
SMALL, LARGE = 100_000, 1_000_000
"""The events of a file."""
BASKET_EVENTS = 10_000
COMPRESSIONS = {"zlib": uproot.ZLIB(1), "lzma": uproot.LZMA(9)}


def event_file(events: int, seed: int = 0, *, triggers: int = 0, compression: str = "zlib") -> Path:
    """Return a file of these many events. The ``triggers`` make it as wide as a real NanoAOD."""
    path = FOLDER / f"events-{events}-{seed}-{triggers}-{compression}.root"
    if path.exists():
        return path
    FOLDER.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng([events, seed])
    branches = _branches(random, events)
    branches["run"] += seed
    fired = random.random(events) < 0.02
    branches |= {f"HLT_Path{number}": fired for number in range(triggers)}
    with uproot.recreate(
        part := path.with_suffix(".part"), compression=COMPRESSIONS[compression]
    ) as file:
        types = {name: ak.type(values).content for name, values in branches.items()}
        tree = file.mktree("Events", types)
        for start in range(0, events, BASKET_EVENTS):
            tree.extend(
                {name: values[start : start + BASKET_EVENTS] for name, values in branches.items()}
            )
    return part.rename(path)


def large_files(count: int, compression: str = "zlib") -> list[Path]:
    """Return files of a million events, no two alike."""
    return [event_file(LARGE, seed, compression=compression) for seed in range(count)]


def two_sizes(count: int, compression: str = "zlib") -> tuple[list[Path], list[Path], int]:
    """Return small files, as many large ones, and how many more events these have."""
    few = [event_file(SMALL, seed, compression=compression) for seed in range(count)]
    return few, large_files(count, compression), count * (LARGE - SMALL)


def write_listing(path: Path, files: Iterable[Path], *, is_data: bool) -> Path:
    """Write the JSON of one dataset, of collisions or of simulation."""
    metadata = {"isMC": False} if is_data else {"isMC": True, "xsec": 1.0, "process": "top"}
    path.write_text(json.dumps({"events": {"files": [*map(str, files)], "metadata": metadata}}))
    return path


def _branches(random: np.random.Generator, events: int) -> dict[str, ak.Array | np.ndarray]:
    def near_one(width: float, *shape: int) -> np.ndarray:
        return random.lognormal(0, width, (events, *shape)).astype(np.float32)

    scales = near_one(0.1, 9)
    scales[:, 4] = 1
    prefiring = 1 - random.exponential(0.01, events).astype(np.float32)
    return {
        "run": np.ones(events, np.uint32),
        "luminosityBlock": np.arange(events, dtype=np.uint32) // 1000 + 1,
        "event": random.permutation(events).astype(np.uint64),
        "Jet": _objects(random, events, mean=3.2, lowest_pt=15),
        "Muon": _objects(random, events, mean=1.3, lowest_pt=3, mass=0.10566),
        "Electron": _objects(random, events, mean=0.3, lowest_pt=5, mass=0.00051),
        "MET_pt": random.gamma(2, 15, events).astype(np.float32),
        "MET_phi": random.uniform(-np.pi, np.pi, events).astype(np.float32),
        "genWeight": np.where(random.random(events) < 0.05, -1, 1).astype(np.float32),
        "Pileup_nTrueInt": random.gamma(8, 4, events).astype(np.float32),
        "L1PreFiringWeight_Nom": prefiring,
        "L1PreFiringWeight_Up": prefiring**1.2,
        "L1PreFiringWeight_Dn": prefiring**0.8,
        "PSWeight": ak.from_regular(near_one(0.15, 4)),
        "LHEScaleWeight": ak.from_regular(scales),
    }


def _objects(
    random: np.random.Generator, events: int, mean: float, lowest_pt: float, mass: float = 0
) -> ak.Array:
    """Return leptons, or jets if they have no fixed mass. Their number has a long tail."""
    counts = random.poisson(mean * random.gamma(3, 1 / 3, events))
    total = counts.sum()
    unsorted = ak.unflatten(lowest_pt + random.exponential(25, total), counts)
    pt = ak.to_numpy(ak.flatten(ak.sort(unsorted, ascending=False)))
    fields = {
        "pt": pt,
        "eta": random.normal(0, 1.5, total),
        "phi": random.uniform(-np.pi, np.pi, total),
        "mass": np.full(total, mass) if mass else pt * random.uniform(0.1, 0.25, total),
    }
    if not mass:
        fields["btag"] = random.beta(0.3, 1, total)
    columns = {name: values.astype(np.float32) for name, values in fields.items()}
    if mass:
        columns["charge"] = random.choice(np.int32([-1, 1]), total)
    return ak.unflatten(ak.zip(columns), counts)


if __name__ == "__main__":
    large_files(10)
