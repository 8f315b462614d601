"""Sums over events from which yields are estimated. They add up from shard to shard.

The axes are g: jackknife group, k: kind of event, c: score cut, m: jet-photon mass, s: step of the
cutflow, f: class of a generator jet that may fake the photon, r: the fake's share of that jet's
pT, t: class of the jet that may be tagged, q: whether the event is qg -> qg, p: dijets or
photon + jet, d: dataset.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import awkward as ak
import numpy as np
from scipy.special import expit

from ...processors.jagged import Vector, counts, flat, offsets
from ...processors.photon_jet import pair_mass
from ...processors.truth import Origin
from ...stats.jackknife import GROUPS, at_or_above, ratio, tally
from ...workflow.events import Events, Part
from ...workflow.totals import NEARLY_ALL
from .jets import JetClass, classify
from .settings import Settings

CUTS = np.append(0, np.round(expit(np.arange(-1, 9.01, 0.1)), 7))
"""The score cuts to choose from. The first lets every jet pass."""
STEPS = ("all events", "a selected jet", "an isolated photon", "the mass window")
DATA, DIJETS, PHOTON_JET, FIRST_COUNTED = range(2, 6)
"""The kinds of event. The boson's charge states come first, and the counted backgrounds last."""

_FAKER_PT = np.array([28, 35, 45, 60])
TAGGED_PT = np.array([30, 35, 40, 50, 65])
_RESPONSE_EDGES = np.linspace(0.3, 1.3, 26)
_RESPONSES = (_RESPONSE_EDGES[1:] + _RESPONSE_EDGES[:-1]) / 2
_BINS_IN_WINDOW = 10
_SIDEBANDS_END = 3
"""In half-widths of the window, from its centre."""

Sums = dict[str, Vector]
_Axis = tuple[Vector, int]


def mass_edges(settings: Settings) -> Vector:
    """Return bins whose edges include those of the window."""
    width = 2 * settings.limit.half_window / _BINS_IN_WINDOW
    return settings.limit.mass + width * np.arange(-15, 26)


def in_window(mass: Vector, settings: Settings) -> Vector:
    """Return which masses lie in the window of the counting experiment."""
    return np.asarray(np.abs(mass - settings.limit.mass) < settings.limit.half_window)


def in_sidebands(mass: Vector, settings: Settings) -> Vector:
    """Return which lie beside it."""
    near = np.abs(mass - settings.limit.mass) < _SIDEBANDS_END * settings.limit.half_window
    return np.asarray(near & ~in_window(mass, settings))


class _Fakes(NamedTuple):
    """An item for each generator jet of the dijet events, and each response that it may have."""

    event: Vector
    jet: Vector
    """The row of the jet that may be tagged."""
    mass: Vector
    axes: tuple[_Axis, _Axis]
    """Those of the fake rate."""


@dataclass(frozen=True)
class Tallier:
    """Sums the test events of a shard, or else those that may tune the score cut.

    With ``sidebands``, those take the place of the mass window.
    """

    events: Events
    scores: Vector
    settings: Settings
    test: bool
    sidebands: bool = False

    def simulation(self) -> tuple[Sums, Sums]:
        """Return the sums by group, and the mass spectra, of simulated events."""
        events, processes = self.events, self.settings.processes
        signal = events.of_process(processes.signal)
        boson = events.column("truth", "boson")
        wanted = signal & np.isin(np.abs(boson), self.settings.signal.parent.codes)
        kinds = [
            wanted & (boson > 0),
            wanted & (boson < 0),
            np.zeros_like(signal),
            *map(events.of_process, processes.backgrounds),
        ]
        kind = np.select(kinds, list(range(len(kinds))), -1)
        produced = np.where(signal, events.as_produced.generated_weight, events.produced_xsec)
        weight = np.where(signal, events.passing_weight, events.xsec)
        pieces = (self._counted(kind, produced, weight), self._photon_jet(), self._dijets())
        sums = {name: each for own, _ in pieces for name, each in own.items()}
        spectra = {name: each for _, own in pieces for name, each in own.items()}
        sums |= self._fake_rates() | self._tag_rates() | self._signal_tags()
        return sums | self._by_dataset(kind), spectra

    def collisions(self) -> tuple[Sums, Sums]:
        """Return the same for collision data, which are counted and nothing else."""
        weight = self.events.column("weight")
        return self._counted(np.full(len(weight), DATA), weight, weight)

    def prompt_photons(self) -> tuple[Vector, Vector, Vector]:
        """Return the mass, the weight and the jet's own score of the photon + jet events."""
        process = self.events.of_process(self.settings.processes.photon_jet)
        event, jet, mass = self._pairs(self._used & process)
        return mass, self.events.xsec[event], self.scores[jet]

    def dijet_squares(self, fake_rate: Vector, tag_rate: Vector) -> Vector:
        """Return the dijets' squared cross-sections by mass, for a tag rate by class.

        An event's jets and responses often share a bin, and are added before they are squared.
        """
        event, jet, mass, ((faker, _), (response, _)) = self._fakes
        mass_bin, bins = self._mass_bin(mass)
        chance = fake_rate[faker, response] * tag_rate[self._tag_class(jet)[0]]
        cells, cell = np.unique(event * bins + mass_bin, return_inverse=True)
        by_cell = tally(self.events.produced_xsec[event] * chance, (cell, len(cells)))
        return tally(by_cell**2, (cells % bins, bins))

    @property
    def _kinds(self) -> int:
        return FIRST_COUNTED + len(self.settings.processes.counted)

    @property
    def _part(self) -> Part:
        return Part.TEST if self.test else Part.VALIDATION

    @property
    def _used(self) -> Vector:
        return np.asarray(self.events.part == self._part)

    def _counted(self, kind: Vector, produced: Vector, weight: Vector) -> tuple[Sums, Sums]:
        """Count events with a real photon candidate and their own scores."""
        events, kinds = self.events, self._kinds
        used = self._used & (kind >= 0)
        event, jet, mass = self._pairs(used)
        inside = self._in_window(mass)
        last_step = np.sign(counts(events.rows["jets"]))
        last_step[event] = 2 + inside
        by_step = ((events.group[used], GROUPS), (kind[used], kinds), (last_step[used], len(STEPS)))
        by_cut = ((events.group[event], GROUPS), (kind[event], kinds), self._cut(jet))
        cutflow = at_or_above(tally(weight[used], *by_step))
        cutflow[..., 0] = tally(produced[used], *by_step[:2])
        sums = {
            "cutflow_gks": cutflow,
            "counted_gkc": at_or_above(tally(weight[event] * inside, *by_cut)),
            "any_mass_gkc": at_or_above(tally(weight[event], *by_cut)),
            "entries_gkc": at_or_above(tally(inside & (weight[event] != 0), *by_cut)),
        }
        by_mass = ((kind[event], kinds), self._mass_bin(mass), self._cut(jet))
        return sums, {
            "counted_kmc": at_or_above(tally(weight[event], *by_mass)),
            "counted_squared_kmc": at_or_above(tally(weight[event] ** 2, *by_mass)),
        }

    def _by_dataset(self, kind: Vector) -> Sums:
        """Sum what shows which backgrounds have no selected event, and what one would weigh."""
        events, catalogue = self.events, self.events.catalogue
        group, dataset, is_background = events.group, events.dataset, kind >= DIJETS

        def by_dataset(weight: Vector, rows: Vector, *last: _Axis) -> Vector:
            axes = (group[rows], GROUPS), (dataset[rows], len(catalogue.process))
            return tally(weight, *axes, *last)

        # Events of all parts show the weight, or a small dataset could have none.
        shares = catalogue.shares[dataset, events.part], catalogue.shares[dataset, self._part]
        size = np.abs(events.produced_xsec * ratio(*shares))
        sums = {}
        for name, rows in (("stored", is_background), ("paired", self._pairs(is_background)[0])):
            for suffix, power in (("", 1), ("_squared", 2)):
                summed = by_dataset(size[rows] ** power, rows, (kind[rows], self._kinds))
                sums[f"{name}{suffix}_gkd"] = summed.mT

        event, jet, mass = self._pairs(self._used & is_background)
        selected = events.xsec[event] * self._in_window(mass)
        faking = np.unique(self._fakes.event[self._in_window(self._fakes.mass)])
        return sums | {
            "entries_gdc": at_or_above(by_dataset(selected != 0, event, self._cut(jet))),
            "reaching_gd": by_dataset(np.abs(events.produced_xsec[faking]), faking)
            + by_dataset(np.abs(selected) * (kind[event] == PHOTON_JET), event),
        }

    def _photon_jet(self) -> tuple[Sums, Sums]:
        """Count prompt photons by the class of the recoiling jet, whatever its score."""
        events = self.events
        event, jet, mass = self._pairs(
            self._used & events.of_process(self.settings.processes.photon_jet)
        )
        weight, tagged = events.xsec[event], self._tag_class(jet)
        inside = tally(weight * self._in_window(mass), (events.group[event], GROUPS), tagged)
        return {"photon_jet_gt": inside}, {
            "photon_jet_tm": tally(weight, tagged, self._mass_bin(mass)),
            "photon_jet_squared_tm": tally(weight**2, tagged, self._mass_bin(mass)),
        }

    @cached_property
    def _fakes(self) -> _Fakes:
        events = self.events
        event, fakers = events.owners("truth", "fakers"), ak.flatten(events.rows["truth", "fakers"])
        usable = (self._used & events.of_process(self.settings.processes.dijets))[event]
        usable &= ak.to_numpy(fakers["jet"]) >= 0
        photon_pt = ak.to_numpy(fakers["pt"])[:, None] * _RESPONSES
        faker, response = np.nonzero(usable[:, None] & (photon_pt > self.settings.photon.min_pt))
        mass = pair_mass(fakers[faker], photon_pt[faker, response])

        event = event[faker]
        jet = offsets(events.rows["jets"])[event] + ak.to_numpy(fakers["jet"])[faker]
        fake = (self._fake_class(fakers[faker]), (response, len(_RESPONSES)))
        return _Fakes(event, jet, mass, fake)

    def _dijets(self) -> tuple[Sums, Sums]:
        """Count each generator jet of the dijet events as a photon, at every response."""
        events, (event, jet, mass, fake) = self.events, self._fakes
        group, tagged = (events.group[event], GROUPS), self._tag_class(jet)
        quark_gluon = (events.column("truth", "quark_gluon")[event], 2)
        weight = events.produced_xsec[event]  # The fake rate holds the trigger and corrections.
        counts_in = self._in_window(mass)
        inside, entries = weight * counts_in, events.generated_weight[event] * counts_in
        sums = {
            "dijets_gqfrt": tally(inside, group, quark_gluon, *fake, tagged),
            "dijet_entries_gfrt": tally(entries, group, *fake, tagged),
            "dijets_gfrc": at_or_above(tally(inside, group, *fake, self._cut(jet))),
        }
        return sums, {"dijets_frtm": tally(weight, *fake, tagged, self._mass_bin(mass))}

    def _fake_rates(self) -> Sums:
        """Count generator jets and the photons that they become. No score enters."""
        events, processes = self.events, self.settings.processes
        used = (events.part == Part.TEST) == self.test
        used &= events.of_process(processes.dijets, processes.quarks, processes.gluons)
        used &= events.catalogue.preselected[events.dataset] >= NEARLY_ALL
        event = events.owners("truth", "fakers")
        fakers, event = ak.flatten(events.rows["truth", "fakers"])[used[event]], event[used[event]]
        photon_pt = ak.to_numpy(fakers["photon_pt"])
        response = np.digitize(photon_pt / ak.to_numpy(fakers["pt"]), _RESPONSE_EDGES[1:-1])
        axes = ((events.group[event], GROUPS), self._fake_class(fakers))
        weight = events.generated_weight[event]
        fakes = weight * events.correction[event] * (photon_pt > 0)
        by_response = (*axes, (response, len(_RESPONSES)))
        return {
            "fakers_gf": tally(weight, *axes),
            "fakes_gfr": tally(fakes, *by_response),
            "fakes_squared_gfr": tally(fakes**2, *by_response),
        }

    def _tag_rates(self) -> Sums:
        """Count jets by class and score, for dijets and for photon + jet apart.

        Rates do not carry over between them. In photon + jet only the jet that recoils against an
        isolated photon counts, since a photon that is not isolated is a narrow jet and gets tagged.
        """
        events, processes = self.events, self.settings.processes
        owner = events.owners("jets")
        in_dijets = np.flatnonzero((self._used & events.of_process(processes.dijets))[owner])
        recoiling = self._pairs(self._used & events.of_process(processes.photon_jet))[1]
        jet = np.concatenate([in_dijets, recoiling])
        process = (np.arange(len(jet)) >= len(in_dijets), 2)
        weight = events.unit_weight[owner[jet]] * np.where(
            process[0], events.correction[owner[jet]], 1
        )
        axes = ((events.group[owner[jet]], GROUPS), process, self._tag_class(jet), self._cut(jet))
        return {
            "tags_gptc": at_or_above(tally(weight, *axes)),
            "tags_squared_gptc": at_or_above(tally(weight**2, *axes)),
        }

    def _signal_tags(self) -> Sums:
        """Count the jets that match the meson by their score."""
        events, owner = self.events, self.events.owners("jets")
        matched = classify(events, self.settings) == JetClass.SIGNAL
        jet = np.flatnonzero(matched & self._used[owner])
        axes = ((events.group[owner[jet]], GROUPS), self._cut(jet))
        return {"signal_tags_gc": at_or_above(tally(events.unit_weight[owner[jet]], *axes))}

    def _pairs(self, used: Vector) -> tuple[Vector, Vector, Vector]:
        """Return the event, the row of the jet and the mass of these events' photon-jet pairs."""
        event = self.events.owners("pair")
        pairs, event = ak.flatten(self.events.rows["pair"])[used[event]], event[used[event]]
        jet = offsets(self.events.rows["jets"])[event] + ak.to_numpy(pairs["jet"])
        return event, jet, pair_mass(pairs, ak.to_numpy(pairs["pt"]))

    def _in_window(self, mass: Vector) -> Vector:
        return (in_sidebands if self.sidebands else in_window)(mass, self.settings)

    def _mass_bin(self, mass: Vector) -> _Axis:
        edges = mass_edges(self.settings)
        return np.digitize(mass, edges), len(edges) + 1

    def _cut(self, jet: Vector) -> _Axis:
        return np.digitize(self.scores[jet], CUTS[1:]), len(CUTS)

    def _tag_class(self, jet: Vector) -> _Axis:
        jets = self.events.rows["jets"]
        return _jet_class(flat(jets["truth", "origin"])[jet], flat(jets["pt"])[jet], TAGGED_PT)

    @staticmethod
    def _fake_class(fakers: ak.Array) -> _Axis:
        return _jet_class(ak.to_numpy(fakers["origin"]), ak.to_numpy(fakers["pt"]), _FAKER_PT)


def _jet_class(origin: Vector, pt: Vector, edges: Vector) -> _Axis:
    bins = len(edges) + 1
    return origin.astype(np.int64) * bins + np.digitize(pt, edges), len(Origin) * bins
