"""`portkernel measure`: measure one port of the workspace, all, or one given by options."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import attrs

from port.analysis.rom import Rom
from port.cli.operations import option_of
from port.cli.output import PAGED, Reply, request_of
from port.cli.parser import WORKSPACE, Args, Command, value
from port.cli.rom_options import cache_of, load_argument, workspace_of
from port.core.errors import ArgumentError, PortError
from port.core.result import Coverage, Result, conclude
from port.ops.measure import measure_entry, measure_port
from port.ops.support.declare import record_of, with_receipts
from port.ops.support.paging import Json, to_json
from port.ops.support.signature import describe
from port.views.result import show_findings, show_lists, show_verdict
from port.views.screen import Screen

if TYPE_CHECKING:
    from port.study.fit import PortFit
    from port.workspace.port_toml import Workspace

_OPERATION = describe(measure_port)
_USAGE = "Name a port of the workspace, nothing for all of them, or give a donor, host and fighter."
_OTHER_OPTIONS = re.compile(r"--(?!root|board cps2)")
_DECLARE = (
    "For a CPS-2 set, give its archive or folder, and its --board if it is enlarged. Declare any "
    "other under [sets.ID] in port.toml, and give that ID. A bare 68000 image needs path, sha256, "
    'board = "raw" and base_address there.'
)


@attrs.frozen
class Ports:
    blocked: int
    not_checked: int
    passed: int


@Command(
    "measure",
    _OPERATION.declared.examples,
    [
        value("port", "PORT", "An id under [ports] in port.toml.", nargs="?"),
        *(option_of(attrs.evolve(one, required=False)) for one in _OPERATION.parameters),
        WORKSPACE,
        PAGED,
    ],
    f"{_OPERATION.summary}\n\n{_USAGE}",
)
def run(args: Args) -> Reply:

    request = request_of(args, record_of(measure_port))
    names = (parameter.name for parameter in _OPERATION.parameters)
    given = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    games = given.keys() & {"donor", "host"}
    if games and (args.port or not given.keys() >= {"donor", "host", "fighter"}):
        raise ArgumentError("these arguments do not describe one port", _USAGE)
    if request.name and not (games or args.port):
        raise ArgumentError("--list is about one port", "Name it.")
    if games:
        given |= {name: _load(given[name], args) for name in sorted(games)}
        results = {"": measure_port(**given)}
    else:
        workspace = workspace_of(args)
        ports = [args.port] if args.port else workspace.ports
        results = measure_ports(workspace, ports, given)
    show = functools.partial(_show, results)
    if games or args.port:
        return Reply(next(iter(results.values())), show)
    status = int(any(result.status != "pass" for result in results.values()))
    return Reply(None, show, lambda: ports_json(results), status)


def _load(text: str, args: Args) -> Rom:
    """Here --board names only CPS-2 boards, so advice on other loading options cannot be taken."""
    options = {"cache": cache_of(args)} | ({"board": args.board} if args.board else {})
    try:
        return load_argument(text, args.root, options, board_is_asked_about=True)
    except PortError as error:
        if not _OTHER_OPTIONS.search(error.remedy):
            raise
        raise type(error)(error.cause, _DECLARE) from None


def measure_ports(
    workspace: "Workspace", names: Iterable[str], amended: Mapping[str, Any]
) -> "dict[str, Result[PortFit]]":
    """`amended` overrides what the workspace says of each port, to try another board or id."""
    if not workspace.ports:
        raise ArgumentError(
            "port.toml has no ports", "Add [ports.ID] with a donor, a host and a fighter."
        )
    results = {}
    for name in names:
        port = workspace.port(name)
        for role in (port.donor, port.host):  # a fault in a set is not the port's
            workspace.rom(role)
        try:
            results[name] = measure_entry(workspace, port, **amended)
        except PortError as error:
            raise type(error)(f"the port {name}: {error.cause}", error.remedy) from None
    return results


def ports_json(results: "Mapping[str, Result[PortFit]]") -> Json:
    """One result whose status is the worst, with each port's own under `result.ports`."""
    findings, gaps, inputs = [], [], dict[str, str]()
    for name, one in results.items():
        findings += [attrs.evolve(f, place=f"{name}: {f.place}") for f in one.findings]
        gaps += [attrs.evolve(g, what=f"{name}: {g.what}") for g in one.coverage.not_examined]
        inputs |= {f"{name}: {file}": digest for file, digest in one.meta.inputs.items()}
    statuses = Counter(result.status for result in results.values())
    counts = Ports(statuses["blocked"], statuses["not_checked"], statuses["pass"])
    scopes = tuple(result.coverage.scope for result in results.values())
    coverage = Coverage(f"the ports {', '.join(results)}", scopes, tuple(gaps))
    behind = (control for one in results.values() for control in one.meta.controls)
    joined = conclude(counts, findings, coverage, inputs)
    whole = with_receipts(joined, _OPERATION.declared.controls, behind)
    data = to_json(whole)
    data["result"]["ports"] = {name: to_json(result) for name, result in results.items()}
    return data


def _show(results: "Mapping[str, Result[PortFit]]", screen: Screen) -> None:
    from port.views.port import show_port

    for name, result in results.items():
        show_port(screen, name, result.result)
        show_lists(screen, to_json(result)["result"]["lists"])
        show_findings(screen, result.findings)
        show_verdict(screen, result)
