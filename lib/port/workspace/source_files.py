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
    *("__init__.py", "cli/main.py", "cli/extras.py"),
    *("server/handlers.py", "server/pictures.py", "server/prompts.py"),
}
_INDEX = "port.ops.registry"  # only lists the operations
_NOT_DATA = {".py", ".pyc", ".typed", ".orig", ".rej"}


def sources_of(roots: Iterable[str], package: Path = PACKAGE) -> dict[str, str]:
    """The code hash, by path, of these modules, all they import and the data beside them.

    A root that is a package stands for everything in it; `port.__init__` is that file alone.
    """
    pending: list[Path] = []
    for root in roots:
        if (file := _file_of(root, package)) is None:
            raise FileError(f"there is no module {root} in {package}")
        is_package = file.name == "__init__.py" and not root.endswith("__init__")
        pending += file.parent.rglob("*.py") if is_package else [file]
    used: set[Path] = set()
    looked_up = {_INDEX}
    while pending:
        if (file := pending.pop()) in used:
            continue
        used.add(file)
        names = _followed(file, package) - looked_up
        looked_up |= names
        pending += filter(None, (_file_of(name, package) for name in names))
        # Importing a module runs its packages too. The top one only re-exports the public API.
        depth = len(file.parts) - len(package.parts) - 1
        inits = (folder / "__init__.py" for folder in file.parents[:depth])
        pending += filter(Path.exists, inits)
    for folder in {file.parent for file in used}:
        used.update(_data_in(folder))
    paths = sorted(file.relative_to(package).as_posix() for file in used)
    return {path: code_hash(path, (package / path).read_bytes()) for path in paths}


def _followed(file: Path, package: Path) -> frozenset[str]:
    path = file.relative_to(package).as_posix()
    names = frozenset() if path in _DISPATCHERS else _imported_by(file.read_bytes(), file.name)
    if path.startswith("core/"):  # a record's notebook display is no part of its answer
        return frozenset(name for name in names if not f"{name}.".startswith("port.views."))
    return names


def _file_of(module: str, package: Path) -> Path | None:
    top, *parts = module.split(".")
    if top != "port" or not parts:
        return None
    path = package.joinpath(*parts)
    # By listing, since on some systems `Survey.py` exists whenever `survey.py` does.
    files = filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py")))
    return next((f for f in files if f.name in os.listdir(f.parent)), None)  # noqa: PTH208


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
        if path.name.startswith((".", "__")) or path.name.endswith("~"):
            continue
        if path.is_dir():
            if not (path / "__init__.py").exists():
                yield from _data_in(path)
        elif path.suffix not in _NOT_DATA:
            yield path
