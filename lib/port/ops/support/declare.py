"""The `@operation` decorator: one function is the library call, the command and the MCP tool.

Its annotations and the `Args:` section of its docstring become options and schemas. It imports
its measurement late and spells its record with a full dotted name, so `--help` needs no numpy.
A first parameter `workspace: "Workspace"` is no option: the front ends supply it.
"""

import functools
import inspect
import pkgutil
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import attrs

from port.analysis.rom import Rom
from port.boards.cps2.reset import RESET_VECTOR, WRONG_KEY
from port.core.result import Finding, Result, Validation, conclude
from port.workspace.argument_checks import WORKSPACE, checked
from port.workspace.cache import graphics_key
from port.workspace.gate import RETAIL, ReceiptCheck

if TYPE_CHECKING:
    from port.workspace.port_toml import Workspace

P = ParamSpec("P")
T = TypeVar("T")


@attrs.frozen
class Declaration:
    """The decorator `operation`."""

    command: str
    tool: str | None  # the MCP tool, if there is one
    controls: tuple[str, ...]  # the modules whose receipts vouch for an answer
    examples: tuple[str, ...] = ()  # arguments of the command
    # Answers in its place, from the workspace, when no ROM is named.
    overview: Callable[..., Result[Any]] | None = None
    allow_missing: bool = False  # it takes a set that lacks files
    # For a list that is only made on request, the flag that the front ends set to get it.
    switches: Mapping[str, str] = attrs.field(factory=dict)
    # The list that the front ends page when none is asked for, or its name from the arguments.
    main_list: str | Callable[..., str] | None = None
    cached: bool = False  # the answer depends on the arguments alone, and takes over a moment

    def __call__(self, measure: Callable[P, Result[T]]) -> Callable[P, Result[T]]:
        signature = inspect.signature(measure)

        @checked
        @functools.wraps(measure)
        def run(*args: P.args, **kwargs: P.kwargs) -> Result[T]:
            call = signature.bind(*args, **kwargs)
            # A workspace would keep every set that it has loaded.
            asked = {name: value for name, value in call.arguments.items() if name != WORKSPACE}
            roms = [given for given in asked.values() if isinstance(given, Rom)]
            if WORKSPACE in call.arguments:
                call.arguments[WORKSPACE] = recording_loads(call.arguments[WORKSPACE], roms)
            answer = functools.partial(measure, *call.args, **call.kwargs)
            if self.cached and roms and (cache := roms[0].cache):
                loaded = [(rom.findings, rom.controls, graphics_key(rom)) for rom in roms]
                given = list(asked), *asked.values(), loaded
                kind: Any = types.GenericAlias(Result, record_of(measure))
                result = cache.analysis(f"answer {self.command}", kind, given, answer)
            else:
                result = answer()
            result = with_findings(result, (finding for rom in roms for finding in rom.findings))
            dumps = (one for rom in roms for one in rom.controls)
            return attrs.evolve(with_receipts(result, self.controls, dumps), asked=asked)

        vars(run)["declaration"] = self
        return run


operation = Declaration


def context_tool(
    main_list: str | None = None,
) -> Callable[[Callable[P, Result[T]]], Callable[P, Result[T]]]:
    """As `operation`, for a question about a workspace, which is given to it memoised."""

    def declare(function: Callable[..., Result[T]]) -> Callable[..., Result[T]]:
        name = function.__name__
        declared = Declaration(name, name, ("context",), main_list=main_list)

        @checked
        @functools.wraps(function)
        def run(workspace: "Workspace", *args: Any, **kwargs: Any) -> Result[T]:
            return with_receipts(function(workspace.memoised(), *args, **kwargs), declared.controls)

        vars(run)["declaration"] = declared
        return run

    return declare


def record_of(function: Callable[..., Result[Any]]) -> type:
    """The record in the function's result. This imports its measurement."""
    kind = function.__annotations__["return"]
    late = isinstance(kind, str) and kind.removeprefix("Result[").removesuffix("]")
    record: type = pkgutil.resolve_name(late) if late else typing.get_args(kind)[0]
    return record


def recording_loads(workspace: "Workspace", roms: list[Rom]) -> "Workspace":
    """A copy of `workspace` that loads each set once, and appends it to `roms`."""

    @functools.cache
    def load(name: str) -> Rom:
        roms.append(workspace.rom(name))
        return roms[-1]

    return attrs.evolve(workspace, loader=load)


def with_receipts(
    result: Result[T],
    controls: tuple[str, ...],
    dumps: Iterable[Validation] = (),
    standing: Callable[[str], Validation] | None = None,
) -> Result[T]:
    """Put the validation of each module and dump behind `result` in its `meta.controls`."""
    standing = standing or ReceiptCheck().standing
    held = [one for one in result.meta.controls if one.module.startswith(RETAIL)]
    # An answer that is put together from others' rests on their modules too.
    inner = (one.module for one in result.meta.controls if one not in held)
    every = dict.fromkeys((*map(standing, dict.fromkeys((*controls, *inner))), *held, *dumps))
    meta = attrs.evolve(result.meta, controls=tuple(every))
    return attrs.evolve(result, meta=meta)


def with_findings(result: Result[T], findings: Iterable[Finding]) -> Result[T]:
    """Add the findings that `result` lacks, and work out its status again."""
    given, own = dict.fromkeys(findings), result.findings
    if any(finding.code == WRONG_KEY for finding in given):
        # A survey finds the same fault again, and cannot say in which set.
        own = tuple(f for f in own if f.code != WRONG_KEY or f.place != RESET_VECTOR)
    new = [finding for finding in given if finding not in own]
    return attrs.evolve(
        conclude(result.result, (*new, *own), result.coverage, {}), meta=result.meta
    )
