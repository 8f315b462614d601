"""Yields in the mass window, by score cut, from the sums of :mod:`.tallies`.

About one dijet event in a million passes the selection, so few or none do in any simulation.
Instead each dijet event counts with the measured chance that one of its jets fakes the photon and
that the other is tagged. Photon + jet events count with the chance of the tag.
"""

from dataclasses import dataclass

import numpy as np

from ...stats.jackknife import Sums, Vector, ratio
from .settings import Limit, Settings
from .tallies import DIJETS, FIRST_COUNTED, PHOTON_JET


@dataclass(frozen=True)
class Yields:
    """Expected events from sums over all groups. Each result's last axis is the score cut."""

    sums: Sums
    settings: Settings

    @property
    def limit(self) -> Limit:
        """The settings of the counting experiment."""
        return self.settings.limit

    @property
    def generated(self) -> Vector:
        """The signal's sum of weights before any cut, for each of the boson's charge states."""
        return self.sums["cutflow_gks"][: len(self.bosons), :1]

    @property
    def fake_rate(self) -> Vector:
        """The chance that a generator jet becomes an isolated photon, by class and response."""
        return ratio(self.sums["fakes_gfr"], self.sums["fakers_gf"][:, None])

    @property
    def tag_rate(self) -> Vector:
        """The chance that a jet passes the cut, for dijets and for photon + jet, by class.

        A class without any jet gets the mean rate.
        """
        tags = self.sums["tags_gptc"]
        summed = tags.sum(axis=1, keepdims=True)
        return np.where(
            tags[..., :1] > 0, ratio(tags, tags[..., :1]), ratio(summed, summed[..., :1])
        )

    @property
    def signal_efficiency(self) -> Vector:
        """For each charge state."""
        return ratio(self.sums["counted_gkc"][: len(self.bosons)], self.generated)

    @property
    def efficiency_at_any_mass(self) -> Vector:
        """The same without the mass window."""
        return ratio(self.sums["any_mass_gkc"][: len(self.bosons)], self.generated)

    @property
    def bosons(self) -> Vector:
        """The number produced of each charge state."""
        return np.asarray(np.multiply(self.limit.luminosity, self.settings.signal.xsecs))

    @property
    def signal(self) -> Vector:
        """For a branching fraction of one."""
        return np.asarray(self.bosons @ self.signal_efficiency)

    @property
    def counted(self) -> Vector:
        """The direct count of every kind of simulated background event."""
        return self.limit.luminosity * self.sums["counted_gkc"]

    def dijets(self, *, quark_gluon: bool = True) -> Vector:
        """Return the dijets weighted by both rates, with or without qg -> qg."""
        return np.asarray(self._untagged_dijets(quark_gluon=quark_gluon) @ self.tag_rate[0])

    @property
    def dijets_own_tags(self) -> Vector:
        """The dijets weighted by the fake rate alone, with each jet's own score."""
        tagged = np.tensordot(self.fake_rate, self.sums["dijets_gfrc"])
        return np.asarray(self.limit.luminosity * tagged)

    @property
    def photon_jet(self) -> Vector:
        """Photon + jet events weighted by the tag rate."""
        return np.asarray(self.limit.luminosity * self.sums["photon_jet_gt"] @ self.tag_rate[1])

    def by_process(self, *, quark_gluon: bool = True) -> Vector:
        """Return the dijets, photon + jet, and each counted background."""
        weighted = [self.dijets(quark_gluon=quark_gluon), self.photon_jet]
        return np.concatenate([weighted, self.counted[FIRST_COUNTED:]])

    def background(self, *, quark_gluon: bool = True) -> Vector:
        """Return the sum of the backgrounds."""
        return np.asarray(self.by_process(quark_gluon=quark_gluon).sum(axis=0))

    @property
    def dijet_entries(self) -> Vector:
        """How many simulated dijet events the rates expect to pass with a real photon."""
        return np.asarray(
            np.tensordot(self.fake_rate, self.sums["dijet_entries_gfrt"]) @ self.tag_rate[0]
        )

    @property
    def effective_tags(self) -> Vector:
        """The effective number of tagged jets that the weighted backgrounds rest on."""
        tags, squares = self.sums["tags_gptc"], self.sums["tags_squared_gptc"]
        untagged = [self._untagged_dijets(), self.limit.luminosity * self.sums["photon_jet_gt"]]
        per_jet = ratio(untagged, tags[..., 0])
        return ratio(np.tensordot(per_jet, tags) ** 2, np.tensordot(per_jet**2, squares))

    @property
    def effective_fakes(self) -> float:
        """The effective number of fake photons that the dijets before the tag rest on."""
        candidates = self.sums["dijets_gqfrt"].sum(axis=(0, 3))
        per_fake = ratio(candidates, self.sums["fakers_gf"][:, None])
        events = np.sum(per_fake * self.sums["fakes_gfr"])
        return float(ratio(events**2, np.sum(per_fake**2 * self.sums["fakes_squared_gfr"])))

    def spectra(self, spectra: Sums, cut: int) -> tuple[Vector, Vector]:
        """Return the jet-photon mass of the signal and of each background, at one cut."""
        counted = spectra["counted_kmc"][..., cut]
        signal = ratio(self.bosons, self.generated[:, 0]) @ counted[: len(self.bosons)]
        backgrounds = counted.copy()
        backgrounds[DIJETS] = self.tag_rate[0, :, cut] @ np.tensordot(
            self.fake_rate, spectra["dijets_frtm"]
        )
        backgrounds[PHOTON_JET] = self.tag_rate[1, :, cut] @ spectra["photon_jet_tm"]
        return signal, self.limit.luminosity * backgrounds[DIJETS:]

    def spectra_squared(self, spectra: Sums, dijets: Vector, cut: int) -> tuple[Vector, Vector]:
        """Return their sums of squared weights, given the dijets' squared cross-sections."""
        counted = spectra["counted_squared_kmc"][..., cut]
        signal = ratio(self.bosons, self.generated[:, 0]) ** 2 @ counted[: len(self.bosons)]
        photon_jet = self.tag_rate[1, :, cut] ** 2 @ spectra["photon_jet_squared_tm"]
        backgrounds = np.concatenate([[dijets, photon_jet], counted[FIRST_COUNTED:]])
        return signal, self.limit.luminosity**2 * backgrounds

    def _untagged_dijets(self, *, quark_gluon: bool = True) -> Vector:
        by_process = self.sums["dijets_gqfrt"]
        candidates = by_process.sum(axis=0) if quark_gluon else by_process[0]
        return np.asarray(self.limit.luminosity * np.tensordot(self.fake_rate, candidates))
