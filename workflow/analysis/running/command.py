"""``rarefind run``: from the file of a declared search to its run folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....processors.errors import InputError
from ...progress import console
from ...run_folder import PROVENANCE, SETTINGS
from ...runner import (
    OPTIONS,
    Plan,
    Request,
    carry_out,
    check_folder,
    options_in_force,
    settings_file,
)
from ...search import stages_until
from ...settings import RunSettings, override
from ..declaration import EXAMPLE, Declaration
from ..learning import with_signal_points
from ..stages import STAGES
from ..stages.views import Views
from .earlier import origin_of
from .events import checked_datasets
from .example import EXAMPLE_MARK
from .reading import Declared, Sources, file_of, read_declaration
from .writing import declaration_toml

COMMAND = "run"
"""Stands for every declared search, where the name of an installed one would."""


def default_folder(search: Declared) -> Path:
    """Return the run folder of a search for which the user names none."""
    file = file_of(search)
    if file and file.name == SETTINGS and file.with_name(PROVENANCE).exists():
        return file.parent
    return Path("results", file.stem if file else "search")


def run_declared(
    request: Request, search: Declared, listing: Mapping[str, Any] | None = None
) -> None:
    """Check a declared search and its datasets, and carry out the request.

    A ``listing`` is the content of a dataset JSON, in place of the file that the request names.
    """
    _refuse_options_of_installed_searches(request)
    stages_until(STAGES, request.until)
    file = file_of(search)
    stated = read_declaration(search, request.config)
    with Sources(file, request.config).placing_errors():
        declaration = _with_options(stated, request, file, has_listing=listing is not None)
        is_example = declaration.datasets == EXAMPLE
        check_folder(request, declaration, is_demo=is_example)
        origin = origin_of(declaration, file, request.out)
        datasets = checked_datasets(declaration, request, listing)
        declaration = with_signal_points(declaration, datasets)
        text = declaration_toml(declaration)
        is_as_stated = text == declaration_toml(stated)
        written = settings_file(request, text, [file, request.config], is_as_stated=is_as_stated)
        carry_out(request, Plan(Views.of(declaration), datasets, STAGES, written, origin))
    if is_example:
        console.print("These results are for rarefind's example data. Give yours as --datasets.")


def _refuse_options_of_installed_searches(request: Request) -> None:
    if request.preset:
        raise InputError(
            "--preset is for the installed searches. A declared search has all its settings in its "
            "file; for a quick trial, take --max-chunks."
        )
    if "studies" in request.overrides:
        raise InputError(
            "--study is for the installed searches. To try a declared search with other settings, "
            "put them into a file for --config, and choose another --out."
        )


def _with_options(
    stated: Declaration, request: Request, file: Path | None, *, has_listing: bool
) -> Declaration:
    """Return the declaration of this very run, whose title says if it is on the example data."""
    options = options_in_force(request, stated, file or "The declaration")
    checked = override(RunSettings(), options, OPTIONS)
    update = {key: getattr(checked, key) for key in options}
    if request.datasets or has_listing:
        update["datasets"] = request.datasets and str(request.datasets.absolute())
    mark = EXAMPLE_MARK if update.get("datasets", stated.datasets) == EXAMPLE else ""
    if (title := stated.title.removesuffix(EXAMPLE_MARK) + mark) != stated.title:
        update["title"] = title
    return stated.model_copy(update=update)
