"""The `@operation` decorator: one function is the library call, the command and the MCP tool.

Its annotations and the `Args:` section of its docstring become options and schemas. It imports
its measurement late and spells its record with a full dotted name, so `--help` needs no numpy.
A first parameter `workspace: "Workspace"` is no option: the front ends supply it.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import attrs

from port.analysis.rom import Rom
from port.boards.cps2.reset import RESET_VECTOR, WRONG_KEY
from port.core.result import Finding, Result, Validation, conclude
from port.workspace.argument_checks import WORKSPACE, checked
from port.workspace.gate import RETAIL, ReceiptCheck

if TYPE_CHECKING:
    from port.workspace.port_toml import Workspace

P = ParamSpec("P")
T = TypeVar("T")


@attrs.frozen
class Declaration:
    command: str
    tool: str | None  # the MCP tool, if there is one
    controls: tuple[str, ...]  # the modules whose receipts vouch for an answer
    examples: tuple[str, ...]  # arguments of the command
    # Answers in its place, from the workspace, when no ROM is named.
    overview: Callable[..., Result[Any]] | None
    allow_missing: bool  # it takes a set that lacks files
    # For a list that is only made on request, the flag that the front ends set to get it.
    switches: Mapping[str, str]
    # Given the arguments, names the list that the front ends page when none is asked for.
    main_list: Callable[..., str] | None = None


def operation(
    command: str,
    *,
    tool: str | None,
    controls: tuple[str, ...],
    examples: tuple[str, ...],
    overview: Callable[..., Result[Any]] | None = None,
    allow_missing: bool = False,
    switches: Mapping[str, str] | None = None,
    main_list: Callable[..., str] | None = None,
) -> Callable[[Callable[P, Result[T]]], Callable[P, Result[T]]]:
    def declare(measure: Callable[P, Result[T]]) -> Callable[P, Result[T]]:
        signature = inspect.signature(measure)

        @checked
        @functools.wraps(measure)
        def run(*args: P.args, **kwargs: P.kwargs) -> Result[T]:
            roms = [given for given in (*args, *kwargs.values()) if isinstance(given, Rom)]
            call = signature.bind(*args, **kwargs)
            if WORKSPACE in call.arguments:
                call.arguments[WORKSPACE] = recording_loads(call.arguments[WORKSPACE], roms)
            result = measure(*call.args, **call.kwargs)
            result = with_findings(result, (finding for rom in roms for finding in rom.findings))
            result = with_receipts(result, controls, (one for rom in roms for one in rom.controls))
            # A workspace would keep every set that it has loaded.
            asked = {name: value for name, value in call.arguments.items() if name != WORKSPACE}
            return attrs.evolve(result, asked=asked)

        vars(run)["declaration"] = Declaration(
            command, tool, controls, examples, overview, allow_missing, switches or {}, main_list
        )
        return run

    return declare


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
    return conclude(result.result, (*new, *own), result.coverage, result.meta.inputs)
