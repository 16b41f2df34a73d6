"""The engine match, on programs whose symbols it is never shown."""

import functools
import hashlib
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from port.analysis.match.carry import carry, workspace_lines
from port.analysis.match.model import LIKELY, SURE
from port.analysis.match.run import EngineMatch, match_engines
from port.analysis.rom import Rom
from port.games.declare import overlay
from port.m68k.decode import SP, Operand, decode
from port.m68k.forms import Mode
from port_controls.checks.second_engine.match import second_engine
from port_controls.checks.support.loaded import raw_rom
from port_controls.checks.support.table_inputs import linked_sample, patched
from port_controls.control import Figure, Trial, control, holds, none_of, same, share
from port_controls.inputs import aros, aros_2013
from port_controls.inputs.cache import Binary
from port_controls.inputs.compiled import Program, link
from port_controls.inputs.lua_sibling import sibling
from port_controls.samples import DONOR, HOST, truth
from port_controls.samples.answers import Truth

_A4, _A5, _A6 = 12, 13, 14
_GLOBALS = 0xFF8000  # the sample games' a5
# What the sample games' sources make differ inside a shared routine.
_EDITED = {
    "blocks_banked": "constant",  # the tile bias
    "throw_release": "constant",  # who is heavy
    "fighter_health": "table",
    "shot_launch": "table",
    "act_walk": "code",
    "act_fly": "code",
    "wound": "code",
}


def _operands(rom: Rom, addresses: Iterable[int]) -> Iterator[tuple[int, Operand]]:
    for address in addresses:
        instruction = decode(rom.program.opcodes, address, rom.program.base)
        yield from ((address, operand) for operand in (instruction.operands if instruction else ()))


def _fighters_code(known: Truth) -> list[int]:
    pieces = (known.at(address) for address in known.instructions)
    owned = zip(known.instructions, pieces, strict=True)
    return [address for address, piece in owned if piece and piece.owner is not None]


@control(
    tier="sample",
    truth="the linker's symbols: an engine routine, global, field or table has one name in both",
    twin="the host's sound_effect and sound_voice trade their constants",
)
def sample_engines(trial: Trial) -> Iterator[Figure]:
    ours, theirs = truth(DONOR), truth(HOST)
    donor, host = (Rom(linked_sample(trial, sample).image) for sample in (DONOR, HOST))  # no plugin
    if trial.damaged:
        effect, voice = (theirs.symbols[name] + 2 for name in ("sound_effect", "sound_voice"))
        traded = {(effect, "opcode"): b"\x20\0", (voice, "opcode"): b"\x10\0"}
        host = patched(host, traded, HOST)  # type: ignore[arg-type]
    match = match_engines(donor, host)

    def right(names: Iterable[str]) -> list[bool]:
        return [match.twin(ours.symbols[name]).settled == theirs.symbols[name] for name in names]

    shared = [name for name in ours.functions if name in theirs.functions]
    planted = {trap.address for trap in ours.traps if trap.kind == "near_twin"}
    near = [n for n in shared if any(at in r for r in ours.functions[n].code for at in planted)]
    yield share("near-twins told apart", sum(right(near)), len(near))
    uses = list(_operands(donor, _fighters_code(ours)))
    called = [name for name in shared if any(o.value == ours.symbols[name] for _, o in uses)]
    yield share("engine routines that fighters use mapped", sum(right(called)), len(called))
    yield share("shared routines mapped", sum(right(shared)), len(shared))
    twins = [match.twin(ours.symbols[name]) for name in shared]
    sure = sum(twin.confidence == "sure" for twin in twins)
    yield share("shared routines that are sure", sure, len(shared), floor=0.9)
    private = [match.twin(f.address) for n, f in ours.functions.items() if n not in shared]
    claimed = sum(twin.settled is not None for twin in private)
    yield none_of("the donor's own routines given no twin", claimed, len(private))

    moved = [match.twin(at).settled == theirs.globals[name] for name, at in ours.globals.items()]
    yield share("globals mapped", sum(moved), len(moved))
    shifted = [match.field(at).settled == theirs.fields[name] for name, at in ours.fields.items()]
    yield share("fields mapped", sum(shifted), len(shifted))
    in_host = {offset: theirs.fields[name] for name, offset in ours.fields.items()}
    operands = [
        match.field(o.value, at=at).settled == in_host[o.value]
        if o.register != _A5
        else match.twin(_GLOBALS + o.value).settled is not None
        for at, o in uses
        if o.mode is Mode.DISP and o.register in (_A4, _A5, _A6)
    ]
    yield share("field and global operands in fighters' code mapped", sum(operands), len(operands))
    tables = [name for name, table in ours.id_tables.items() if table.owner is None]
    yield share("the engine's id tables mapped", sum(right(tables)), len(tables))

    def kinds(name: str) -> set[str]:
        return {found.kind for found in match.differences_in(ours.symbols[name])}

    reported = [kind in kinds(name) for name, kind in _EDITED.items()]
    yield share("known differences reported", sum(reported), len(reported))
    alarms = sum(bool(kinds(name)) for name in near)
    yield none_of("unchanged near-twins with no difference", alarms, len(near))


@control(
    tier="sample",
    truth="the linker's symbols in the host and in its revised build",
    twin="in the revised build, fighter_data loads the palettes in place of the animations",
)
def sample_revision(trial: Trial) -> Iterator[Figure]:
    before, after = truth(HOST), truth(HOST, "revised")
    old, new = linked_sample(trial, HOST), Rom(linked_sample(trial, HOST, "revised").image)
    assert old.game
    if trial.damaged:
        start = after.symbols["fighter_data"]
        code = new.program.read(start, 0x20, "opcode")
        operand = start + code.index(after.symbols["animations"].to_bytes(4))
        new = patched(new, {(operand, "opcode"): after.symbols["palettes"].to_bytes(4)}, HOST)
    match = match_engines(old, new)
    pasted = tomllib.loads("\n".join(workspace_lines(match, carry(match))))
    [declared] = pasted["sets"].values()
    game = overlay(None, declared["game"], "the carried TOML")
    yield same(
        "tables and readers carried into a workspace",
        sorted((table.name, table.address, table.reader) for table in game.tables),
        sorted((table.name, table.address, table.reader) for table in after.id_tables.values()),
    )
    labels = [game.labels.get(name) == after.symbols[name] for name in old.game.labels]
    yield share("labels carried", sum(labels), len(labels))
    stale = sum(
        table.count not in (None, after.id_tables[table.name].count) for table in game.tables
    )
    yield none_of("tables with no stale count", stale, len(game.tables))
    yield holds("record formats carried", game.records == old.game.records)
    moved = [f for name, f in before.functions.items() if f.address != after.symbols[name]]
    found = sum(match.twin(f.address).settled == after.symbols[f.name] for f in moved)
    yield share("moved routines carried", found, len(moved))
    twins = zip(sorted(before.instructions), sorted(after.instructions), strict=True)
    placed = sum(match.twin(ours).settled == theirs for ours, theirs in twins)
    yield share("instructions carried", placed, len(before.instructions))


_surveyed_once = functools.cache(raw_rom)


def _rom(binary: Binary) -> Rom:
    return _surveyed_once(binary.data, binary.base)


def _scrambled(binary: Binary) -> Rom:
    """With its first 64 KiB alone, in pieces of 32 bytes that are out of order."""
    pieces = np.frombuffer(binary.data, np.uint8)[:0x10000].reshape(-1, 32)
    order = np.argsort([hashlib.sha256(bytes(piece)).digest() for piece in pieces], kind="stable")
    return raw_rom(pieces[order].tobytes(), binary.base, entries=[binary.base])


def _names(program: Program) -> dict[int, str]:
    """Without the suffixes of the compiler's specialised copies."""
    symbols = program.truth.functions + program.truth.stubs
    return {s.address: re.sub(r"\.(isra|constprop)\.\d+", "", s.name) for s in symbols}


def _by_name(match: EngineMatch, old: Program, new: Program) -> tuple[list[bool], list[bool]]:
    """Whether each surviving function has its right twin, and whether each sure match is right."""
    ours, theirs = _names(old), _names(new)
    # A function that was removed but is still called has become a stub.
    surviving = {theirs[symbol.address] for symbol in new.truth.functions}
    listed = {twin.donor: twin for twin in match.functions}
    matched = [
        at in listed and theirs.get(listed[at].settled or -1) == ours[at]
        for at in (symbol.address for symbol in old.truth.functions)
        if ours[at] in surviving
    ]
    sure = [
        twin.donor in ours and theirs.get(twin.host or -1) == ours[twin.donor]
        for twin in listed.values()
        if twin.confidence == "sure"
    ]
    return matched, sure


def _instruction_twins(old: Program, new: Program) -> Iterator[tuple[int, int]]:
    """Of functions with one name, and the same first word in every instruction."""
    bodies: dict[tuple[str, bytes], list[list[int]]] = defaultdict(list)
    for program in (old, new):
        starts = np.array(program.truth.instructions)
        words = np.frombuffer(program.data, ">u2", len(program.data) // 2)
        for symbol in program.truth.functions:
            own = starts[slice(*starts.searchsorted((symbol.span.start, symbol.span.end)))]
            bodies[symbol.name, words[(own - program.base) // 2].tobytes()].append(own.tolist())
    for found in bodies.values():
        if len(found) == 2:
            yield from zip(*found, strict=True)


@control(
    tier="third_party",
    truth="Lua's symbols, and the compiler's offsets, before and after fields were inserted in "
    "four structs, functions removed and the link order shuffled",
    twin="the edited Lua is cut short and scrambled",
)
def lua_sibling(trial: Trial) -> Iterator[Figure]:
    old, new = trial.uses(link("lua")), trial.uses(sibling().program)
    donor, host = _rom(old), _scrambled(new) if trial.damaged else _rom(new)
    match = match_engines(donor, host)
    matched, sure = _by_name(match, old, new)
    yield share("surviving functions matched", sum(matched), len(matched), floor=0.98, target=0.95)
    yield share("sure matches that are right", sum(sure), len(sure), floor=0.995, target=0.995)

    shifts = [(ours, theirs) for ours, theirs in sibling().offsets.values() if ours != theirs]
    answers = [(match.field(ours), theirs) for ours, theirs in shifts]
    named = sum(theirs in (t.host, *(rival.host for rival in t.rivals)) for t, theirs in answers)
    yield share("shifted fields named, as the answer or a rival", named, len(shifts), target=1)
    misled = sum(t.confidence == "sure" and t.host != theirs for t, theirs in answers)
    yield none_of("shifted fields with no wrong sure answer", misled, len(shifts))
    twins = dict(_instruction_twins(old, new))
    operands = zip(_operands(donor, twins), _operands(host, twins.values()), strict=True)
    recovered = [
        match.field(ours.value, at=at).settled == theirs.value
        if donor.survey.code[at - old.base]
        else False
        for (at, ours), (_, theirs) in operands
        if ours.mode is Mode.DISP and ours.register != SP and (ours.value, theirs.value) in shifts
    ]
    yield share(
        "shifts recovered for a given instruction", sum(recovered), len(recovered), floor=0.98
    )


@control(
    tier="third_party",
    truth="Lua's symbols at -Os, and the edited Lua's at -O2",
    twin="the edited Lua is cut short and scrambled",
)
def lua_recompiled(trial: Trial) -> Iterator[Figure]:
    """Nearly every function differs, which tempts a matcher to be sure of too much."""
    old, new = trial.uses(link("lua", optimise="-Os")), trial.uses(sibling().program)
    match = match_engines(_rom(old), _scrambled(new) if trial.damaged else _rom(new))
    matched, sure = _by_name(match, old, new)
    yield share("surviving functions matched", sum(matched), len(matched), floor=0.66)
    yield share("sure matches that are right", sum(sure), len(sure), floor=0.99, target=0.995)


@control(
    tier="third_party",
    truth="none: AROS ships no symbols, so this records the share matched from 2013 to 2015",
    twin="the ROM of 2015 is cut short and scrambled",
)
def aros_years(trial: Trial) -> Iterator[Figure]:
    old, new = trial.uses(aros_2013.main()), trial.uses(aros.main())
    match = match_engines(_rom(old), _scrambled(new) if trial.damaged else _rom(new))
    routines, instructions = match.routines.grade, match.grade
    yield share(
        "routines sure or likely", int(np.sum(routines >= LIKELY)), len(routines), floor=0.9
    )
    yield share("routines sure", int(np.sum(routines == SURE)), len(routines), floor=0.65)
    yield share(
        "instructions placed", int(np.sum(instructions >= LIKELY)), len(instructions), floor=0.85
    )


CONTROLS = [sample_engines, sample_revision, lua_sibling, lua_recompiled, aros_years, second_engine]
