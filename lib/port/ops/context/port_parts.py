"""Find a port's build, sets and contract, without opening a ROM."""

import attrs

from port.core.errors import PortError
from port.evidence.acceptance.model import Contract
from port.evidence.acceptance.origin import CandidateOrigin, origin_of
from port.evidence.acceptance.read import check_port, port_ids, read_contract
from port.plan.config.build import BUILDS, BuildConfig, parse_config
from port.plan.load import read_config
from port.workspace.names import is_id
from port.workspace.port_toml import Workspace, memo_of


@attrs.frozen
class PortParts:
    port: str
    contract: Contract | None  # if it has one that can be read
    build: str | None
    config: BuildConfig | PortError | None  # None if the build has only a receipt
    rivals: tuple[str, ...]  # builds that carry it, if there are several and none is its own
    sets: tuple[str, ...]  # with their bases
    what: str  # in words
    names: tuple[str, ...]  # by which a note may mean it


def chosen_ports(workspace: Workspace, port: str | None) -> list[str]:
    files = workspace.files()
    if port is None:
        return port_ids(workspace, files)
    return [check_port(workspace, files, port)]


def parts_of(workspace: Workspace, port: str) -> PortParts:
    return memo_of(workspace).once(("parts", port), lambda: _parts(workspace, port))


def _parts(workspace: Workspace, port: str) -> PortParts:
    memo = memo_of(workspace)
    configs = memo.once("configs", lambda: _configs(workspace))
    try:
        contract = read_contract(memo.files, port)
    except PortError:  # judging the port reports it
        contract = None
    named = contract.candidate if contract else None
    named = named and workspace.set_id(named)
    try:
        origin = origin_of(workspace, memo.files, port, named)
    except PortError:  # two ids differ only in case, which judging the port reports
        origin = CandidateOrigin(named, None)
    build = origin.build
    config = configs.get(build or "")
    sets, fighters, host = [], [], None
    if isinstance(config, BuildConfig):
        host, sets = config.host, list(config.merge)
        fighters = [(one.fighter, one.donor) for one in config.fighters.values()]
    elif entry := workspace.ports.get(port):
        host, fighters = entry.host, [(entry.fighter, entry.donor)]
    sets += [name for name in (host, *(donor for _, donor in fighters)) if name]
    sets += [named] if named and named in workspace.sets else []
    who = ", ".join(f"{_spelled(fighter)} of {donor}" for fighter, donor in fighters)
    what = f"{who} in {host}" if who else f"a hack of {host}" if host else f"the set {named}"
    return PortParts(
        port,
        contract,
        build,
        config,
        origin.rivals,
        tuple(dict.fromkeys(base for name in sets for base in reversed(workspace.lineage(name)))),
        what if host or named else "not described",
        (port, *(fighter for fighter, _ in fighters if isinstance(fighter, str) and fighter)),
    )


def _configs(workspace: Workspace) -> dict[str, BuildConfig | PortError]:
    found: dict[str, BuildConfig | PortError] = {}
    for build in filter(is_id, workspace.files().stems(BUILDS, ".toml")):
        try:
            found[build] = parse_config(read_config(workspace, build), workspace)
        except PortError as error:
            found[build] = error
    return found


def _spelled(fighter: int | str) -> str:
    return fighter if isinstance(fighter, str) else f"fighter {fighter:#04x}"
