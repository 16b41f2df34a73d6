"""A build config: `builds/ID.toml`. docs/build-config.md describes every key."""

import re
from collections.abc import Iterator, Mapping
from itertools import filterfalse
from typing import Any

import attrs

from port.boards.cps2.profiles import PROFILES
from port.core.address import Address
from port.core.codec import check_format, structure
from port.core.errors import FormatError
from port.core.paths import as_on_disk
from port.core.read import Snapshot
from port.plan.config import material
from port.plan.config.fighter import FighterEntry, with_ports
from port.plan.config.fighter import faults as fighter_faults
from port.plan.config.material import BinaryEntry, CodeEntry, HookEntry, PatchEntry
from port.plan.config.sheets import SheetEntry, sheet_faults
from port.workspace.allocations import ledger_id
from port.workspace.names import BUILDS as BUILDS
from port.workspace.names import case_faults, is_id, spelled
from port.workspace.port_toml import Workspace, no_set

CONFIG_FORMAT = 1


@attrs.frozen
class BuildConfig:
    format: int
    host: str
    board: str | None = None  # default: the host's
    title: str | None = None
    out: str | None = None  # from the workspace's folder; default: out/SET.zip
    ledger: str | None = None  # default: the host's id
    code_above_limit: bool = False
    grow_to: Address | None = None  # the new end of a host that is one file
    merge: tuple[str, ...] = ()  # ids of hacks of the host
    keep_old: tuple[str, ...] = ()  # entries that name or edit a moved or replaced place on purpose
    accept: tuple[str, ...] = ()  # reviews that were read, as CODE@PLACE
    fighters: Mapping[str, FighterEntry] = attrs.field(factory=dict)
    sheets: Mapping[str, SheetEntry] = attrs.field(factory=dict)
    binaries: Mapping[str, BinaryEntry] = attrs.field(factory=dict)
    code: Mapping[str, CodeEntry] = attrs.field(factory=dict)
    hooks: Mapping[str, HookEntry] = attrs.field(factory=dict)
    patches: Mapping[str, PatchEntry] = attrs.field(factory=dict)

    @property
    def ledger_name(self) -> str:
        return self.ledger or self.host


def parse_config(file: Snapshot, workspace: Workspace) -> BuildConfig:
    data = file.toml(paths=("file", "out"))
    check_format(data, CONFIG_FORMAT, file.name)
    faults = []
    try:
        config = structure(data, BuildConfig, file.name)
    except FormatError as error:
        faults.append(error.cause.removeprefix(f"{file.name}: "))
        config = _well_formed_part(data)
        faults += _in_malformed_fighters(data.get("fighters"), config)
    config = _respelled(config, workspace)
    filled = {n: with_ports(e, config.host, workspace.ports) for n, e in config.fighters.items()}
    config = attrs.evolve(config, fighters=filled)
    if faults := [*faults, *_faults(config, workspace)]:
        raise FormatError(f"{file.name}: {'; '.join(faults)}")
    return config


def _respelled(config: BuildConfig, workspace: Workspace) -> BuildConfig:
    """With each id as the workspace spells it."""
    host = workspace.set_id(config.host)
    ledger = ledger_id(workspace.root, workspace.set_id(config.ledger or host))
    fighters = {
        name: attrs.evolve(
            entry,
            donor=workspace.set_id(entry.donor),
            port=entry.port and spelled(entry.port, workspace.ports, "port"),
        )
        for name, entry in config.fighters.items()
    }
    return attrs.evolve(
        config,
        host=host,
        out=config.out and as_on_disk(workspace.root, config.out),
        ledger=ledger if config.ledger or ledger != host else config.ledger,
        merge=tuple(map(workspace.set_id, config.merge)),
        fighters=fighters,
    )


def _well_formed_part(data: dict[str, Any]) -> BuildConfig:
    """So that one wrong type does not hide what else is wrong."""
    least: dict[str, Any] = {"format": CONFIG_FORMAT, "host": ""}

    def fits(key: str, value: Any) -> bool:
        try:
            structure({**least, key: value}, BuildConfig, "")
        except FormatError:
            return False
        return True

    def kept(key: str, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {name: entry for name, entry in value.items() if fits(key, {name: entry})}

    parts = {key: kept(key, value) for key, value in data.items()}
    return structure(least | {k: v for k, v in parts.items() if fits(k, v)}, BuildConfig, "")


def _in_malformed_fighters(given: Any, kept: BuildConfig) -> Iterator[str]:
    """The faults of their well-formed keys. What such an entry lacks may only be misspelt."""

    def read(keys: dict[str, Any]) -> FighterEntry | None:
        try:
            return structure(keys, FighterEntry, "")
        except FormatError:
            return None

    for name, keys in given.items() if isinstance(given, dict) else ():
        if name not in kept.fighters and isinstance(keys, dict):
            sound = {
                key: value for key, value in keys.items() if key != "port" and read({key: value})
            }
            for fault in fighter_faults(read(sound) or FighterEntry(), kept.host, {}):
                if re.split(r"\W", fault)[0] in sound:
                    yield f"fighters.{name}.{fault}"


def _faults(config: BuildConfig, workspace: Workspace) -> Iterator[str]:
    named = {"host": config.host} if config.host else {}
    named |= {f"merge[{n}]": name for n, name in enumerate(config.merge)}
    named |= {f"fighters.{name}.donor": e.donor for name, e in config.fighters.items() if e.donor}
    for key, name in named.items():
        if name not in workspace.sets and name not in workspace.unlisted:
            yield f"{key}: {no_set(name, workspace.sets)}"
    for name, fighter in config.fighters.items():
        for fault in fighter_faults(fighter, config.host, workspace.ports):
            yield f"fighters.{name}.{fault}"
    for name, sheet in config.sheets.items():
        yield from (f"sheets.{name}.{fault}" for fault in sheet_faults(sheet))
    yield from (f"fighters: {fault}" for fault in case_faults(config.fighters))
    yield from material.merge_faults(config.merge, config.host, workspace)
    yield from material.faults(config.binaries, config.code, config.hooks, config.patches)
    if config.board not in (None, *(boards := [profile.name for profile in PROFILES])):
        yield f"board: is none of {', '.join(boards)}"
    for section in ("fighters", "sheets", "binaries", "code", "hooks", "patches"):
        for name in filterfalse(is_id, getattr(config, section)):
            yield f"{section}.{name[:80]!r}: use up to 64 letters, digits, - and _ in a name"
    if config.ledger is not None and not is_id(config.ledger):
        yield "ledger: use up to 64 letters, digits, - and _"
