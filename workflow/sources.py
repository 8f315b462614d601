"""Hashes the source that a stage uses, or that a worker has, without importing it."""

import ast
import functools
import hashlib
import re
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, resolve_name
from pathlib import Path

ENTRY_POINTS = "rarefind.analyses"
_FOLDERS = ("analyses", "models", "processors", "simulation", "stats", "workflow")
_INSTALLED = frozenset(["site-packages", "dist-packages"])
_OTHER_NAMES = {"xgboost": ("xgboost-cpu",), "yaml": ("pyyaml",)}
_FINDS_ITS_FOLDER = re.compile(rb"\b(__file__|resources|pkgutil)\b")
_IMPORT = re.compile(
    rb"(?:^|[;:])[ \t]*((?:from\b(?:[\w. \t]|\\\s+)+)?\bimport\b(?:\([^)]*\)|\\\s+|[^\n;#])*)",
    re.MULTILINE,
)
_QUOTED_SUFFIX = re.compile(rb"""(\.\w+)["']""")


def source_hash(module: str) -> str:
    """Hash a module and all that it imports, directly or not, with the data files beside them.

    An installed library counts by its version.
    """
    contents: dict[str, object] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        # The top level only hands names on, and through it every stage would depend on all code.
        if name in contents or name == "rarefind" or package in sys.stdlib_module_names:
            continue
        if package not in {"rarefind", module.partition(".")[0]} and _is_library(package):
            contents[package] = _versions(package)
        else:
            contents[name], imported = _read(name)
            waiting += filter(None, [*imported, name.rpartition(".")[0]])
    return hashlib.sha256(repr(sorted(contents.items())).encode()).hexdigest()


def releases_in_use() -> dict[str, str]:
    """Return the release of rarefind, and of each other package whose search has been loaded."""
    searches = {each.module.partition(".")[0] for each in metadata.entry_points(group=ENTRY_POINTS)}
    return {name: release(name) for name in ("rarefind", *sorted(searches & set(sys.modules)))}


@functools.cache
def release(package: str) -> str:
    """Describe a package by the hash of all its source, and rarefind also by its version."""
    ours = package == "rarefind"
    digest = hashlib.sha256()
    for module in [package, *(f"rarefind.{folder}" for folder in _FOLDERS if ours)]:
        if (spec := find_spec(module)) is None:
            raise ModuleNotFoundError(f"No module named {module!r}")
        folders = map(Path, spec.submodule_search_locations or ())
        paths = [path for folder in folders for path in sorted(folder.rglob("[!.]*.py"))]
        for path in paths or [Path(str(spec.origin))]:
            digest.update(path.read_bytes())
    source = f"with the source {digest.hexdigest()[:10]}"
    return f"{metadata.version(package)} {source}" if ours else source


def _spec(module: str) -> ModuleSpec | None:
    """Return ``None`` for a missing module, which may be optional, or for a name within one."""
    try:
        return find_spec(module)
    except (ImportError, ValueError):
        return None


@functools.cache
def _is_library(package: str) -> bool:
    spec = _spec(package)
    places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
    return any(_INSTALLED.intersection(Path(place).parts) for place in places)


@functools.cache
def _versions(package: str) -> list[str]:
    # Searching all distributions for one of another name takes half a second.
    names = (package, *_OTHER_NAMES.get(package, ()))
    named = [release.version for name in names for release in metadata.distributions(name=name)]
    return named or [metadata.version(name) for name in _distributions().get(package, ())]


_distributions = functools.cache(metadata.packages_distributions)


@functools.cache
def _read(module: str) -> tuple[str, list[str]]:
    """Return the hash of a module with its data files, and the modules that it imports."""
    spec = _spec(module)
    if spec is None or not spec.has_location:
        return "", []
    path = Path(str(spec.origin))
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    if path.suffix != ".py":
        return digest.hexdigest(), []
    for file in _data_files(path, source, is_in_package=bool(spec.parent)):
        with file.open("rb") as content:
            digest.update(file.name.encode() + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest(), list(_imports(source, spec.parent or ""))


def _data_files(path: Path, source: bytes, *, is_in_package: bool) -> list[Path]:
    """Return the files that a module may read from its folder: those of a kind that it names."""
    if not _FINDS_ITS_FOLDER.search(source):
        return []
    files = path.parent.glob("**/*.*" if is_in_package else "*.*")
    kinds = {kind.decode() for kind in _QUOTED_SUFFIX.findall(source)} - {".py"}
    return sorted(file for file in files if file.suffix in kinds and file.is_file())


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in _import_statements(source):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield base
            top = base.partition(".")[0]
            is_ours = top in {"rarefind", package.partition(".")[0]}
            if is_ours or not (top in sys.stdlib_module_names or _is_library(top)):
                spec = _spec(base)
                if spec and spec.submodule_search_locations is not None:  # Each may be a module.
                    yield from (f"{base}.{alias.name}" for alias in node.names)


def _import_statements(source: bytes) -> list[ast.AST]:
    """Parse only what looks like an import, which is ten times as fast as parsing all."""
    try:
        return [*ast.parse(b"\n".join(_IMPORT.findall(source))).body]
    except SyntaxError:  # Some text looks like one too.
        return list(_statements(ast.parse(source)))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a tree but for its expressions, which are most of it and hold no import."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)
