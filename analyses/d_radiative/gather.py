"""Stage 3: weight the double tags, and write their table and the classifiers' inputs."""

from functools import partial
from typing import Any

import numpy as np

from ...processors.bes3.decays import TAG_MODES, Decay
from ...processors.errors import InputError
from ...processors.jagged import Vector, counts, flat
from ...workflow.datasets import Dataset
from ...workflow.events import COLLISIONS, SIMULATION, Catalogue, Events, Part, read_shards
from ...workflow.stages import Run
from .candidates import UNIT, Candidates, Source
from .inputs import cut_variables, event_inputs, tag_inputs
from .settings import Settings
from .unseen import Origins

_UNUSED = -1


def run(stage: Run[Settings]) -> None:
    """Write a file of inputs for each view, shard and part; the table has the files' order."""
    tags = stage.load("tags")
    tables: list[Candidates] = []
    datasets: list[Vector] = []
    for kind in (SIMULATION, COLLISIONS):
        for shard in read_shards(stage, partial(_shares, stage.settings), kind):
            events = Events(shard.rows[counts(shard.rows["candidate"]) > 0], shard.catalogue)
            table = _table(events, stage.settings, tags)
            for part in Part:
                if (chosen := (table.source != _UNUSED) & (table.part == part)).any():
                    rows, own = events.rows[chosen], table[chosen]
                    views = {
                        "event": event_inputs(rows, stage.settings.inputs),
                        "tag": tag_inputs(rows),
                    }
                    for view, inputs in views.items():
                        path = stage.folder / f"{view}-{len(tables)}.safetensors"
                        inputs.labelled(own.source, own.weight).save(path)
                    tables.append(own)
                    datasets.append(events.dataset[chosen])
    if not tables:
        raise InputError("No event has a double tag. Check the settings under [reconstruction].")
    Candidates.joined(tables).save(stage.folder)
    _origins(stage, np.concatenate(datasets), tags["luminosity"]).save(stage.folder)
    stage.save([{"part": int(each.part[0]), "size": len(each)} for each in tables])


def _shares(settings: Settings, dataset: Dataset) -> tuple[float, float, float]:
    split, processes = settings.split, settings.processes
    if dataset.process in (processes.alternative, processes.shifted):
        return 0, 0, 1
    return 1 - split.validation - split.test, split.validation, split.test


def _origins(stage: Run[Settings], dataset: Vector, luminosity: float) -> Origins:
    catalogue = Catalogue.of(stage, partial(_shares, stage.settings), stage.datasets)
    xsec = catalogue.mean_weight * catalogue.xsec_per_weight / catalogue.shares[:, Part.TEST]
    is_background = np.isin(catalogue.process, stage.settings.processes.backgrounds)
    return Origins(dataset, luminosity * xsec, is_background)


def _table(events: Events, settings: Settings, tags: Any) -> Candidates:
    candidate = events.rows["candidate"]
    if "truth" in events.rows.fields:
        plus, minus = (events.column("truth", charge) for charge in ("plus", "minus"))
        is_minus = flat(candidate["charge"]) < 0
        tag, decay = np.where(is_minus, minus, plus), np.where(is_minus, plus, minus)
        source, weight = _simulated(events, tag, decay, settings, tags)
    else:
        weight = events.column("weight")
        source, decay = (np.full(len(weight), each, np.int8) for each in (Source.DATA, Decay.NO_D))
    return Candidates(
        source=source,
        decay=decay,
        part=events.part,
        in_pool=events.group % 2 == 1,
        weight=weight,
        cut_variables=cut_variables(events.rows),
        **{name: flat(candidate[name]) for name in ("mode", "umiss", "umiss_pi0")},
    )


def _simulated(
    events: Events, tag: Vector, decay: Vector, settings: Settings, tags: Any
) -> tuple[Vector, Vector]:
    """Return the source and the weight of each event, given the true decays of its two sides."""
    processes, is_pi0 = settings.processes, decay == Decay.PI0_E_NU
    # The forced samples stand for these, and the signal is no background.
    covered = (is_pi0 & (tag < len(TAG_MODES))) | (decay == Decay.GAMMA_E_NU)
    background = events.of_process(*processes.backgrounds) & ~covered
    source = np.where(background, np.where(is_pi0, Source.PI0_E_NU, Source.OTHER), _UNUSED)
    weight = events.xsec * tags["luminosity"]
    share = events.catalogue.shares[events.dataset, events.part]
    forced = (Source.SIGNAL, Source.PI0_E_NU, Source.ALTERNATIVE, Source.SHIFTED)
    for process, own in zip(processes.forced, forced, strict=True):
        if (chosen := events.of_process(process)).any():
            scale = _forced_scales(process, settings, tags)[np.minimum(tag, len(TAG_MODES))]
            source[chosen], weight[chosen] = own, (events.generated_weight * scale / share)[chosen]
    if set(processes.single_tags) & set(processes.backgrounds) & set(events.catalogue.process):
        # An inclusive sample has the false tags against pi0 e nu already.
        source[events.of_process(processes.pi0) & (tag >= len(TAG_MODES))] = _UNUSED
    return source.astype(np.int8), weight


def _forced_scales(process: str, settings: Settings, tags: Any) -> Vector:
    """Return the data's events for each generated one, by true tag mode and then for any other.

    A mode has ``N_ST / eps_ST`` mesons. A perturbed detector finds another share of them, so its
    sample is matched by the tags that it finds, as collision data are.
    """
    processes, sums = settings.processes, tags["forced"]
    mesons, generated = np.divide(tags["yields"], tags["efficiency"]), sums[process]["generated"]
    if process == processes.shifted:
        nominal = sums[processes.pi0]
        generated = np.divide(nominal["generated"], nominal["found"]) * sums[process]["found"]
    is_signal = process in (processes.signal, processes.alternative)
    branching = UNIT if is_signal else settings.normalisation.pi0_branching
    return np.asarray(branching * np.append(mesons / generated, mesons.sum() / np.sum(generated)))
