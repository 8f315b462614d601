"""The sections of a config file that a command other than a search needs."""

from pathlib import Path

from ..processors.cuts import Section
from ..processors.layout import STOCK, Layout
from .search import DEMO_PRESET, installed_searches, load_search
from .settings import Schema, SearchSettings, override, read_toml


class _Files(Section):
    files: Layout


def read_sections(defaults: Schema, config: Path | None) -> Schema:
    """Return the defaults with the changes of a config file, which may be a whole search's."""
    own = set(type(defaults).model_fields)

    def without(schema: type[SearchSettings]) -> None:
        others = schema.model_fields.keys() - own
        for key in [key for key in content if key.strip().lower() in others]:
            del content[key]

    content = read_toml(config)
    without(SearchSettings)
    for name in installed_searches() if set(content) - own else ():
        without(type(load_search(name).preset(DEMO_PRESET).settings))
    return override(defaults, content, str(config), config.parent if config else None)


def read_layout(config: Path | None, defaults: Layout = STOCK) -> Layout:
    """Return the ``[files]`` of a config file."""
    return read_sections(_Files(files=defaults), config).files
