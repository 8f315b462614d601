"""Hashes the source that a stage uses, without importing it."""

import ast
import functools
import hashlib
from collections.abc import Iterator
from importlib.util import find_spec, resolve_name
from pathlib import Path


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


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]] | None:
    spec = find_spec(module)
    if spec is None or not spec.has_location or not str(spec.origin).endswith(".py"):
        return None
    path = Path(str(spec.origin))
    source = path.read_bytes()
    templates = [each.read_bytes() for each in path.parent.glob(f"{path.stem}.*.jinja")]
    return b"".join([source, *templates]), list(_imports(source, spec.parent or ""))


def _imports(source: bytes, package: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(source)):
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
