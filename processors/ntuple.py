"""Reads a flat tree whose branches the config maps onto the columns of :mod:`.records`."""

from collections.abc import Collection, Container, Mapping, Sequence

import awkward as ak
import numpy as np

from .errors import InputError
from .identity import hash_events, hash_numbers
from .jagged import Vector, as_lists, counts, flat, offsets, offsets_from
from .layout import STOCK, Layout, Ntuple
from .records import LHC_PARTS, PARTS, Columns, column_names

FORMAT = "ntuple"
SECTION = "ntuple"
REMEDY = "Mend [files.ntuple] in the config."
_NUMBERS = ("weight", "met", "metcov", "genmet")
"""The collections with one value an event."""
_SIZES = "jets_size"
_HASHED = ("jets_phi", "taus_phi", "photons_phi", "electrons_phi", "muons_phi", "met_phi")
_INTEGERS = ("btag", "tag", "size", "charge", "pdg")
_POWERS_OF_ENERGY = {"pt": 1, "mass": 1, "xx": 2, "xy": 2, "yy": 2}
_IN_OUR_UNITS = {"GeV": 1, "MeV": 1e-3, "mm": 1, "cm": 10}
_TRUTH_PARTS = ("truth", "genjets", "genmet", "variations")
_TRUE_MOMENTA = ("particles_pt", "genjets_pt", "genmet_pt")
_LARGEST_ANGLE = {"eta": 50.0, "phi": 2 * np.pi + 0.01, "constituents_phi": 2 * np.pi + 1.5}
"""A constituent's azimuth may be its jet's plus a difference."""
_MASS_PLACEHOLDER = -9


def branches_for(part: str, present: Container[str], layout: Layout) -> list[str] | None:
    """Return the branches that this part reads, or ``None`` if the format never has it."""
    if part not in LHC_PARTS or (layout.is_data and part in _TRUTH_PARTS):
        return None
    mapped = mapping(present, layout)
    if unmapped := [name for name in PARTS[part] if name not in {*mapped, "identity", _SIZES}]:
        raise InputError(
            f"[files.ntuple.columns] lacks {', '.join(unmapped)}, which is needed to read "
            f"{part!r}. Give each a branch, or a constant as in weight = 1."
        )
    sources = [mapped.get(name) for name in PARTS[part]]
    telling = _identifying(layout.ntuple) if part == "event" else []
    return [each for each in sources if isinstance(each, str)] + telling


def read(
    branches: Mapping[str, ak.Array], parts: Collection[str], layout: Layout = STOCK
) -> Columns:
    """Return the columns of these parts."""
    return read_named(branches, column_names(parts), layout)


def read_named(branches: Mapping[str, ak.Array], names: Sequence[str], layout: Layout) -> Columns:
    """Return these columns, which must include the pT of each one's collection."""
    ntuple, mapped = layout.ntuple, mapping(branches, layout)
    sources = {name: mapped[name] for name in names if name in mapped}
    own = {name: each for name, each in sources.items() if isinstance(each, str)}
    columns = {name: _shaped(name, branch, branches[branch]) for name, branch in own.items()}
    if _SIZES in names and _SIZES not in sources:
        columns[_SIZES] = _sizes(branches, own.get("constituents_pt", ""))
    if "identity" in names:
        columns["identity"] = identity(branches, ntuple)
    for name in sources.keys() - own.keys():
        columns[name] = _constant(name, float(sources[name]), columns)
    _check_lengths(columns)
    _check_measured(columns, sources)
    return {name: _converted(name, columns[name], ntuple) for name in names}


def mapping(present: Container[str], layout: Layout) -> dict[str, str | float]:
    """Give collision data a weight of 1; a file shows that it is such by having no truth either."""
    mapped = layout.ntuple.columns
    truth = [source for name in _TRUE_MOMENTA if isinstance(source := mapped.get(name), str)]
    weight = mapped.get("weight")
    lacks_both = (
        truth and isinstance(weight, str) and not any(name in present for name in (weight, *truth))
    )
    return mapped | {"weight": 1.0} if layout.is_data or lacks_both else mapped


def identifying(ntuple: Ntuple) -> list[str]:
    """Return the branches that tell events apart: their numbers, or else the mapped angles."""
    angles = [each for name in _HASHED if isinstance(each := ntuple.columns.get(name), str)]
    return list(ntuple.event_numbers) or angles


def _identifying(ntuple: Ntuple) -> list[str]:
    if not (names := identifying(ntuple)):
        raise InputError(f"Nothing tells the events apart. Set event_numbers. {REMEDY}")
    return names


def identity(branches: Mapping[str, ak.Array], ntuple: Ntuple) -> ak.Array:
    """Return the hash of each event's :func:`identifying` branches."""
    values = [branches[name] for name in _identifying(ntuple)]
    if not ntuple.event_numbers:
        return ak.Array(hash_events(np.zeros(len(values[0]), np.uint64), *values))
    if any(each.ndim > 1 for each in values):
        raise InputError(f"One of the event_numbers is a list. {REMEDY}")
    numbers = map(exact_numbers, ntuple.event_numbers, map(ak.to_numpy, values))
    return ak.Array(hash_numbers(*numbers))


def exact_numbers(name: str, numbers: Vector) -> Vector:
    """Return a branch of event numbers, or raise if it has lost digits as a float."""
    if numbers.dtype.kind == "f":
        is_exact = (np.spacing(np.abs(numbers)) <= 1) & (numbers == np.round(numbers))
        if not is_exact.all():
            raise InputError(
                f"{name} holds {numbers[~is_exact][0]:.10g} as a {numbers.dtype}, which is no "
                "exact whole number, so different events would be taken for one. Store it as "
                "an integer, or remove event_numbers from [files.ntuple] to tell events by "
                "their angles."
            )
    return numbers


def _shaped(name: str, branch: str, values: ak.Array) -> ak.Array:
    """Make a list of a single object, and one list an event of the lists of its jets."""
    collection = name.partition("_")[0]
    deepest = 1 if collection in _NUMBERS else 3 if collection == "constituents" else 2
    if values.ndim > deepest or values.fields:
        raise InputError(f"{branch} is nested too deeply for {name}. {REMEDY}")
    if collection in _NUMBERS or values.ndim == 2:
        return values
    return ak.singletons(values) if values.ndim == 1 else ak.flatten(values, axis=2)


def _sizes(branches: Mapping[str, ak.Array], momenta: str) -> ak.Array:
    if not momenta or branches[momenta].ndim != 3:
        raise InputError(f"constituents_pt needs a list for each jet, or else {_SIZES}. {REMEDY}")
    return ak.num(branches[momenta], axis=2)


def _shape_of(name: str) -> str:
    """Return the column that this one must be as long as."""
    collection = name.partition("_")[0]
    others = {"weight": "identity", "flavors": "jets_pt", "metcov": "met_pt"}
    return others.get(collection, f"{collection}_pt")


def _constant(name: str, value: float, columns: Columns) -> ak.Array:
    if _shape_of(name) not in columns:
        raise InputError(f"{name} needs a branch, and not a constant. {REMEDY}")
    return ak.full_like(columns[_shape_of(name)], value, dtype=np.float64)


def _check_lengths(columns: Columns) -> None:
    for name, column in columns.items():
        model = columns.get(_shape_of(name), column)
        if column.ndim > 1 and not np.array_equal(counts(column), counts(model)):
            raise InputError(f"{name} and {_shape_of(name)} differ in length. {REMEDY}")
    if _SIZES in columns:
        ends = offsets_from(flat(columns[_SIZES], np.int64))[offsets(columns[_SIZES])]
        if not np.array_equal(ends, offsets(columns["constituents_pt"])):
            raise InputError(f"{_SIZES} does not add up to an event's constituents. {REMEDY}")


def _check_measured(columns: Columns, sources: Mapping[str, str | float]) -> None:
    """Refuse angles in degrees and placeholders, in any object that has a momentum."""
    for name, source in sources.items():
        if (field := name.partition("_")[2]) not in {"eta", "phi", "mass"}:
            continue
        values = _values(columns[name])[_values(columns[_shape_of(name)]) > 0]
        if field == "mass":  # Rounding and pileup subtraction can leave a negative one.
            wrong = (values <= _MASS_PLACEHOLDER) & (values == np.round(values))
        else:
            wrong = np.abs(values) > _LARGEST_ANGLE.get(name, _LARGEST_ANGLE[field])
        if len(impossible := values[wrong & np.isfinite(values)]):
            unit = "Angles must be in radians, not degrees. " * (field == "phi")
            raise InputError(
                f"{source} gives {name} the value {impossible[0]:g}, which is no measurement. "
                f"{unit}An object that is absent needs an empty list or a pT of 0."
            )


def _values(column: ak.Array) -> Vector:
    return flat(column, np.float64) if column.ndim > 1 else ak.to_numpy(column).astype(float)


def _converted(name: str, column: ak.Array, ntuple: Ntuple) -> ak.Array:
    field = name.partition("_")[2]
    if name == "identity":
        return column
    values = _values(column)
    values = values * _IN_OUR_UNITS[ntuple.energy_unit] ** _POWERS_OF_ENERGY.get(field, 0)
    if field.startswith(("d0", "dz")):
        values *= _IN_OUR_UNITS[ntuple.length_unit]
    if field == "pt" and np.any(np.isfinite(values) & (values < 0)):
        raise InputError(f"{name} is negative. Lists must hold real objects, without padding.")
    if field == "phi":
        values = np.where(np.abs(values) > np.pi, (values + np.pi) % (2 * np.pi) - np.pi, values)
    if field in _INTEGERS and np.any(values % 1):  # A NaN too.
        raise InputError(f"{name} must hold whole numbers, such as a tag's 0 or 1. {REMEDY}")
    if field.endswith("tag") and not np.isin(values, (0, 1)).all():
        raise InputError(f"{name} must hold a decision: 0 or 1. {REMEDY}")
    values = values.astype(np.int32 if field in _INTEGERS else np.float32 if field else np.float64)
    return as_lists(values, offsets(column)) if column.ndim > 1 else ak.Array(values)
