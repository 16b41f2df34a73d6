"""The questions that operations.py asks, each written once for all three front ends."""

from typing import NamedTuple

import port
from port.cli.main import build_parser
from port.ops.context.text import file_id
from port.ops.context.tools import CONTEXT_OPERATIONS
from port.ops.registry import OPERATIONS
from port.ops.support.arguments import ROM

# They set things up, or wait for MAME or a client.
_NOT_TIMED = {"demo", "init", "plugin", "rig", "controls", "serve", "completion"}
_DECLARED = {one.declared.command: one for one in (*OPERATIONS, *CONTEXT_OPERATIONS)}
NOTE = "NOTES.md"


class Job(NamedTuple):
    name: str
    command: str | None = None
    python: object = None  # a function of the workspace
    tool: tuple[str, dict] | None = None


def jobs(games, root):
    """In the order of a porter's work, so each finds in the cache what the earlier ones left."""
    donor, host, name, spare = games
    opened = port.open_workspace(root)
    entry, archive = opened.ports[name], opened.sets[host].path
    fighter, built = entry.fighter, f"out/{archive.rpartition('/')[2]}"
    receipt = file_id(f"receipts/builds/{name}.json")

    def measure(w):
        sets = {"donor": w.rom(donor), "host": w.rom(host)}
        return port.measure_port(**sets, fighter=fighter, host_id=entry.host_id)

    found = [
        _declared("identify", rom=host),
        _declared("survey", rom=host),
        _declared("read", rom=host, at="0x1000"),
        _declared("read", "read --references", rom=host, range="0x400:0x8000", references=True),
        _declared("read", "read --find", rom=host, find="4e75"),
        _declared("discover", rom=host),
        _declared("rows", rom=host, fighter=hex(spare)),
        _declared("idsafety", rom=host, id=hex(spare)),
        _declared("capacity", rom=host, blocks=[4096], tiles=True),
        _declared("capacity", "capacity --ram", rom=host, ram=True),
        _declared("rebase", rom=host, ranges=["0x400:0x8000"], to=["0xf0000"]),
        _declared("footprint", rom=donor, fighter=fighter),
        _declared("layouts", rom=donor),
        _declared("tiles", rom=donor, fighter=fighter, host=host),
        _declared("match", donor=donor, host=host),
        _declared("idtables", old=host, new=donor),
        Job("measure", f"measure {name}", measure),
        _declared("check", build=name),
        Job("build", f"build {name}", lambda w: port.build_set(w, name)),
        _declared("ledger"),
        _declared("facts"),
        Job("acceptance", f"acceptance {name}", lambda w: port.acceptance(w, name)),
        _declared("blocker_summary", "status", port=name)._replace(command=f"status {name}"),
        Job("report", f"report {name}"),
        Job("export", "export --print"),
        Job(
            "package create",
            f"package create {name} --out port.json",
            lambda w: port.create_package(w, name, w.root / "port.json"),
        ),
        Job(
            "package apply",
            f"package apply port.json {opened.sets[donor].path} {archive} --out again/set.zip",
        ),
        Job("patch create", f"patch create {archive} {built} --allow-game-bytes --out p.bps.zip"),
        Job("patch apply", f"patch apply {archive} p.bps.zip --out patched/set.zip"),
        _declared("merge", original=host, hacks=[host, host])._replace(
            command=f"merge {host} {built} {host}"
        ),
        Job(
            "picture",
            f"picture {donor} --fighter {fighter} --out fighter.png",
            lambda w: port.picture(w.rom(donor), fighter=fighter),
        ),
        Job("labels", f"labels {host} --format ghidra --out labels.py"),
        Job("dump", f"dump {host} --view gfx --out graphics.bin"),
        Job("plugins", "plugins"),
        _declared("harness_snapshot"),
        _declared("port_brief", port=name),
        _declared("evidence_matrix", port=name),
        _declared("preflight_status"),
        _declared("context_search", query="what blocks the build"),
        _declared("artifact_lookup", query="receipts"),
        _declared("artifact_read_json", artifact=receipt),
        _declared("handoff_packet", role="parity_analysis"),
        _declared("topic_list"),
        _declared("topic_brief", topic=file_id(NOTE)),
        Job("server_manifest", tool=("server_manifest", {})),
    ]
    _check_complete(found)
    return found


def _declared(command, title=None, /, **given):
    """An operation's command line, call and tool all follow from its signature."""
    operation = _DECLARED[command]
    parameters = [one for one in operation.parameters if one.name in given]
    words = [command]
    for one in parameters:
        flag = [] if one.positional else [f"--{one.flag}"]
        for value in given[one.name] if one.many else [given[one.name]]:
            words += flag if value is True else [*flag, str(value)]

    def call(workspace):
        values = dict(given)
        for one in (one for one in parameters if one.spelling is ROM):
            ids = given[one.name]
            values[one.name] = [*map(workspace.rom, ids)] if one.many else workspace.rom(ids)
        return operation.function(*[workspace] * operation.takes_workspace, **values)

    line = " ".join(words) if operation in OPERATIONS else None
    return Job(title or command, line, call, (operation.declared.tool, given))


def _check_complete(found):
    [commands] = build_parser()._subparsers._group_actions
    wanted = {*commands.choices, *(one.declared.tool for one in _DECLARED.values())} - _NOT_TIMED
    timed = {job.command.split()[0] for job in found if job.command}
    if missing := wanted - timed - {job.tool[0] for job in found if job.tool}:
        raise SystemExit(f"benchmarks/_jobs.py has no job for {', '.join(sorted(missing))}")
