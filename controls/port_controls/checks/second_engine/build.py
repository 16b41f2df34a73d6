"""Ports between the second engine's games, by the scripted porter, played in MAME."""

import functools
from collections.abc import Iterator
from pathlib import Path

import attrs

from port.boards.load import load_image
from port.build.compose import compose
from port.build.sets import write_zip
from port.plan.model import Plan
from port_controls.checks.second_engine.games import NOTHING_HARD, WITH_CAPCOM, port_files
from port_controls.control import Figure, Trial, control, holds, none_of, share
from port_controls.second_engine.judge import fights
from port_controls.second_engine.judge.audit import audit
from port_controls.second_engine.judge.play import Comparison
from port_controls.second_engine.porter.port_files import PortFiles
from port_controls.second_engine.porter.run import Port, port
from port_controls.second_engine.report import MOST_FINDINGS, MOST_LINES

_ported = functools.cache(port)


def _written(made: PortFiles, plan: Plan) -> Path:
    path = made.root / "damaged" / f"{made.pair.host.side.set_name}.zip"
    path.parent.mkdir(exist_ok=True)
    write_zip(path, compose(plan.host.image, plan.board, plan.edits, plan.tile_edits).files)
    return path


def _judged(made: PortFiles, plan: Plan, built: Path) -> Iterator[Figure]:
    pair = made.pair
    found = audit(pair, plan, load_image(built).program)
    note = "".join(found.faults[:1])
    yield none_of("statements as the linker has them", len(found.faults), found.checked, note=note)
    yield from _played("the fighter", fights.fighter(pair, made.archive(pair.donor), built))
    yield from _played("the host's cast", fights.cast(pair, made.archive(pair.host), built))


def _played(who: str, played: Comparison) -> Iterator[Figure]:
    note = "".join(played.faults[:1])
    yield share(f"{who}: states as at home", played.same_states, played.ticks, note=note)
    yield share(f"{who}: pictures as at home", played.same_pictures, played.pictures)


@control(
    tier="sample",
    truth="the linker, and MAME playing the donor and the untouched host",
    twin="the build lacks the fighter's tiles",
)
def second_engine_port(trial: Trial) -> Iterator[Figure]:
    """With declared formats and the hard features off."""
    made = port_files(trial, NOTHING_HARD)
    ported = _ported(made)
    built, plan = ported.out, ported.plan
    yield holds("it is built", built, note=", ".join(sorted({f.code for f in ported.left_open})))
    if trial.damaged:
        built = _written(made, attrs.evolve(plan, tile_edits=()))
    if built:
        yield from _judged(made, plan, built)


@control(
    tier="sample",
    truth="the same, and the generator's answer to each finding",
    twin="the build lacks its edits in the data view",
)
def second_engine_hard_port(trial: Trial) -> Iterator[Figure]:
    """With every feature on, and only names, ids, the id field and the roster declared."""
    made = port_files(trial, WITH_CAPCOM, "bare")
    ported = _ported(made)
    built, plan = ported.out, ported.plan
    yield holds("it is built", built, note=", ".join(sorted({f.code for f in ported.left_open})))
    yield from _questions(made, ported)
    if trial.damaged:
        edits = tuple(edit for edit in plan.edits if edit.view == "opcode")
        built = _written(made, attrs.evolve(plan, edits=edits))
    if built:
        yield from _judged(made, plan, built)


def _questions(made: PortFiles, ported: Port) -> Iterator[Figure]:
    lines, grades = made.config_lines, list(ported.asked.values())
    for what, count, most in (
        ("config lines", lines, MOST_LINES),
        ("findings", len(grades), MOST_FINDINGS),
    ):
        yield holds(f"at most {most} {what}", count <= most, note=f"{count} {what}")
    true = len(grades) - grades.count("false_alarm")
    yield share("findings that are no false alarm", true, len(grades), floor=0.67)
