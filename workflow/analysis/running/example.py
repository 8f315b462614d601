"""``rarefind new``, and the embedded data on which its file runs."""

from pathlib import Path

from ....processors.errors import InputError

_FOLDER = Path(__file__).with_name("data")
EXAMPLE_DATASETS = _FOLDER / "datasets.json"
EXAMPLE_TEXT = _FOLDER / "dimuon.toml"
EXAMPLE_MARK = " (on example data)"
"""Ends the title of a run on them."""


def write_example(path: Path) -> None:
    """Write the example search to a file that does not exist yet."""
    if path.suffix.lower() != ".toml":
        raise InputError(f"{path}: a search is a TOML file. Give a name that ends in .toml.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(EXAMPLE_TEXT.read_bytes())
    except OSError as error:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already. Choose another name.") from None
        raise InputError(f"{path}: cannot be written ({error.strerror}).") from None
