"""Keeps a declared search from replacing the results of another in the same folder."""

import os
from pathlib import Path

from ....processors.errors import InputError
from ...progress import console
from ...run_folder import PROVENANCE, RESULTS, SETTINGS
from ...search import DEMO_PRESET
from ...settings import read_toml
from ...validation import read_json
from ..declaration import EXAMPLE, Declaration
from .example import EXAMPLE_MARK

_FILE = "file"
"""The key of provenance.json for the search's file, as seen from the run folder."""


def origin_of(declaration: Declaration, file: Path | None, out: Path) -> dict[str, str | None]:
    """Return what provenance.json says of the search, or raise if the folder is another's.

    A search is the same if it has the same file. Failing that, it must have the same title and
    one of the same variables, as an edited copy or a program's next attempt does.
    """
    path = os.path.relpath(file.resolve(), out.resolve()) if file else None
    if all((out / name).exists() for name in (PROVENANCE, SETTINGS)):
        earlier = read_json(out / PROVENANCE)
        earlier_path = earlier.get(_FILE)
        path = earlier_path if path == SETTINGS else path
        is_kept = (out / RESULTS).exists() and earlier["preset"] != DEMO_PRESET
        if is_kept and (path is None or path != earlier_path):
            _refuse_another_search(declaration, out)
            if earlier_path and path != earlier_path:
                shown = (out / earlier_path).resolve()
                console.print(f"This run will replace the results of {shown} in {out}.")
    return {"preset": DEMO_PRESET if declaration.datasets == EXAMPLE else None, _FILE: path}


def _refuse_another_search(declaration: Declaration, out: Path) -> None:
    earlier = read_toml(out / SETTINGS)
    title = earlier.get("title", Declaration.model_fields["title"].default)
    if title.removesuffix(EXAMPLE_MARK) != declaration.title.removesuffix(EXAMPLE_MARK):
        difference = f"the title {title!r}"
    elif declaration.variables.keys().isdisjoint(earlier["variables"]):
        difference = f"the variables {', '.join(earlier['variables'])}"
    else:
        return
    raise InputError(
        f"{out} holds the results of another search, with {difference}. Choose another --out, or "
        "remove that folder."
    )
