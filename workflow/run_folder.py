"""Output folders and files: one run at a time, and a command replaces only what it wrote itself."""

import hashlib
import json
import os
import shutil
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
_DIGESTS, _COMMANDS = "written.json", "commands.json"
_LISTING = "simulate or skim"
"""Both commands add to one dataset JSON."""


@dataclass(frozen=True)
class _Outputs:
    """The files that one ``command`` writes in a folder, where others may have written too."""

    folder: Path
    command: str
    state: Path
    """The folder with the lock, and with the digest and the command of each file."""

    def earlier(self) -> set[str]:
        commands = self._commands().items()
        return {name for name, command in commands if command == self.command}

    def refuse_foreign(self, names: Iterable[str]) -> None:
        digests, commands = self._digests(), self._commands()
        for name in sorted(names):
            if not os.path.lexists(path := self.folder / name):
                continue
            if _digest(path) not in digests.get(name, ()):
                what = "has changed since it was" if name in digests else "was not"
                raise InputError(
                    f"{path} {what} written by rarefind. Move it, or choose another --out."
                )
            if commands[name] != self.command:
                raise InputError(
                    f"{path} is a result of `rarefind {commands[name]}`. Choose another --out, or "
                    "remove that result."
                )

    @contextmanager
    def incoming(self, *, keep_others: bool = False) -> Iterator[Path]:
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

    def _read(self, name: str) -> dict[str, Any]:
        path = self.state / name
        return json.loads(path.read_bytes()) if path.exists() else {}

    def _digests(self) -> dict[str, list[str]]:
        return {
            name: known
            for name, known in self._read(_DIGESTS).items()
            if not Path(name).is_absolute() and ".." not in Path(name).parts
        }

    def _commands(self) -> dict[str, str]:
        recorded, digests = self._read(_COMMANDS), self._digests()
        return {name: recorded.get(name) or self._unrecorded(name, digests) for name in digests}

    def _unrecorded(self, name: str, written: Container[str]) -> str:
        """Return the command of a file from release 0.1.0, which kept only its digest."""
        if self.state.name != _STATE:
            return self.command
        if name.endswith(".onnx"):
            return "export"
        if name in {DATASETS, "with-embedded.json"}:
            return _LISTING
        if PROVENANCE not in written:
            return "limit" if RESULTS in written else "demo"
        try:
            return str(json.loads((self.folder / PROVENANCE).read_bytes())["search"])
        except (OSError, ValueError, KeyError):
            return self.command

    def _move_in(self, waiting: Path, *, keep_others: bool) -> None:
        """Remove the old files before the new ones come, so that a kill leaves no mix of both."""
        new = {name: _digest(waiting / name) for name in sorted(files_below(waiting), key=_turn)}
        self.refuse_foreign(new)
        earlier, commands = self._digests(), self._commands() | dict.fromkeys(new, self.command)
        replaced = {*new, *(() if keep_others else self.earlier())} & set(earlier)
        either = {name: [*earlier.get(name, ()), digest] for name, digest in new.items()}
        write_atomically(self.state / _COMMANDS, json.dumps(commands))
        write_atomically(self.state / _DIGESTS, json.dumps(earlier | either))
        for name in new:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        renamed_over = list(new)[:1]
        for name in sorted(replaced - set(renamed_over), key=_turn, reverse=True):
            if _digest(self.folder / name) in earlier[name]:
                (self.folder / name).unlink()
        for name in new:
            (waiting / name).replace(self.folder / name)
        kept = {name: known for name, known in earlier.items() if name not in replaced}
        write_atomically(
            self.state / _DIGESTS, json.dumps(kept | {name: [new[name]] for name in new})
        )


def exclusive(folder: Path) -> AbstractContextManager[None]:
    """Create the folder and hold its lock."""
    return _locked(folder / _STATE, folder)


def earlier_results(folder: Path, command: str) -> set[str]:
    """Return the names of the files that this command has left in the folder."""
    names = _Outputs(folder, command, folder / _STATE).earlier()
    return {name for name in names if (folder / name).exists()}


def refuse_foreign(folder: Path, names: Iterable[str], command: str = _LISTING) -> None:
    """Raise if one of these files exists, but is not as this command wrote it."""
    _Outputs(folder, command, folder / _STATE).refuse_foreign(names)


def refuse_inputs(folder: Path, inputs: Iterable[Path], command: str = _LISTING) -> None:
    """Raise if the command would replace or remove one of these files, under whatever name."""
    results = [folder / name for name in earlier_results(folder, command)]
    for path in inputs:
        if path.exists() and any(map(path.samefile, results)):
            raise InputError(
                f"{path} is an input, and the new results in {folder} would replace it. Choose "
                "another --out, or work from a copy."
            )


def publish(
    folder: Path,
    files: Mapping[str, Path | str],
    command: str = _LISTING,
    *,
    keep_others: bool = False,
) -> None:
    """Write copies or texts under these names, in place of this command's earlier results."""
    with _Outputs(folder, command, folder / _STATE).incoming(keep_others=keep_others) as waiting:
        for name, source in files.items():
            content = source.read_bytes() if isinstance(source, Path) else source
            write_atomically(waiting / name, content)


@contextmanager
def single_output(path: Path, command: str) -> Iterator[Path]:
    """Yield a temporary path, which becomes a command's one output file if the block succeeds."""
    outputs = _Outputs(path.parent, command, path.with_name(f".{path.name}{_STATE}"))
    outputs.refuse_foreign([path.name])
    with _locked(outputs.state, path):
        try:
            with outputs.incoming() as waiting:
                yield waiting / path.name
        finally:
            if not (outputs.state / _DIGESTS).exists():
                shutil.rmtree(outputs.state)


@contextmanager
def _locked(state: Path, shown: Path) -> Iterator[None]:
    try:
        state.mkdir(parents=True, exist_ok=True)
        lock = FileLock(state / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{shown}: another run is writing here.") from None
    except OSError as error:
        raise InputError(f"{shown}: cannot write here ({error.strerror}).") from None
    with lock:
        yield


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
