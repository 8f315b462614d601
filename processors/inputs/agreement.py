"""Keeps the objects of a search the same in all of its files."""

from collections.abc import Collection, Sequence

from ..errors import InputError
from ..expressions.catalogue import Field
from ..files import EventFile
from .formats.substructure import CONSTITUENTS, SUBSTRUCTURE
from .opening import assumed_radius


def check_objects_agree(files: Sequence[EventFile], reads: Collection[Field]) -> None:
    """Raise if these columns would mean different things in different files.

    Parameters
    ----------
    files
        All files of a run, as :func:`.open_input` gives them.
    reads
        The columns that the search reads of any of them.

    """
    if not files or files[0].layout.mix_detectors:
        return
    used = {"jets" if column.collection == CONSTITUENTS else column.collection for column in reads}
    for name in sorted(used):
        by_omission = {file.unidentified.get(name, ()): file for file in files}
        if len(by_omission) > 1:
            fewest, *_, most = sorted(by_omission, key=len)
            steps = " and ".join(step for step in most if step not in fewest)
            raise InputError(
                f"{by_omission[most].path} lacks the branches for {steps} of its {name}, but "
                f"{by_omission[fewest].path} has them, so their {name} would differ. Slim all "
                "files alike, or select the objects yourself from events.NAME."
            )
    if any(Field("jets", name) in reads for name in SUBSTRUCTURE):
        _check_radii(files)


def _check_radii(files: Sequence[EventFile]) -> None:
    by_radius = {assumed_radius(file): file for file in files}
    if len(by_radius) > 1:
        (first, first_file), (second, second_file), *_ = by_radius.items()
        raise InputError(
            f"The jets of {first_file.path} have R = {first:g}, but those of {second_file.path} "
            f"have R = {second:g}, so their substructure would differ. Take files of one kind, and "
            "set jet_radius under [files] if they do not record it."
        )
