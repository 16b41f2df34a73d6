"""List the kernel's files that a module depends on, by following imports without running it."""

import ast
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from port.core.errors import FileError
from port.workspace.code_hash import code_hash
from port.workspace.gate import PACKAGE

# These import every command or tool, so each module names the ones that it uses.
_DISPATCHERS = {
    *("__init__.py", "cli/main.py"),
    *("server/handlers.py", "server/pictures.py", "server/prompts.py"),
}
_INDEX = "port.ops.registry"  # only lists the operations
_NOT_DATA = {".pyc", ".typed", ".orig", ".rej"}


def sources_of(roots: Iterable[str], package: Path = PACKAGE) -> dict[str, str]:
    """The code hash, by path, of these modules, all they import and the data beside them.

    A root that is a package stands for everything in it; `port.__init__` is that file alone.
    """
    files = _modules_in(package)
    pending: list[str] = []
    for root in roots:
        if (path := files.get(root)) is None:
            raise FileError(f"there is no module {root} in {package}")
        is_package = path.endswith("/__init__.py") and not root.endswith("__init__")
        inside = (name for name in files if is_package and name.startswith(f"{root}."))
        pending += (root, *inside)
    used: set[str] = set()
    while pending:
        name = pending.pop()
        if (path := files.get(name)) and path not in used:
            used.add(path)
            # Importing a module runs its package too. The top one only re-exports the public API.
            pending += (*_followed(path, package) - {_INDEX}, name.rpartition(".")[0])
    for folder in {path.rpartition("/")[0] for path in used}:
        used.update(file.relative_to(package).as_posix() for file in _data_in(package / folder))
    return {path: code_hash(path, (package / path).read_bytes()) for path in sorted(used)}


def _modules_in(package: Path) -> dict[str, str]:
    """Each module's path by its name. A package also has the name `PACKAGE.__init__`."""
    found = {}
    for folder, _, names in os.walk(package):
        parts = Path(folder).relative_to(package).parts
        for name in (name for name in names if name.endswith(".py")):
            found[".".join(("port", *parts, name[:-3]))] = path = "/".join((*parts, name))
            if parts and name == "__init__.py":
                found[".".join(("port", *parts))] = path
    return found


def _followed(path: str, package: Path) -> frozenset[str]:
    if path in _DISPATCHERS:
        return frozenset()
    names = _imported_by((package / path).read_bytes(), path)
    if path.startswith("core/"):  # a record's notebook display is no part of its answer
        return frozenset(name for name in names if not f"{name}.".startswith("port.views."))
    return names


@functools.lru_cache(2048)  # most files are behind every module
def _imported_by(source: bytes, name: str) -> frozenset[str]:
    in_calls = b"import_module" in source or b"files(" in source
    return frozenset(_imports(ast.parse(source, name), in_calls))


def _imports(node: ast.AST, in_calls: bool) -> Iterator[str]:
    """Every name that may be a module which `node` imports when it runs."""
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case ast.Import(names=names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module=str(module), names=names):  # ruff bans relative imports
            yield from (module, *(f"{module}.{alias.name}" for alias in names))
        case ast.Call(
            func=ast.Name(id="import_module" | "files")
            | ast.Attribute(attr="import_module" | "files"),
            args=[ast.Constant(value=str(module)), *_],
        ):
            yield module
        case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=at_run_time):
            children = at_run_time
    for child in children:
        if in_calls or not isinstance(child, ast.expr):
            yield from _imports(child, in_calls)


def _data_in(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "__")) or path.name.endswith(("~", ".py")):
            continue
        if path.is_dir():
            if not (path / "__init__.py").exists():
                yield from _data_in(path)
        elif path.suffix not in _NOT_DATA:
            yield path
