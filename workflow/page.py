"""A self-contained HTML page of paragraphs, tables and figures. All text is escaped."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2


@dataclass(frozen=True)
class Table:
    """Rows of text under a header. The first column names the row."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    is_code: bool = False
    """Whether its cells hold expressions, and not numbers."""


@dataclass(frozen=True)
class Picture:
    """A PNG file, which the page embeds."""

    caption: str
    path: Path
    wide: bool = False

    @property
    def source(self) -> str:
        """The file as a data URL."""
        return "data:image/png;base64," + base64.b64encode(self.path.read_bytes()).decode()


@dataclass(frozen=True)
class Section:
    """A heading with its paragraphs, tables and pictures, and perhaps a link to more."""

    title: str
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    pictures: Sequence[Picture] = ()
    link: str | None = None


@dataclass(frozen=True)
class Page:
    """A title, the headline statements and the sections."""

    title: str
    summary: Sequence[str]
    sections: Sequence[Section]


def render(page: Page) -> str:
    """Return the page's HTML."""
    template = Path(__file__).with_suffix(".html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(template).render(page=page)
