"""Find a port's build, sets and contract, without opening a ROM."""

import attrs

from port.core.errors import PortError
from port.evidence.acceptance.candidate import CandidateOrigin, origin_of
from port.evidence.acceptance.model import Contract
from port.evidence.acceptance.read import check_port, port_ids, read_contract
from port.plan.config.build import BUILDS, BuildConfig, parse_config
from port.plan.load import read_config
from port.workspace.port_toml import Workspace, remembered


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


@remembered
def parts_of(workspace: Workspace, port: str) -> PortParts:
    files = workspace.files()
    try:
        contract = read_contract(files, port)
    except PortError:  # judging the port reports it
        contract = None
    named = contract.candidate if contract else None
    named = named and workspace.set_id(named)
    try:
        origin = origin_of(workspace, files, port, named)
    except PortError:  # two ids differ only in case, which judging the port reports
        origin = CandidateOrigin(named, None)
    build = origin.build
    config = _config(workspace, build) if build else None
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


@remembered
def _config(workspace: Workspace, build: str) -> BuildConfig | PortError | None:
    if build not in workspace.files().stems(BUILDS, ".toml"):
        return None
    try:
        return parse_config(read_config(workspace, build), workspace)
    except PortError as error:
        return error


def _spelled(fighter: int | str) -> str:
    return fighter if isinstance(fighter, str) else f"fighter {fighter:#04x}"
