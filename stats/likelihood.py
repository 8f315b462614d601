"""A workspace's likelihood as a deviance, -2 ln(L / L_saturated), for many data sets at once."""

import functools
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import xlogy

from .errors import StatsError
from .jackknife import Vector
from .poisson import poisson_terms
from .rates import Rates
from .workspaces import prepare


class Likelihood:
    """The likelihood of a HistFactory workspace, with the POI free in [0, inf).

    Rows of ``parameters`` are in pyhf's order. Rows of ``data`` hold the bins and then the
    auxiliary data, as in pyhf. ``notes`` says where the workspace needed interpreting.
    """

    def __init__(self, workspace: Mapping[str, Any], *, measurement: str | None = None) -> None:
        self.workspace, self.notes = prepare(workspace, measurement)
        self._rates = self._make_rates()
        if self._lift_negative_bins():
            self._rates = self._make_rates()
        self.config = config = self._rates.config
        self.poi: int = config.poi_index
        if (config.poi_name, "normfactor") not in config.modifiers:
            raise StatsError(f"The POI {config.poi_name!r} must be a normfactor, 0 without signal.")
        self.bins: int = config.nmaindata
        observed = {each["name"]: each["data"] for each in self.workspace["observations"]}
        self.observed = np.concatenate(
            [*(observed[name] for name in config.channels), config.auxdata], dtype=float
        )

        self.lower, self.upper = np.array(config.suggested_bounds(), float).T
        self.fixed = np.array(config.suggested_fixed(), bool)
        self.lower[self.poi], self.upper[self.poi], self.fixed[self.poi] = 0, np.inf, False
        self.start = self.at_poi(np.array(config.suggested_init(), float), 0)
        self._read_constraints()

        self.background = np.maximum(self.yields(self.start[None])[0], 0)
        self.signal = self._signal()
        self.signal_per_poi = float(self.signal.sum())
        self.scale = float(np.sum(self.signal**2 / np.maximum(self.background, 1))) ** -0.5
        """Roughly the statistical error of the POI, whatever its unit."""
        self.folded = self._folded_parameters()
        """The systematics whose two directions are so alike that a fit may have two minima."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_json, (json.dumps(self.workspace),)

    def at_poi(self, parameters: Vector, value: Vector | float) -> Vector:
        """Return a copy of the parameters with this value of the POI."""
        changed = np.array(parameters, float)
        changed[..., self.poi] = value
        return changed

    def bin_name(self, index: int) -> str:
        """Return the channel and the bin, counted from 0, of an index into the data."""
        name, span = next((k, v) for k, v in self.config.channel_slices.items() if index < v.stop)
        return f"Channel {name!r}, bin {index - span.start}"

    def yields(self, parameters: Vector) -> Vector:
        """Return the expected events in each bin, which may be negative."""
        return self._rates.expected(parameters)

    def asimov(self, parameters: Vector) -> Vector:
        """Return the data that equal their expectation, for one parameter vector."""
        means = parameters[self.constrained] * self._factor
        return np.concatenate([np.maximum(self.yields(parameters[None])[0], 0), means])

    def draw(self, parameters: Vector, count: int, rng: np.random.Generator) -> Vector:
        """Return pseudo-experiments, in which the auxiliary data fluctuate too."""
        data = np.tile(self.asimov(parameters), (count, 1))
        gaussian = self._is_gaussian
        data[:, ~gaussian] = rng.poisson(data[:, ~gaussian])
        data[:, gaussian] = rng.normal(data[:, gaussian], self.widths[~self._is_poisson])
        return data

    def log_density(self, parameters: Vector, data: Vector) -> Vector:
        """Return ln of the probability that :meth:`draw` gives each row, up to a constant."""
        means, gaussian = self.asimov(parameters), self._is_gaussian
        counted = xlogy(data[:, ~gaussian], means[~gaussian]) - means[~gaussian]
        pulls = (data[:, gaussian] - means[gaussian]) / self.widths[~self._is_poisson]
        return np.asarray(counted.sum(axis=1) - np.sum(pulls**2, axis=1) / 2)

    def deviance(self, parameters: Vector, data: Vector) -> tuple[Vector, Vector]:
        """Return each row's deviance, and the yields that it comes from."""
        yields = self.yields(parameters)
        main = poisson_terms(data[:, : self.bins], yields, self.background)[0]
        return main.sum(axis=1) + self._constraints(parameters, data)[0].sum(axis=1), yields

    def derivatives(
        self, parameters: Vector, data: Vector, yields: Vector, *, exact: bool = True
    ) -> tuple[Vector, Vector]:
        """Return each row's gradient and Hessian; unless ``exact``, that of Gauss-Newton."""
        _, slope, curvature = poisson_terms(data[:, : self.bins], yields, self.background)
        gradient, hessian = self._rates.chain(parameters, slope, curvature, exact=exact)
        _, slope, curvature = self._constraints(parameters, data)
        gradient[:, self.constrained] += slope
        hessian[:, self.constrained, self.constrained] += curvature
        return gradient, hessian

    def _make_rates(self) -> Rates:
        return Rates(self.workspace)

    def _lift_negative_bins(self) -> bool:
        """Add a constant sample where the background is negative, so that it hides no signal."""
        config = self._rates.config
        start = np.array(config.suggested_init(), float)
        start[config.poi_index] = 0
        background = self.yields(start[None])[0]
        lift = np.where(background < -1e-9, -background, 0)
        for channel in self.workspace["channels"]:
            if (own := lift[config.channel_slices[channel["name"]]]).any():
                channel["samples"].append(
                    {"name": "lift to zero", "data": own.tolist(), "modifiers": []}
                )
                self.notes += [
                    f"Channel {channel['name']!r}, bin {index}: the background sums to "
                    f"{-own[index]:.3g}, and is lifted to 0."
                    for index in np.flatnonzero(own)
                ]
        return bool(lift.any())

    def _folded_parameters(self) -> Vector:
        curved = {name for name, kind in self.config.modifiers if kind in {"histosys", "normsys"}}
        indices = np.array(sorted(self.config.par_slice(name).start for name in curved), np.int64)
        if not len(indices):
            return indices

        def shifted(value: float) -> Vector:
            points = np.tile(self.at_poi(self.start, 3 * self.scale), (len(indices), 1))
            points[np.arange(len(indices)), indices] = value
            return self.yields(points)

        up, centre, down = map(shifted, (1, 0, -1))
        even = up + down - 2 * centre
        # A smaller bend cannot outweigh the constraint's curvature unless the data are 3 sigma off.
        bend = np.sum(
            (np.abs(even) > 0.3 * np.abs(up - down)) * even**2 / np.maximum(centre, 1), axis=1
        )
        return np.asarray(indices[(bend > 0.15**2) & ~self.fixed[indices]])

    def _read_constraints(self) -> None:
        """Take from pyhf, for each auxiliary datum, its parameter and its width or factor."""
        indices: list[int] = []
        factors, widths, poisson = [], [], []
        for name in self.config.auxdata_order:
            own, span = self.config.param_set(name), self.config.par_slice(name)
            ones = [1.0] * own.n_parameters
            indices += range(span.start, span.stop)
            poisson += [own.pdf_type == "poisson"] * own.n_parameters
            factors += list(getattr(own, "factors", ones))
            widths += list(getattr(own, "sigmas", ones))
        self.constrained = np.array(indices, np.int64)
        self._is_poisson = np.array(poisson, np.bool)
        self._is_gaussian = np.concatenate([np.zeros(self.bins, bool), ~self._is_poisson])
        self._factor = np.array(factors)
        self.widths = np.array(widths) / np.sqrt(self._factor)
        """The uncertainty before the fit of each constrained parameter."""
        self.centres = self.observed[self.bins :] / self._factor

    def _constraints(self, parameters: Vector, data: Vector) -> tuple[Vector, Vector, Vector]:
        means, observed = parameters[:, self.constrained] * self._factor, data[:, self.bins :]
        pull = (means - observed) / self.widths
        terms = [
            pull**2,
            2 * pull / self.widths,
            np.broadcast_to(2 / self.widths**2, pull.shape).copy(),
        ]
        if (own := self._is_poisson).any():
            factor = self._factor[own]
            for order, term in enumerate(poisson_terms(observed[:, own], means[:, own], factor)):
                terms[order][:, own] = term * factor**order
        return terms[0], terms[1], terms[2]

    def _signal(self) -> Vector:
        """Return the size of the signal in each bin, per unit of the POI."""
        large = 1e30  # So that no signal is lost in the rounding of the background.
        signal = np.abs(self.yields(self.at_poi(self.start, large)[None])[0] - self.background)
        if not signal.any():
            raise StatsError(
                f"The POI {self.config.poi_name!r} changes no bin: there is no signal."
            )
        return np.asarray(signal / large)


def as_likelihood(model: "Likelihood | Mapping[str, Any]") -> Likelihood:
    """Return the likelihood of a workspace's JSON, or the likelihood itself."""
    return model if isinstance(model, Likelihood) else Likelihood(model)


@functools.lru_cache(maxsize=2)
def _from_json(workspace: str) -> Likelihood:
    """Build a model once on each worker."""
    return Likelihood(json.loads(workspace))
