"""The ``metadata`` of a dataset, under the names that other tools give them too."""

import difflib
import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ..processors.errors import InputError

NOMINAL = "nominal"
_MISSPELT = 0.72
"""An unknown metadata key at least this similar to a known one is taken for a slip."""
_NOTHING = ("", "none", "null")
"""A missing number, where all metadata are written as strings."""
_SPELLINGS = {
    "filter_efficiency": r"(gen)?filt(er)?eff(iciency)?",
    "kfactor": r"kfac(t|tor)?",
    "branching_fraction": r"br|bf|bratio|branching(fraction|ratio)",
    "isMC": r"ismc",
    "isData": r"is(real)?data",
    "isSkim": r"isskim(med)?|skimmed|(is)?preselected",
    "xsec_unit": r"(xsec|xs|crosssection)units?",
}
"""Patterns for keys in lower case, without all but their letters and digits."""
_OTHER_FACTOR = re.compile(
    r"filt.*eff|eff.*filt|^filt(er)?$|match.*eff|kfac|branching|^scalefactor$"
)
_FACTOR_WORDS = {"br", "bf", "eff", "efficiency", "k", "kf"}
_OTHER_SUM = re.compile(r"sum(of)?(gen|mc|event)*w(eights?|gts?)?(gen|total)?$")
_OTHER_UNITS = {"ab", "fb", "nb", "ub", "µb", "mb"}
_YEAR = re.compile(r"\d\d")
_NEAR_TO_OTHERS = {"isData", "slice", "xsec_unit", "era", "year", "parameters"}
"""These keys are short, or near to keys that mean something else."""
_ERROR = re.compile(r"err|unc|up$|down$")


class Metadata(BaseModel):
    """What rarefind reads of a dataset's metadata. docs/own-files.md defines each key."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, str_strip_whitespace=True)

    process: str | None = None
    xsec: float | None = Field(default=None, gt=0)
    xsec_error: float | None = None
    xsec_unit: str = "pb"
    kfactor: float | None = Field(default=None, gt=0)
    branching_fraction: float | None = Field(default=None, gt=0, le=1)
    filter_efficiency: float | None = Field(default=None, gt=0, le=1)
    isMC: bool | None = None  # noqa: N815
    isData: bool | None = None  # noqa: N815
    isSkim: bool | None = None  # noqa: N815
    dropped_empty_files: bool = False
    holdout: bool = False
    sum_genweights: float | None = Field(default=None, gt=0)
    mass: float | None = Field(default=None, gt=0)
    parameters: dict[str, float] | None = Field(default=None, min_length=1, max_length=2)
    era: str | None = None
    year: str | None = None
    slice: str | None = None
    study: str | None = None
    variation: str = NOMINAL

    @model_validator(mode="before")
    @classmethod
    def _take_other_spellings(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        given: dict[str, str] = {}
        for key in content:
            if given.setdefault(name := usual_spelling(key), key) != key:
                raise ValueError(f"{given[name]!r} and {key!r} mean the same. Remove one.")
        return {name: content[key] for name, key in given.items()}

    @field_validator(
        *("xsec", "xsec_error", "kfactor", "branching_fraction", "filter_efficiency"),
        *("sum_genweights", "mass"),
        mode="before",
    )
    @classmethod
    def _number_or_nothing(cls, value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("This must be a number, not true or false.")
        return None if isinstance(value, str) and value.strip().lower() in _NOTHING else value

    @field_validator("xsec_unit")
    @classmethod
    def _in_picobarns(cls, unit: str) -> str:
        if unit.lower() != "pb":
            raise ValueError(f"'xsec' must be in pb, and not in {unit}. Convert it.")
        return unit

    @field_validator("slice", mode="before")
    @classmethod
    def _as_label(cls, value: object) -> str | None:
        return None if value is None else str(value)

    @field_validator("era", "year", mode="before")
    @classmethod
    def _as_era(cls, value: object) -> object:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return f"{value:.15g}"
        return None if isinstance(value, str) and value.strip().lower() in _NOTHING else value

    @field_validator("parameters")
    @classmethod
    def _name_parameters(cls, values: dict[str, float] | None) -> dict[str, float] | None:
        return values and {checked_name(name): value for name, value in sorted(values.items())}

    @field_validator("process", "study", "variation", "era", "year")
    @classmethod
    def _name(cls, value: str | None) -> str | None:
        return value if value is None else checked_name(value)

    @field_validator("variation")
    @classmethod
    def _nominal_in_any_case(cls, value: str) -> str:
        return NOMINAL if value.lower() == NOMINAL else value

    @model_validator(mode="after")
    def _take_is_data(self) -> Self:
        if self.isData is not None:
            if self.isMC == self.isData:
                raise ValueError("'isMC' and 'isData' contradict each other. Remove the wrong one.")
            self.isMC = not self.isData
        return self

    @model_validator(mode="after")
    def _take_the_year(self) -> Self:
        """PocketCoffea's ``era`` is a letter for a part of its ``year``, which only data have."""
        if self.year and not _YEAR.search(self.era or ""):
            self.era = self.year
        return self

    @model_validator(mode="after")
    def _name_one_point(self) -> Self:
        if self.mass and self.parameters:
            raise ValueError("Give either 'mass' or 'parameters', with the mass among them.")
        return self

    @model_validator(mode="after")
    def _refuse_slips(self) -> Self:
        """Other tools keep their own keys here, so refuse only what would change a result."""
        unset = set(type(self).model_fields) - self.model_fields_set - _NEAR_TO_OTHERS
        by_lower_case = {name.lower(): name for name in unset}
        for key, value in (self.model_extra or {}).items():
            bare = _bare(key)
            if "unit" in bare and str(value).strip().lower() in _OTHER_UNITS:
                raise ValueError(f"'xsec' must be in pb, and not in {value}. Convert it.")
            if _OTHER_FACTOR.search(bare) or _FACTOR_WORDS.intersection(_words(key)):
                if _is_factor(value) and not _ERROR.search(bare):
                    raise ValueError(
                        f"It is not clear whether 'xsec' includes {key!r}. If it does, remove the "
                        "key; if not, name it filter_efficiency, kfactor or branching_fraction."
                    )
            elif _OTHER_SUM.search(bare) and "sum_genweights" in unset:
                raise ValueError(
                    f"Unknown key {key!r}. Did you mean 'sum_genweights'? Rename or remove it."
                )
            elif near := difflib.get_close_matches(
                key.strip().lower(), sorted(by_lower_case), 1, _MISSPELT
            ):
                raise ValueError(f"Unknown key {key!r}. Did you mean {by_lower_case[near[0]]!r}?")
        return self


def usual_spelling(key: str) -> str:
    """Return the name under which :class:`Metadata` knows a key, or else the key."""
    return next(
        (name for name, known in _SPELLINGS.items() if re.fullmatch(known, _bare(key))), key
    )


def checked_name(name: str) -> str:
    """Return the name of a dataset, process, study or variation, or raise if it cannot be shown."""
    if not name.strip() or not name.isprintable():
        raise InputError(f"The name {name!r} must be one line of printable text.")
    return name


def _bare(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()


def _words(key: str) -> list[str]:
    """Split a key at its signs and capitals.

    >>> _words("genEff"), _words("kNNLO"), _words("BR_tautau")
    (['gen', 'eff'], ['k', 'nnlo'], ['br', 'tautau'])
    """
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", key)]


def _is_factor(value: object) -> bool:
    """Return whether this is a number that would change a cross-section."""
    try:
        return float(str(value)) != 1
    except ValueError:
        return False
