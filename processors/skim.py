"""Skims: the columns of :mod:`.records` as a flat ROOT tree, with a header."""

import io
from collections.abc import Collection, Mapping
from typing import Any

import awkward as ak
import uproot
from pydantic import BaseModel

from .errors import InputError
from .identity import Purpose, draw_group
from .jagged import Vector
from .records import PARTS, Columns, column_names, zip_collections

TREE = "Skim"
FORMAT_VERSION = 1
_HEADER_KEY = "rarefind"


class SkimHeader(BaseModel):
    """Where a skim comes from, and its normalisation from before any cut."""

    format_version: int = FORMAT_VERSION
    origin: dict[str, Any]
    events: int
    sum_weights: float
    entries: int
    xsec: float | None = None
    xsec_error: float | None = None


def required_branches(part: str) -> list[str]:
    """Return the branches without which this part cannot be read."""
    return list(PARTS[part])


def optional_branches(part: str) -> list[str]:  # noqa: ARG001
    """Return nothing: a skim holds a part whole or not at all."""
    return []


def read(branches: Mapping[str, ak.Array], parts: Collection[str]) -> Columns:
    """Return the columns of these parts."""
    return {name: branches[name] for name in column_names(parts)}


def read_header(file: uproot.ReadOnlyDirectory) -> SkimHeader:
    """Return the header of an open skim, checked against its tree."""
    if _HEADER_KEY not in file:
        raise InputError("The skim has lost its header, so it cannot be normalised.")
    header = SkimHeader.model_validate_json(str(file[_HEADER_KEY]))
    if header.format_version > FORMAT_VERSION:
        raise InputError(f"The skim has format {header.format_version}. Upgrade rarefind.")
    if header.entries != file[TREE].num_entries:
        raise InputError(
            f"The skim has {file[TREE].num_entries} entries, but its header counts "
            f"{header.entries}. Skims cannot be merged or cut by other tools: list the originals."
        )
    return header


def uncut_header(columns: Columns, origin: dict[str, Any]) -> SkimHeader:
    """Return the header for columns that hold every event of their source."""
    weight = ak.to_numpy(columns["weight"])
    return SkimHeader(
        origin=origin, events=len(weight), sum_weights=float(weight.sum()), entries=len(weight)
    )


def thin(columns: Columns, prescale: Vector) -> Columns:
    """Keep each event with the chance ``1 / prescale``, at that many times its weight."""
    drawn = draw_group(ak.to_numpy(columns["identity"]), 2**31, Purpose.THINNING) % prescale == 0
    return {name: column[drawn] for name, column in reweight(columns, prescale).items()}


def reweight(columns: Columns, factor: Vector | float) -> Columns:
    """Multiply each event's weight, and its variations, by a factor."""
    weights = {"weight", "variations_weight"} & set(columns)
    return columns | {name: columns[name] * factor for name in weights}


def to_bytes(columns: Columns, header: SkimHeader) -> bytes:
    """Return the skim file, so that a worker needs no access to the output folder."""
    collections = {name: ak.to_packed(each) for name, each in zip_collections(columns).items()}
    entries = len(columns["weight"])
    buffer = io.BytesIO()
    file = uproot.recreate(buffer, compression=uproot.ZSTD(9))
    tree = file.mktree(TREE, {name: each.type.content for name, each in collections.items()})
    if entries:
        tree.extend(collections)
    file[_HEADER_KEY] = header.model_copy(update={"entries": entries}).model_dump_json()
    return buffer.getvalue()
