"""Skims: the columns of :mod:`.records` as a flat ROOT tree, with a header."""

import io
from collections.abc import Collection, Container, Iterable, Mapping
from typing import Any

import awkward as ak
import uproot
from pydantic import BaseModel, ValidationError

from .delphes import WEIGHTS
from .detector import PARTICLE_FLOW, Detector
from .errors import InputError
from .identity import Purpose, draw_group
from .jagged import Vector
from .layout import STOCK, Layout, NanoAODChoices
from .records import JET_MARKS, PARTS, RAW, Columns, zip_collections

FORMAT = "skim"
TREE = "Skim"
SECTION = ""
REMEDY = "Skim the source again. If that does not help, run on the source to learn what it lacks."
FORMAT_VERSION = 1
_HEADER_KEY = "rarefind"
_COMPRESSION = uproot.ZLIB(4)
"""ZSTD is 5% smaller, but has no checksum here, so damaged bytes would be read as numbers."""


class SkimHeader(BaseModel):
    """Where a skim comes from, and its normalisation from before any cut."""

    format_version: int = FORMAT_VERSION
    origin: dict[str, Any]
    events: int
    sum_weights: float
    entries: int
    xsec: float | None = None
    xsec_error: float | None = None
    generated: int | None = None
    """Its share of the events that NanoAOD's ``Runs`` tree counts."""
    generated_weights: float | None = None
    """The same of their sum of weights."""
    is_preselected: bool = False
    """Whether its source showed that another tool had removed events."""
    choices: dict[str, dict[str, Any]] = {}
    """The section of ``[files]`` that its source was read by."""

    @property
    def collider(self) -> dict[str, Any]:
        """The beams and the detector, if `rarefind simulate` wrote the skim."""
        return dict(self.origin.get("batch", {}).get("collider", {}))

    @property
    def jet_radius(self) -> float | None:
        """That of the simulation or of NanoAOD's jets; other sources do not record it."""
        if jets := self.choices.get("nanoaod", {}).get("jets"):
            return NanoAODChoices(jets=jets).jet_radius
        return self.collider.get("jet_radius")

    @property
    def jet_algorithm(self) -> str | None:
        """That of the simulation."""
        return self.collider.get("jet_algorithm")

    @property
    def detector(self) -> Detector:
        """That of its source."""
        name = self.origin.get("format", "")
        if card := self.collider.get("card"):
            return Detector(name, card, PARTICLE_FLOW)
        return Detector(name, jets=self.origin.get("jets", ""))

    def recipe(self, part: str) -> dict[str, Any]:
        """Return the ``sample`` or ``collider`` that `rarefind simulate` made it with, if any."""
        return dict(self.origin.get("batch", {}).get(part, {}))

    def check_choices(self, layout: Layout) -> None:
        """Raise if the layout would have picked other objects from the source."""
        wanted = layout.model_dump(mode="json")
        for section, choices in self.choices.items():
            for key, value in choices.items():
                own = wanted.get(section, {}).get(key)
                if layout.is_data and key == "columns":  # The weight of collisions is not read.
                    own = own | {"weight": value["weight"]} if "weight" in value else own
                if own != value:
                    raise InputError(
                        f"The skim was made with files.{section}.{key} = {value!r}, but the "
                        f"settings have {own!r}. Give the same --config as to `rarefind skim`, or "
                        "skim again."
                    )


def branches_for(part: str, present: Container[str], _layout: Layout) -> list[str]:
    """Return the branches that this part reads."""
    if part == "alljets" and PARTS[part][0] not in present:  # They are the tau candidates.
        return []
    marks = [name for name in JET_MARKS if part == "jets" and name in present]
    return [*PARTS[part], *marks]


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], layout: Layout = STOCK
) -> Columns:
    """Return the columns of these parts."""
    return {name: branches[name] for part in parts for name in branches_for(part, branches, layout)}


def raw_source(name: str, present: Container[str]) -> str:
    """Return where a skim keeps a branch of its source."""
    kept = f"{RAW}_{name}"
    return "variations_weight" if name == WEIGHTS and kept not in present else kept


def raw_branches(present: Iterable[str]) -> list[str]:
    """Return the branches of its source that a skim keeps."""
    return [name.removeprefix(f"{RAW}_") for name in present if name.startswith(f"{RAW}_")]


def parse_header(file: uproot.ReadOnlyDirectory) -> SkimHeader:
    """Return the header of an open skim, without the time that its tree takes to open."""
    if _HEADER_KEY not in file:
        raise InputError("The skim has lost its header, so it cannot be normalised.")
    try:
        header = SkimHeader.model_validate_json(str(file[_HEADER_KEY]))
    except ValidationError:
        raise InputError("The skim's header is damaged, so it cannot be normalised.") from None
    if header.format_version > FORMAT_VERSION:
        raise InputError(f"The skim has format {header.format_version}. Upgrade rarefind.")
    return header


def read_header(file: uproot.ReadOnlyDirectory) -> SkimHeader:
    """Return the header of an open skim, checked against its tree."""
    header = parse_header(file)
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
    collections = zip_collections(columns)
    if collections.pop(RAW, None) is not None:  # Each has lists of its own length.
        collections |= {name: columns[name] for name in columns if name.startswith(f"{RAW}_")}
    collections = {name: ak.to_packed(each) for name, each in collections.items()}
    entries = len(columns["weight"])
    buffer = io.BytesIO()
    file = uproot.recreate(buffer, compression=_COMPRESSION)
    tree = file.mktree(TREE, {name: each.type.content for name, each in collections.items()})
    if entries:
        tree.extend(collections)
    file[_HEADER_KEY] = header.model_copy(update={"entries": entries}).model_dump_json()
    return buffer.getvalue()
