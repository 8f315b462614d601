"""What a file records of its jets' radius, or else which radii their constituents allow."""

import math
from dataclasses import dataclass

import awkward as ak
import numpy as np

from .errors import InputError
from .flat_jets import MAX_CONSTITUENTS
from .jagged import Vector, counts, flat, offsets_from
from .kinematics import four_momenta

RADIUS_SETTING = "files.jet_radius"
_SAMPLE = 300
_PION_MASS, _PROTON_MASS = 0.13957, 0.93827
_MARGIN = 1.06
"""For masses and rounding, by which reclustering differs from the clustering."""
_ODD_SHARE = 0.03
"""Of the jets, at most, that need more than that margin."""
_MANY_CONSTITUENTS = 8
"""A jet with as many usually has one near its edge."""
_JETS_FOR_AN_EDGE = 15
_EDGE_WIDTH = 0.88
_SMALLEST_EDGE = 0.15
_JETS_FOR_A_BOUND = 5
_WIDER_THAN_A_DECAY = 0.32


@dataclass(frozen=True)
class JetRadius:
    """The radii that suit a file. Too few or too narrow jets allow any."""

    least: float = 0.0
    most: float = math.inf
    likely: float = 0.0

    @classmethod
    def recorded_as(cls, radius: float) -> "JetRadius":
        """Return that of a file that records it."""
        return cls(radius, radius, radius)

    @property
    def recorded(self) -> float | None:
        """The radius, if the file records it."""
        return self.least if self.least == self.most else None

    def check(self, radius: float, setting: str = "jets.radius") -> None:
        """Raise if the jets cannot have been clustered with this radius."""
        if self.least <= radius <= self.most:
            return
        if self.recorded:
            evidence = f"Its jets have R = {self.recorded:g}"
        else:
            size = "wide" if radius < self.least else "narrow"
            evidence = f"Its jets are too {size}: their constituents show R ≈ {self.likely:g}"
        section, _, key = setting.partition(".")
        raise InputError(
            f"{evidence}, but {setting} is {radius:g}, which would scale the angularities and "
            f"τN wrongly. Set {key} under [{section}] in the config to the R of the jet finder. "
            "The files of one command, and those that its models score, need the same R."
        )


def measure_radius(jets: ak.Array) -> JetRadius:
    """Return the radii that the first jets of some events allow, whatever their algorithm."""
    sample = _Sample.of(jets)
    if not len(sample.sizes):
        return JetRadius()
    needed = np.minimum(*map(sample.reclustered, (sample.usual_rapidity, sample.inmost_rapidity)))
    possible = needed if _may_be_kt(needed) else needed[:2]
    least = min(sample.least_by_reach(), *(_exceeded(radii, chance=1e-3) for radii in possible))
    most = _largest_radius(needed[:, sample.sizes >= _MANY_CONSTITUENTS])
    # The algorithm that made the jets gives the sharpest edge.
    likely = np.quantile(max(possible, key=_count_at_edge), 0.95)
    return JetRadius(
        least, max(most, least / _EDGE_WIDTH), math.ceil(20 * max(0.98 * likely, least)) / 20
    )


def check_width(
    jets: ak.Array, radius: float, slack: float = 1.0, setting: str = "jets.radius"
) -> None:
    """Raise if a chunk's jets are too wide for this radius. It costs little unless they are."""
    if slack * radius < _Sample.of(jets).least_by_reach():
        allowed = measure_radius(jets)
        if slack * radius < allowed.least:
            allowed.check(radius, setting)


@dataclass(frozen=True)
class _Sample:
    """The sizes of some jets, and their constituents; ``d_phi`` is from the jet's axis."""

    sizes: Vector
    pt: Vector
    eta: Vector
    d_phi: Vector
    is_track: Vector
    axis_eta: Vector

    @classmethod
    def of(cls, by_event: ak.Array) -> "_Sample":
        """Leave out what the observables refuse, since the cuts may yet remove it."""
        members = ak.flatten(by_event["constituents"])[:_SAMPLE]
        sizes = counts(members)
        owner = np.repeat(np.arange(len(sizes)), sizes)
        pt, eta, phi = (flat(members[name], np.float64) for name in ("pt", "eta", "phi"))
        axis_eta, axis_phi = (flat(by_event[name], np.float64)[owner] for name in ("eta", "phi"))
        with np.errstate(all="ignore"):
            d_phi = (phi - axis_phi + np.pi) % (2 * np.pi) - np.pi
            kept = (pt > 0) & np.isfinite(pt + d_phi + axis_eta) & (np.abs(eta) < 10)
        kept &= sizes[owner] <= MAX_CONSTITUENTS
        columns = (pt, eta, d_phi, flat(members["charge"]) != 0, axis_eta)
        return cls(np.unique_counts(owner[kept]).counts, *(column[kept] for column in columns))

    @property
    def usual_rapidity(self) -> Vector:
        return self._rapidity(_PION_MASS * self.is_track)

    @property
    def inmost_rapidity(self) -> Vector:
        """A mass is not known, and a soft nucleon's rapidity is much smaller than its eta."""
        ends = np.sort([self.eta, self._rapidity(_PROTON_MASS)], axis=0)
        return np.asarray(np.clip(self.axis_eta, *ends))

    def least_by_reach(self) -> float:
        """Return the largest radius to refuse: a jet that lacks constituents may not recluster."""
        distance = np.hypot(self.inmost_rapidity - self.axis_eta, self.d_phi)
        reach = np.maximum.reduceat(distance, offsets_from(self.sizes)[:-1])
        return _exceeded(reach, chance=1e-2)

    def reclustered(self, rapidity: Vector) -> Vector:
        """Return the least radius by algorithm, anti-kT first, and by jet."""
        from .reclustering import ANTI_KT, CAMBRIDGE, KT, least_radii  # noqa: PLC0415 - numba.

        momenta = four_momenta(self.pt, rapidity, self.d_phi).T.copy()
        starts = offsets_from(self.sizes)
        return np.stack([least_radii(starts, momenta, power) for power in (ANTI_KT, CAMBRIDGE, KT)])

    def _rapidity(self, mass: Vector | float) -> Vector:
        return np.asarray(np.arcsinh(self.pt * np.sinh(self.eta) / np.hypot(self.pt, mass)))


def _exceeded(radii: Vector, chance: float) -> float:
    """Return the largest radius that more jets exceed than odd ones can explain."""
    count = max(_unlikely_count(len(radii), _ODD_SHARE, chance), round(4 * _ODD_SHARE * len(radii)))
    return float(np.sort(radii)[-count]) / _MARGIN if count <= len(radii) else 0.0


def _may_be_kt(needed: Vector) -> bool:
    """Return whether the widest jets are ragged: anti-kT needs about 1.5 R for those of kT."""
    if needed.shape[1] < 2 * _JETS_FOR_AN_EDGE:
        return True
    by_anti_kt, _, by_kt = np.sort(needed)[:, -needed.shape[1] // 4 :].mean(axis=1)
    return bool(by_anti_kt > 1.27 * by_kt)


def _largest_radius(needed: Vector) -> float:
    """Return the largest radius that jets with many constituents allow."""
    by_anti_kt, by_cambridge, _ = needed
    if any(map(_has_edge, needed)) and _edge(by_anti_kt) > _SMALLEST_EDGE:
        return _edge(by_anti_kt) / _EDGE_WIDTH
    # Without an edge, the widest jet still comes near R, the nearer the more jets there are.
    if len(by_cambridge) >= _JETS_FOR_A_BOUND and by_cambridge.max() > _WIDER_THAN_A_DECAY:
        return float(by_cambridge.max()) * (1.25 + 3 / len(by_cambridge))
    return math.inf


def _edge(radii: Vector) -> float:
    return float(np.quantile(radii, 0.9))


def _has_edge(radii: Vector) -> bool:
    """Return whether the radii pile up below a limit, as those of a narrow decay do not."""
    if len(radii) < _JETS_FOR_AN_EDGE:
        return False
    low, high = np.quantile(radii, [0.1, 0.98])
    # Jets that all have one shape show no limit, and neither do those with a tail.
    is_cut_off = low < 0.97 * _edge(radii) and high < _MARGIN * _edge(radii)
    return is_cut_off and _count_at_edge(radii) >= _unlikely_count(len(radii), 0.28, chance=1e-3)


def _count_at_edge(radii: Vector) -> int:
    edge = _edge(radii)
    return int(np.sum((radii > _EDGE_WIDTH * edge) & (radii <= edge)))


def _unlikely_count(trials: int, share: float, chance: float) -> int:
    """Return the least count with a smaller binomial tail; scipy takes long to import."""
    count, tail = 0, 1.0
    while tail >= chance:
        tail -= math.comb(trials, count) * share**count * (1 - share) ** (trials - count)
        count += 1
    return count
