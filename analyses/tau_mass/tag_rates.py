"""Measures the tag rates, and finds the datasets whose own tags contradict them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import binom

from ...processors.errors import InputError
from ...processors.jagged import Vector, flat
from ...stats.jackknife import ratio, tally
from ...stats.roc import MIN_EFFECTIVE_EVENTS
from ...workflow.events import SIMULATION, Events
from ...workflow.stages import Run
from ...workflow.totals import NEARLY_ALL, Totals
from ...workflow.variations import Variation
from .candidates import RATE_BINS, read_candidates, tau_classes
from .settings import Settings
from .tagging import Tagging, mean_scale_factors, scale_factor_sums
from .trigger import depends_on_tags, fake_efficiency, trigger_counts

_BY_CHANCE = 1e-3
_TOLERANCE = np.array([0.2, 0.05])
"""By how much fakes and true taus may differ from their rates, however many they are."""


@dataclass(frozen=True)
class TagCounts:
    """Simulated jets in the acceptance, by [dataset, fake or real, pT bin]."""

    jets: Vector
    tagged: Vector

    def pooled(self, chosen: Vector) -> "TagCounts":
        """Return the sums over the cells of [dataset, fake or real] that are chosen."""
        return TagCounts(*(np.sum(n * chosen[..., None], axis=0) for n in (self.jets, self.tagged)))

    def rates(self) -> tuple[Vector, Vector]:
        """Return the rates of pooled counts, and how many tags each rests on.

        A bin with few tags takes the rate of all pT, unless its jets contradict that.

        >>> few = TagCounts(np.array([[9000, 1000, 100]]), np.array([[90, 5, 20]]))
        >>> few.rates()[0].round(3)
        array([[0.01 , 0.011, 0.2  ]])
        """
        all_tags = self.tagged.sum(axis=-1, keepdims=True)
        inclusive = ratio(all_tags, self.jets.sum(axis=-1, keepdims=True))
        alone = self.tagged >= MIN_EFFECTIVE_EVENTS
        alone |= contradicts(self.tagged, self.jets, inclusive * self.jets)
        tags = np.maximum(self.tagged, 1)  # No tag does not show that the rate is 0.
        return np.where(alone, ratio(tags, self.jets), inclusive), np.where(alone, tags, all_tags)

    def rate_errors(self) -> Vector:
        """Return the relative errors of rates from few tags, or of borrowed ones that seem too low.

        >>> few = TagCounts(np.array([[9000, 1000, 200]]), np.array([[90, 10, 7]]))
        >>> few.rate_errors().round(2)
        array([[0.  , 0.  , 1.08]])
        """
        rates, tags = self.rates()
        counting = ratio((tags > 0) & (tags < MIN_EFFECTIVE_EVENTS), np.sqrt(tags))
        predicted = rates * self.jets
        excess = np.maximum(self.tagged - np.sqrt(self.tagged) - predicted, 0)
        return np.asarray(np.hypot(counting, ratio(excess, predicted)))


def contradicts(
    tagged: Vector, trials: Vector, predicted: Vector, *, slack: ArrayLike = 0
) -> Vector:
    """Return where the tags are too many or too few for a prediction with this relative slack."""
    rate, factor = ratio(predicted, trials), np.add(1, slack)
    too_many = binom.sf(tagged - 1, trials, np.minimum(rate * factor, 1))
    too_few = binom.cdf(tagged, trials, np.minimum(rate / factor, 1))
    return np.asarray(np.minimum(too_many, too_few) < _BY_CHANCE)


def measure_tagging(stage: Run[Settings]) -> tuple[Tagging, dict[str, Any]]:
    """Return how each dataset's candidates count, and the rates for the report."""
    processes, totals = stage.settings.processes, stage.load("select")
    process = np.array(["" if dataset.is_data else dataset.process for dataset in stage.datasets])
    left = [Totals(**totals[dataset.name]).preselected(dataset) for dataset in stage.datasets]
    preselected = np.less(left, NEARLY_ALL)
    # Only in a process without taus can no tau have lent a jet its tag.
    measures = np.column_stack(
        [np.isin(process, processes.tau_free), ~np.isin(process, processes.ignored)]
    )
    counts, always_tagged = _count_jets(stage)
    _check_some_are_tagged(counts.pooled(measures), stage.settings)
    whole = counts.pooled(measures & ~(preselected | always_tagged)[:, None])
    biased = always_tagged | _cut_on_tags(counts, whole, process, preselected)

    pooled = counts.pooled(measures & ~biased[:, None])
    rates = pooled.rates()[0]
    counted = biased[:, None] | ~pooled.tagged.any(axis=-1)
    counted[preselected, 1] = True  # True taus are tagged often enough to take no risk.
    errors = pooled.rate_errors()[0]
    tagging = Tagging(_by_dataset(rates, counts, measures[:, 0]), errors, counted)
    report = {"rates": rates, "jets": pooled.jets, "tagged": pooled.tagged}
    return _checked(stage, tagging), {key: values.tolist() for key, values in report.items()}


def varied_tagging(stage: Run[Settings], tagging: Tagging, variation: Variation) -> Tagging:
    """Return the rates for a variation's own files, whose jets may be tagged more or less often.

    The change is that of the dataset's process, or of all replaced ones if it has few tags.
    """
    counts = (_count_jets(stage, kind)[0] for kind in (SIMULATION, str(variation.kind)))
    sums = np.array([np.sum([own.tagged, own.jets * tagging.rates], axis=-1) for own in counts])
    process = np.array([dataset.process for dataset in stage.datasets])
    replaced = np.array([dataset.name in variation.datasets for dataset in stage.datasets])
    change = np.ones(tagging.rates.shape[:2])
    for pooled in (np.outer(replaced, replaced), (process[:, None] == process) & replaced):
        tagged, predicted = np.swapaxes(pooled @ sums, 0, 1)
        nominal, varied = ratio(tagged, predicted)
        is_known = (tagged[0] >= MIN_EFFECTIVE_EVENTS) & (predicted[1] > 0)
        change = np.where(is_known, ratio(varied, nominal), change)
    return replace(tagging, rates=np.minimum(tagging.rates * change[..., None], 1))


def _count_jets(stage: Run[Settings], kind: str = SIMULATION) -> tuple[TagCounts, Vector]:
    """Return the counts, and the datasets that have a tagged jet in every event."""
    datasets = len(stage.datasets)
    jets, events = np.zeros((datasets, 2, len(RATE_BINS), 2)), np.zeros((datasets, 2))
    for shard in read_candidates(stage, kind):
        jets += _jets_by_tag(shard.events, datasets)
        has_tag = shard.events.owners("taus")[flat(shard.events.rows["taus", "tag"]) > 0]
        tagged = np.isin(np.arange(len(shard.events.rows)), has_tag)
        events += tally(np.ones(len(tagged)), (shard.events.dataset, datasets), (tagged, 2))
    return TagCounts(jets.sum(axis=-1), jets[..., 1]), events[:, 0] == 0


def _jets_by_tag(events: Events, datasets: int) -> Vector:
    (real, pt_bin), event = tau_classes(events.rows), events.owners("taus")
    used = ~events.column("vetoed")[event]  # A reconstruction may list their leptons as taus.
    place = (events.dataset[event], datasets), (real, 2), (pt_bin, len(RATE_BINS))
    return tally(used, *place, (flat(events.rows["taus", "tag"]), 2))


def _check_some_are_tagged(pooled: TagCounts, settings: Settings) -> None:
    if not pooled.tagged[1].any():
        raise InputError("No true tau in the acceptance is tagged. Check the card's TauTagging.")
    if not pooled.tagged[0].any():
        raise InputError(
            f"No jet of {' or '.join(settings.processes.tau_free) or 'processes.tau_free'} "
            "is tagged, so the fake rate is unknown. Give such samples, or more events of them."
        )


def _cut_on_tags(
    counts: TagCounts, whole: TagCounts, process: Vector, preselected: Vector
) -> Vector:
    """Return the preselected datasets whose jets are tagged otherwise than those of whole ones."""
    tags = whole.tagged.sum(axis=-1)
    rates = np.where(
        tags[:, None] > 0, whole.rates()[0], ratio(1, whole.jets.sum(axis=-1))[:, None]
    )
    slack = _TOLERANCE.max() + 3 / np.sqrt(np.maximum(tags, 1))
    by_dataset = np.sum([counts.tagged, counts.jets, counts.jets * rates], axis=-1)
    # A slice with few events left shows little alone, so its process is judged as a whole too.
    by_process = ((process[:, None] == process) & preselected) @ by_dataset
    differs = contradicts(*by_dataset, slack=slack) | contradicts(*by_process, slack=slack)
    return np.asarray(preselected & np.any(differs & whole.jets.any(axis=-1), axis=-1))


def _by_dataset(rates: Vector, counts: TagCounts, tau_free: Vector) -> Vector:
    """Give a dataset its own fake rate where that differs, as those of quarks and gluons do."""
    tagged, jets, predicted = np.sum([counts.tagged, counts.jets, counts.jets * rates], axis=-1)
    differs = contradicts(tagged, jets, predicted, slack=_TOLERANCE) & (
        tagged >= MIN_EFFECTIVE_EVENTS
    )
    differs &= np.outer(tau_free, [True, False])
    return np.asarray(
        np.minimum(rates * np.where(differs, ratio(tagged, predicted), 1)[..., None], 1)
    )


def _checked(stage: Run[Settings], tagging: Tagging) -> Tagging:
    """Compare the weighted candidates with a direct count, and measure what a trigger does."""
    datasets, sums = len(stage.datasets), Counter[str]()
    for shard in read_candidates(stage):
        used = shard.where(shard.nominal & ~shard.of_process(*stage.settings.processes.ignored))
        place = (used.column("dataset"), datasets), (used.real, 2)
        columns = (used.table["tagged"], np.ones(len(used)), tagging.chance(used))
        shard_sums: dict[str, Any] = {
            "closure": np.array([tally(column, *place) for column in columns]),
            "trigger": trigger_counts(used, datasets),
            "scale_factors": scale_factor_sums(shard.events),
        }
        sums.update(shard_sums)
    totals: dict[str, Any] = dict(sums)
    counted = tagging.counted | contradicts(*totals["closure"], slack=_TOLERANCE)
    if not (stage.settings.events.triggers and depends_on_tags(totals["trigger"])):
        return replace(tagging, counted=counted)
    process = np.array([dataset.process for dataset in stage.datasets])
    efficiency, errors = fake_efficiency(totals["trigger"], process)
    return replace(
        tagging,
        counted=counted | [False, True],
        trigger=efficiency,
        trigger_errors=errors,
        scale_factors=mean_scale_factors(totals["scale_factors"]),
    )
