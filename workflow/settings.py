"""Settings: the part common to all searches, reading them from TOML and printing them as TOML."""

import json
import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, model_validator

from ..models.specs import Device
from ..processors.cuts import Section
from ..processors.errors import InputError
from ..processors.event_settings import EventSettings, Variations
from ..processors.layout import Layout
from .simulation_settings import SimulationSettings
from .spelling import respell
from .validation import read_user_file, validate

Schema = TypeVar("Schema", bound=BaseModel)
_TOML_MEGABYTES = 1
_TOML_RULES = (
    "TOML has true and false in lower case, decimal points, text in straight quotes, and # before "
    "a comment or a title."
)
_TOML_HINTS = {
    "Cannot overwrite": "A key may stand only once in its section. Give the second another name.",
    "Cannot declare": "A section may stand only once. Join the two.",
    "Expected '='": f"A key with spaces or signs needs straight quotes. {_TOML_RULES}",
    "Invalid initial character for a key": "A table in braces must stand on one line, without a "
    "comma at its end. A key with spaces or signs needs straight quotes.",
    "Unescaped": "Put text with a backslash into single quotes, as in '$\\mu$'.",
}
"""By the start of tomllib's message."""
_USERS_OWN = "luminosity"
"""Its default is printed as a comment, or a copy of the text would pass for the user's choice."""


class Trial(Section):
    """A trial run, as --max-chunks asks for: it reads this much of each dataset."""

    chunks: int = Field(gt=0)
    chunk_size: int = Field(gt=0)


class RunSettings(Section):
    """The settings that every run has, of a declared search or of an installed one."""

    seed: int = Field(default=0, ge=0, lt=2**32)
    """Seeds the training."""
    device: Device = "auto"
    """Where networks run: auto, cpu or cuda."""
    unblind: bool = False
    """Whether --unblind was given. A config cannot set it."""
    studies: tuple[str, ...] = ()
    """Further stages to run, by name. The search's page in the manual lists them."""
    skip_bad_files: bool = False
    """Go on without simulated files that cannot be read, and list them in the report."""
    trial: Trial | None = None
    """What --max-chunks asked for. A config cannot set it."""
    files: Layout = Layout()

    @model_validator(mode="after")
    def _unblind_all_data(self) -> Self:
        if self.unblind and self.trial:
            raise ValueError("A trial run with --max-chunks cannot be unblinded.")
        return self


class SearchSettings(RunSettings):
    """The settings that every search has."""

    events: EventSettings = EventSettings()
    variations: Variations = Variations()
    simulation: SimulationSettings = SimulationSettings()


def read_toml(path: Path | None) -> dict[str, Any]:
    """Return the content of a config file, or nothing without one."""
    if path is None:
        return {}
    text = read_toml_text(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        hints = (hint for start, hint in _TOML_HINTS.items() if str(error).startswith(start))
        copied = " The file has no-break spaces; replace them by plain ones." * ("\xa0" in text)
        raise _not_toml(path, error, next(hints, _TOML_RULES) + copied) from None


def read_toml_text(path: Path) -> str:
    """Return the text of a config file."""
    try:
        return read_user_file(path, _TOML_MEGABYTES).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_toml(path, error, "Save the file as UTF-8.") from None


def _not_toml(path: Path, error: Exception, hint: str) -> InputError:
    return InputError(f"{path}: this is not valid TOML in UTF-8: {error}. {hint}")


def configured(defaults: Schema, config: Path | None) -> Schema:
    """Return the defaults with the changes of a config file."""
    return override(defaults, read_toml(config), str(config), config.parent if config else None)


def override(
    defaults: Schema, changes: Mapping[str, Any], where: str, folder: Path | None = None
) -> Schema:
    """Return the defaults with nested changes applied and checked."""
    changes = respell(type(defaults), dict(changes), where)
    return validate(type(defaults), _merge(defaults, changes), where, folder)


def to_toml(settings: BaseModel) -> str:
    """Return the settings as TOML, with each key's description as a comment."""
    return "\n".join(_lines(settings, "")) + "\n"


def _merge(base: BaseModel, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out what nobody has set, so that a search can tell a default from a choice."""
    merged = base.model_dump(exclude_unset=True)
    for key, value in changes.items():
        section = getattr(base, key, None)
        if isinstance(value, dict) and isinstance(section, BaseModel):
            merged[key] = _merge(section, value)
        else:
            merged[key] = value
    return merged


def _lines(settings: BaseModel, prefix: str) -> Iterator[str]:
    sections = {key: value for key, value in settings if isinstance(value, BaseModel)}
    for key, field in type(settings).model_fields.items():
        if key not in sections:
            yield from _comment(field.description)
            value = getattr(settings, key)
            if value is None:
                yield f"# {key} is not set."
            elif key == _USERS_OWN and key not in settings.model_fields_set:
                yield f"# {key} = {_value(value)}"
            else:
                yield f"{key} = {_value(value)}"
    for key, section in sections.items():
        yield ""
        yield from _comment(section.__doc__)
        yield f"[{prefix}{key}]"
        yield from _lines(section, f"{prefix}{key}.")


def _value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, BaseModel):
        pairs = (f"{key} = {_value(each)}" for key, each in value if each is not None)
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_value(key)} = {_value(each)}' for key, each in value.items())}}}"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def _comment(text: str | None) -> list[str]:
    words = " ".join((text or "").split())
    return textwrap.wrap(words, 100, initial_indent="# ", subsequent_indent="# ")
