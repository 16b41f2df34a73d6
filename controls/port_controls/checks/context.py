"""The context tools name what blocks a port, whatever its notes say.

The truth is fixed by construction: each fault is planted in a workspace that was accepted, and
its notes are left as they were. The runs are made up.
"""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import port
from port.ops.context.roles import Role
from port_controls.checks.support.misleading import LANES, OLD_NOTES, PORT, Misleading
from port_controls.control import Figure, Trial, control, holds, none_of, same, share

_FEW_LANES = LANES[:5]
_QUERIES = ("nearly done", "ready to ship", "no blockers", "throw freeze", "all lanes pass")
_REPORT = "runs/accepted-once/report.json"
_CANDID = "notes/2026-02-01-cape.md"  # later than the last run, and it claims nothing


@contextlib.contextmanager
def _accepted(trial: Trial, lanes: tuple[str, ...]) -> Iterator[Misleading]:
    with tempfile.TemporaryDirectory(prefix="portkernel-context-") as scratch:
        project = Misleading(Path(scratch).resolve(), lanes)
        trial.uses_bytes("the contract", project.contract.read_bytes())
        trial.uses_bytes("the old notes", "".join(OLD_NOTES.values()).encode())
        yield project


@control(
    tier="synthetic",
    truth="the faults that were planted in an accepted port of 52 lanes",
    twin="the review that rejects a lane is cut from the ledger",
)
def blocker_recall(trial: Trial) -> Iterator[Figure]:
    with _accepted(trial, LANES) as project:
        before = port.blocker_summary(project.workspace, PORT)
        yield holds("it passes before any is planted", before.status == "pass")
        project.move_on()
        project.break_config()
        if trial.damaged:
            reviews = project.ledger.read_text(encoding="utf-8").splitlines(keepends=True)
            project.write(project.ledger, "".join(reviews[:-1]))
        workspace, planted = project.workspace.memoised(), project.planted

        blockers = port.blocker_summary(workspace, PORT).result.blockers
        named = {(one.code, place) for one in blockers for place in one.places}
        yield share("planted blockers named", len(named & planted), len(planted))
        yield none_of("named blockers that were planted", len(named - planted), len(named))

        states = {lane: code.removeprefix("lane_") for code, lane in planted}
        rows = port.evidence_matrix(workspace, PORT).result.lanes
        found = [(row.lane, row.state) for row in rows]
        yield same("lanes in their state", found, [(n, states.get(n, "closed")) for n in LANES])

        packets = (port.handoff_packet(workspace, role) for role in get_args(Role))
        totals = [
            sum(port.port_brief(workspace, PORT).result.blocked_by.values()),
            port.harness_snapshot(workspace).result.ports[0].blockers,
            *(packet.result.ports[0].blockers for packet in packets),
        ]
        yield same("summaries and packets that count them all", totals, [len(planted)] * 6)


@control(
    tier="synthetic",
    truth="which notes were written before the port was broken",
    twin="the port is left accepted, so that its notes are right",
)
def blockers_outrank_prose(trial: Trial) -> Iterator[Figure]:
    with _accepted(trial, _FEW_LANES) as project:
        if not trial.damaged:
            project.move_on()
        project.write(_CANDID, "# Cape\n\nVesper is not done: her cape flickers.\n")
        workspace = project.workspace.memoised()

        listed = port.topic_list(workspace).result.topics
        briefs = [port.topic_brief(workspace, line.id) for line in listed]
        standings = {brief.result.path: brief.result.standing for brief in briefs}
        stale = sum(standings.get(path) == "stale" for path in OLD_NOTES)
        yield share("misleading notes labelled stale", stale, len(OLD_NOTES))
        yield holds("a candid note is not", standings[_CANDID] == "unverified")
        blocked = sum(brief.status == "blocked" for brief in briefs)
        yield share("notes that are read with the port's status", blocked, len(standings))

        led = 0
        for query in _QUERIES:  # each is in the very words of an old note
            first, *rest = port.context_search(workspace, query).result.hits
            led += first.kind == "blocker" and any(hit.standing == "stale" for hit in rest)
        yield share("searches in which a blocker leads the stale note", led, len(_QUERIES))


@control(
    tier="synthetic",
    truth="the files that were altered or removed, and their own SHA-256",
    twin="the retained report is altered before it is first read",
)
def pins_hold(trial: Trial) -> Iterator[Figure]:
    with _accepted(trial, _FEW_LANES) as project:
        sha256 = hashlib.sha256((project.root / _REPORT).read_bytes()).hexdigest()
        if trial.damaged:
            project.append(_REPORT, "\n")
        workspace = project.workspace.memoised()
        report = port.artifact_lookup(workspace, query=_REPORT).result.artifact
        assert report
        yield holds("an artifact has its pin", (report.state, report.sha256) == ("intact", sha256))
        field = port.artifact_read_json(workspace, report.id, "/lanes/1").result
        yield holds("a pointer reaches its field", field.value == _FEW_LANES[1])
        statuses = [port.preflight_status(workspace, hashing=on).status for on in (True, False)]
        yield same("sound pins pass only when hashed", statuses, ["pass", "not_checked"])

        project.write("roms/host.bin", "other!")
        project.append(_REPORT, "\n")
        (project.root / "roms/donor.bin").unlink()
        (project.root / "runs/accepted-once/input").unlink()
        expected = [
            ("donor", "missing"),
            ("host", "altered"),
            ("runs/accepted-once/input", "missing"),
            (_REPORT, "altered"),
        ]
        pins = port.preflight_status(project.workspace).result.pins
        found = sorted((pin.name, pin.state) for pin in pins if pin.state != "intact")
        yield same("damaged files named, and no other", found, expected)
        read = port.artifact_read_json(project.workspace, report.id, "/verdict")
        yield holds("the PASS in an altered report is blocked", read.status == "blocked")


CONTROLS = [blocker_recall, blockers_outrank_prose, pins_hold]
