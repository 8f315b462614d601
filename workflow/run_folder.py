"""Output folders and files: one run at a time, and nothing replaced that rarefind did not write."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from ..processors.errors import InputError
from ..processors.tasks import remove_leftovers, write_atomically

SETTINGS = "settings.toml"
PROVENANCE = "provenance.json"
REPORT = "index.html"
RESULTS = "results.json"
SUMMARY = "summary.txt"
DATASETS = "datasets.json"
_LAST = (SUMMARY, RESULTS, REPORT, PROVENANCE)
"""These appear last and go first, so that a folder which has them is whole."""
_STATE = ".rarefind"


@dataclass(frozen=True)
class _Outputs:
    """The files that rarefind wrote in a folder. ``state`` holds their digests and their lock."""

    folder: Path
    state: Path

    @contextmanager
    def locked(self, shown: Path) -> Iterator[None]:
        try:
            self.state.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.state / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"{shown}: another run is writing here.") from None
        except OSError as error:
            raise InputError(f"{shown}: cannot write here ({error.strerror}).") from None
        with lock:
            yield

    @property
    def record(self) -> Path:
        return self.state / "written.json"

    def written(self) -> dict[str, list[str]]:
        digests = json.loads(self.record.read_bytes()) if self.record.exists() else {}
        return {
            name: known
            for name, known in digests.items()
            if not Path(name).is_absolute() and ".." not in Path(name).parts
        }

    def refuse_foreign(self, names: Iterable[str]) -> None:
        written = self.written()
        for name in sorted(names):
            path = self.folder / name
            if os.path.lexists(path) and _digest(path) not in written.get(name, ()):
                what = "has changed since it was" if name in written else "was not"
                raise InputError(
                    f"{path} {what} written by rarefind. Move it, or choose another --out."
                )

    @contextmanager
    def incoming(self, *, keep_others: bool) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the earlier ones if the block succeeds."""
        waiting = self.state / "incoming"
        shutil.rmtree(waiting, ignore_errors=True)
        waiting.mkdir(parents=True)
        remove_leftovers(self.state)
        try:
            yield waiting
            self._move_in(waiting, keep_others=keep_others)
        finally:
            shutil.rmtree(waiting)

    def _move_in(self, waiting: Path, *, keep_others: bool) -> None:
        """Remove the old files before the new ones come, so that a kill leaves no mix of both."""
        new = {name: _digest(waiting / name) for name in sorted(files_below(waiting), key=_turn)}
        self.refuse_foreign(new)
        earlier = self.written()
        kept = {name for name in earlier if keep_others or name == DATASETS} - set(new)
        either = {name: [*earlier.get(name, ()), digest] for name, digest in new.items()}
        write_atomically(self.record, json.dumps(earlier | either))
        for name in new:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        renamed_over = list(new)[:1]
        for name in sorted(set(earlier) - kept - set(renamed_over), key=_turn, reverse=True):
            if _digest(self.folder / name) in earlier[name]:
                (self.folder / name).unlink()
        for name in new:
            (waiting / name).replace(self.folder / name)
        now = {name: earlier[name] for name in kept} | {name: [new[name]] for name in new}
        write_atomically(self.record, json.dumps(now))


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Create the folder and hold its lock."""
    with _Outputs(folder, folder / _STATE).locked(folder):
        yield


def refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    """Raise if one of these files exists but is not as rarefind wrote it."""
    _Outputs(folder, folder / _STATE).refuse_foreign(names)


def publish(folder: Path, files: Mapping[str, Path | str], *, keep_others: bool = False) -> None:
    """Write copies or texts under these names, and remove the results of earlier runs."""
    with _Outputs(folder, folder / _STATE).incoming(keep_others=keep_others) as waiting:
        for name, source in files.items():
            content = source.read_bytes() if isinstance(source, Path) else source
            write_atomically(waiting / name, content)


@contextmanager
def single_output(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes a command's one output file if the block succeeds."""
    outputs = _Outputs(path.parent, path.with_name(f".{path.name}{_STATE}"))
    outputs.refuse_foreign([path.name])
    with outputs.locked(path):
        try:
            with outputs.incoming(keep_others=False) as waiting:
                yield waiting / path.name
        finally:
            if not outputs.record.exists():
                shutil.rmtree(outputs.state)


def files_below(folder: Path) -> dict[str, Path | str]:
    """Return the files of a folder by their relative names."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in files}


def _turn(name: str) -> tuple[int, str]:
    return _LAST.index(name) if name in _LAST else -1, name


def _digest(path: Path) -> str:
    """Return the hash of a plain file, and nothing for a link, a folder or no file."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
