"""Hashes the source that a stage uses, or that a worker has, without importing it."""

import ast
import functools
import hashlib
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path

ENTRY_POINTS = "rarefind.analyses"
_FOLDERS = ("analyses", "models", "processors", "simulation", "stats", "workflow")


def source_hash(module: str) -> str:
    """Hash a module and all that it imports, directly or not, from its own package or rarefind."""
    packages = {"rarefind", module.partition(".")[0]}
    sources: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in sources and name.partition(".")[0] in packages and (found := _read(name)):
            sources[name], imported = found
            waiting += imported
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


def releases_in_use() -> dict[str, str]:
    """Return the release of rarefind, and of each other package whose search has been loaded."""
    searches = {each.module.partition(".")[0] for each in metadata.entry_points(group=ENTRY_POINTS)}
    return {name: release(name) for name in ("rarefind", *sorted(searches & set(sys.modules)))}


@functools.cache
def release(package: str) -> str:
    """Describe a package by the hash of all its source, and rarefind also by its version."""
    ours = package == "rarefind"
    digest = hashlib.sha256()
    for module in [f"rarefind.{folder}" for folder in _FOLDERS] if ours else [package]:
        if (spec := find_spec(module)) is None:
            raise ModuleNotFoundError(f"No module named {module!r}")
        folders = map(Path, spec.submodule_search_locations or ())
        paths = [path for folder in folders for path in sorted(folder.rglob("[!.]*.py"))]
        for path in paths or [Path(str(spec.origin))]:
            digest.update(path.read_bytes())
    source = f"with the source {digest.hexdigest()[:10]}"
    return f"{metadata.version(package)} {source}" if ours else source


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]] | None:
    spec = find_spec(module)
    if spec is None or not spec.has_location or not str(spec.origin).endswith(".py"):
        return None
    path = Path(str(spec.origin))
    source = path.read_bytes()
    templates = [each.read_bytes() for each in sorted(path.parent.glob(f"{path.stem}.*.jinja"))]
    return b"".join([source, *templates]), list(_imports(source, spec.parent or ""))


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in _statements(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            ours = base.partition(".")[0] in {"rarefind", package.partition(".")[0]}
            spec = find_spec(base) if ours else None
            if spec is None or spec.submodule_search_locations is None:
                yield base
                continue
            for alias in node.names:  # Each is a module, or a name that the package defines.
                yield f"{base}.{alias.name}" if find_spec(f"{base}.{alias.name}") else base


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Walk a tree but for its expressions, which are most of it and hold no import."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)
