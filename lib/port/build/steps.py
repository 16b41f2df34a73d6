"""A porter's own build steps, and the files that decide what they write."""

import ast
import contextlib
import functools
import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType

from port.core.errors import FileError
from port.core.open_hook import on_open
from port.core.paths import path_from, real_path
from port.core.read import open_given, stream_sha256
from port.core.result import Finding
from port.core.words import some
from port.plan.draft import Draft, Step
from port.workspace.build_receipts import BuildReceipt
from port.workspace.cache import ANALYSIS, ENDING
from port.workspace.gate import PACKAGE

_OURS = re.compile(r"port(_\w+)?")
_READS = re.compile(r"open|read\w*|load\w*|fromfile")
_WRITE_MODE = re.compile(r"[wax][bt+]*")


class OwnSteps:
    """Run `watched` in place of the steps, and then ask for `files`."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = tuple(steps)
        self._read: set[Path] = set()
        self._written: set[Path] = set()
        self.names = tuple(map(_name, self._steps))
        self.watched = tuple(map(self._watching, self._steps))

    @property
    def unpinned(self) -> tuple[str, ...]:
        """Those whose code is in no file as it ran: a notebook's, or one edited since."""
        return tuple(_name(step) for step in self._steps if _source_of(step) is None)

    def files(self, root: Path, others: Iterable[Path]) -> dict[str, str]:
        """Hashes, by path from `root`, of the steps' source and of what it reads.

        `others` are files and folders that the receipt covers in another way.
        """
        if not self._steps:
            return {}
        sources = {*filter(None, map(_source_of, self._steps)), *_own_modules()}
        named = (path for source in sources for path in _named_for_reading(source, root))
        read = {real_path(path) for path in (*self._read - self._written, *named)}
        covered = [real_path(path) for path in others]
        data = (
            path
            for path in read
            if not (_is_installed(path) or path.suffix in (".pyc", ENDING, ANALYSIS))
            and path.name != ".gitignore"  # outputs add to it
            and not any(map(path.is_relative_to, covered))
        )
        hashes = {}
        for path in (*sources, *data):
            with contextlib.suppress(FileError), open_given(path) as file:  # gone, or no file
                hashes[path_from(root, path)] = stream_sha256(file)
        return dict(sorted(hashes.items()))

    def _watching(self, step: Step) -> Step:
        def run(draft: Draft) -> None:
            with on_open(lambda path, writes: (self._written if writes else self._read).add(path)):
                step(draft)

        run.__name__ = _name(step)
        return run


def steps_left_out(last: BuildReceipt | None, steps: Iterable[Step]) -> Finding | None:
    """A config alone would lose what the last build's steps wrote."""
    if last is None or not last.steps or tuple(steps):
        return None
    scripts = [path for path in last.step_files if path.endswith(".py")]
    return Finding(
        "own_steps_left_out",
        "blocker",
        last.build,
        f"It was last built from Python with steps of your own ({some(last.steps)}), and what "
        "they write would be lost.",
        f"Run your script{f' ({some(scripts, 3)})' if scripts else ''}. To go on without the "
        f"steps, run `portkernel build {last.build} --drop-steps`.",
    )


def _function_of(step: object) -> object:
    while isinstance(step, functools.partial):
        step = step.func
    return step


def _name(step: Step) -> str:
    return getattr(_function_of(step), "__name__", "step")


def _source_of(step: Step) -> Path | None:
    """The file that holds the very code that runs."""
    function = _function_of(step)
    function = function if inspect.isroutine(function) else type(function).__call__
    if (code := getattr(inspect.unwrap(function), "__code__", None)) is None:
        return None
    try:
        compiled = compile(Path(code.co_filename).read_bytes(), "", "exec", dont_inherit=True)
    except (OSError, SyntaxError, ValueError):
        return None
    return real_path(Path(code.co_filename)) if code in _codes_in(compiled) else None


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _own_modules() -> Iterator[Path]:
    """The script, and each module that it has imported and that is not installed."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str):
            continue
        path, ours = Path(os.path.realpath(file)), _OURS.fullmatch(name.partition(".")[0])
        if not (_is_installed(path) or (ours and _is_beside_kernel(path))):
            yield path


def _is_beside_kernel(path: Path) -> bool:
    """As the bundled plugins and the controls are, in a checkout."""
    return path.is_relative_to(real_path(PACKAGE).parents[1])


def _is_installed(path: Path) -> bool:
    in_packages = {"site-packages", "dist-packages"} & {*path.parts}
    return bool(in_packages) or any(map(path.is_relative_to, _installation()))


@functools.cache
def _installation() -> tuple[Path, ...]:
    folders = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
    folders += str(PACKAGE), "/proc", "/sys"  # the last two read differently each time
    return tuple(real_path(Path(folder)) for folder in folders)


def _named_for_reading(source: Path, root: Path) -> Iterator[Path]:
    """What a script read before the build began was not seen, so it is found in the source."""
    try:
        tree = ast.parse(source.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    assigned = {
        target.id: _strings(node.value)
        for node in tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if not _READS.fullmatch(getattr(call.func, "attr", getattr(call.func, "id", ""))):
            continue
        if any(map(_WRITE_MODE.fullmatch, texts := _strings(call))):
            continue
        variables = (node.id for node in ast.walk(call) if isinstance(node, ast.Name))
        for text in (*texts, *(text for name in variables for text in assigned.get(name, ()))):
            paths = (folder / text for folder in (Path.cwd(), source.parent, root))
            yield from filter(os.path.isfile, paths)


def _strings(tree: ast.AST) -> list[str]:
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]
