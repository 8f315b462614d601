"""Refuses to add a sample to a dataset JSON whose other samples it would not fit."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..processors.errors import InputError
from ..processors.files import read_skim_header
from .campaign import Campaign
from .recipes import Collider

_BOUNDS = ("PhaseSpace:mHatMax", "PhaseSpace:pTHatMax")
"""Only slices have these settings."""


class _Listed(NamedTuple):
    name: str
    labels: Mapping[str, Any]
    recipe: Mapping[str, Any]
    """That of its first batch."""

    @property
    def lhe_digest(self) -> str | None:
        source = self.recipe.get("source")
        return source["digest"] if source else None

    @property
    def is_slice(self) -> bool:
        return any(line.startswith(_BOUNDS) for line in self.recipe["sample"]["hard_process"])


def check_neighbours(campaign: Campaign, listed: Mapping[str, Any]) -> None:
    """Raise for samples of two energies, and for LHE events that would count twice."""
    if not isinstance(campaign.collider, Collider):
        return
    staying = list(_staying(campaign, listed))
    for sample in campaign.samples if staying else ():
        new = _Listed(sample.name, sample.labels, next(campaign.batches_of(sample)).describe())
        for old in staying:
            if clash := _clash(old, new):
                raise InputError(
                    f"{campaign.folder} has the sample {old.name}, which cannot stand beside "
                    f"{new.name}: {clash} Use another --out."
                )


def _staying(campaign: Campaign, listed: Mapping[str, Any]) -> Iterator[_Listed]:
    """Yield the simulated samples that the campaign does not replace."""
    replaced = {sample.name for sample in campaign.samples}
    for name, entry in listed.items():
        skims = sorted((campaign.folder / "skims" / name).glob("*.root"))
        files = entry.get("files", ()) if isinstance(entry, dict) else ()
        paths = [path for path in skims if path.relative_to(campaign.folder).as_posix() in files]
        if paths and name not in replaced:
            recipe = read_skim_header(str(paths[0])).origin["batch"]
            yield _Listed(name, entry.get("metadata", {}), recipe)


def _clash(old: _Listed, new: _Listed) -> str:
    energies = [sample.recipe["collider"].get("energy") for sample in (old, new)]
    if energies[0] != energies[1]:
        return f"their collisions are at {energies[0]} and {energies[1]} GeV."
    if any(old.labels.get(key) != new.labels.get(key) for key in ("process", "mass", "variation")):
        return ""
    if old.lhe_digest and old.lhe_digest == new.lhe_digest:
        return "they are one process and have the events of the same LHE file."
    if bool(old.lhe_digest) != bool(new.lhe_digest) and (old.is_slice or new.is_slice):
        return (
            "one is a slice of Pythia's process and the other an LHE file, which need not keep "
            "out of that slice, so the process could count twice."
        )
    return ""
