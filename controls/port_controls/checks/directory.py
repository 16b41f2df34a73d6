"""Directory rows and fighters' material, against what linkers know."""

from collections.abc import Iterator

import attrs

from port.analysis.rom import Rom
from port.core import masks
from port.core.ranges import Range
from port.fighters.ownership import find_ownership, material
from port.fighters.rows import directory_rows
from port.fighters.rows.verdicts import judge
from port_controls.checks.support.table_inputs import linked_sample, lua_pointers, lua_rom, patched
from port_controls.control import Figure, Trial, control, holds, none_of, same, share
from port_controls.inputs.compiled import HIGH, LOW
from port_controls.samples import DONOR, HOST, SAMPLES, Sample, truth
from port_controls.samples.cast import Variant

BUILDS: list[tuple[Sample, Variant | None]] = [(HOST, None), (HOST, "revised"), (DONOR, None)]


def _redirected(rom: Rom, sample: Sample, table: str, id: int, target: int) -> Rom:
    known = truth(sample).id_tables[table]
    return patched(rom, {(known.rows[id // 2].address, known.view): target.to_bytes(4)}, sample)


@control(
    tier="sample",
    truth="the linker's address, content, target and owner of every row",
    twin="one of Bruin's rows points at Marlin's palette",
)
def sample_rows(trial: Trial) -> Iterator[Figure]:
    for sample, variant in BUILDS:
        rom, tables = linked_sample(trial, sample, variant), truth(sample, variant).id_tables
        if trial.damaged:
            rom = _redirected(rom, sample, "palettes", 4, truth(sample).symbols["colours_marlin"])
        ids = sorted({row.id for table in tables.values() for row in table.rows})
        answers = {id: directory_rows(rom, id) for id in ids}
        found = {(row.table, id): row for id in ids for row in answers[id].result.rows}
        known = {(name, row.id): row for name, table in tables.items() for row in table.rows}
        name = rom.image.name
        yield same(
            f"{name}: rows read right",
            [(found[key].address, found[key].value, found[key].target) for key in known],
            [(row.address, row.data, row.target) for row in known.values()],
        )
        links = [key for key, row in known.items() if row.target is not None]
        yield same(
            f"{name}: pointers given to their owner",
            [(found[key].verdict, found[key].whose) for key in links],
            [
                ("own", ()) if (of := known[key].aliases) is None else ("alias", (of,))
                for key in links
            ],
        )
        yield same(
            f"{name}: rows rightly within or past their table",
            [row.verdict in ("past_end", "folded") for row in found.values()],
            [key not in known for key in found],
        )
        cast = {fighter.id for fighter in sample.fighters}
        yield same(
            f"{name}: fighters that pass, and unfinished ids that are blocked",
            [answers[id].status for id in ids],
            ["pass" if id in cast else "blocked" for id in ids],
        )
        if copies := [k for k, row in known.items() if row.target is None and row.aliases]:
            caught = sum(known[key].aliases in found[key].whose for key in copies)
            yield share(f"{name}: copied values found", caught, len(copies))


@control(
    tier="sample",
    truth="the source's own account of the spare id, and the linker's symbols",
    twin="the spare id is taken for one of the original cast",
)
def new_id_failures(trial: Trial) -> Iterator[Figure]:
    """With only the plugin's tables, as a porter would have them."""
    rom, symbols = linked_sample(trial, HOST, every_table=False), truth(HOST).symbols
    new = False if trial.damaged else None
    answer = directory_rows(rom, HOST.spare, new=new)
    blocked = answer.status == "blocked" and answer.result.alias_of == HOST.spare_aliases
    yield holds("the spare id is blocked as a copy", blocked)
    inner = {"palettes": symbols["colours_quill"] + 32, "special_code": symbols["cast_quill"]}
    caught = 0
    for table, target in inner.items():
        rows = directory_rows(_redirected(rom, HOST, table, HOST.spare, target), HOST.spare).result
        caught += [(r.verdict, r.whose) for r in rows.rows if r.table == table] == [
            ("inside", (6,))
        ]
    yield share("pointers into the middle of Quill found", caught, len(inner))
    alarms = [directory_rows(rom, fighter.id).findings for fighter in HOST.fighters]
    yield none_of("fighters with no finding", sum(map(bool, alarms)), len(alarms))


@control(
    tier="sample",
    truth="the owner of every byte, from the source files that the linker placed",
    twin="the table of animations is not declared",
)
def sample_material(trial: Trial) -> Iterator[Figure]:
    for every_table, which in ((True, "every table"), (False, "the plugins' tables")):
        owned = found = right = others = code = code_found = viewed = 0
        for sample in SAMPLES:
            rom, known = linked_sample(trial, sample, every_table=every_table), truth(sample)
            if trial.damaged and rom.game:
                tables = tuple(t for t in rom.game.tables if t.name != "animations")
                rom = Rom(rom.image, attrs.evolve(rom.game, tables=tables))
            whole = rom.program.range

            def mask(spans: Iterator[Range], whole: Range = whole) -> masks.Mask:
                return masks.from_ranges(spans, whole)

            for fighter in sample.fighters:
                pieces = material(rom, fighter.id).private
                own = [piece for piece in known.owned if piece.owner == fighter.id]
                mine, theirs = mask(p.range for p in pieces), mask(p.range for p in own)
                owned += theirs.sum()
                found += mine.sum()
                right += (mine & theirs).sum()
                rivals = (p.range for p in known.owned if p.owner not in (None, fighter.id))
                others += (mine & mask(rivals)).sum()
                instructions = mask(p.range for p in own if p.kind == "code")
                code += instructions.sum()
                code_found += (
                    instructions & mask(p.range for p in pieces if p.kind == "code")
                ).sum()
                for view in ("opcode", "data"):
                    said = mask(p.range for p in pieces if p.view == view)
                    viewed += (said & mask(p.range for p in own if p.view == view)).sum()
        floor = 0.99 if every_table else 0.95
        yield share(f"{which}: fighters' bytes found", right, owned, floor=floor)
        yield share(f"{which}: fighters' code found", code_found, code)
        yield share(f"{which}: private bytes that are the fighter's", right, found, floor=0.99)
        yield none_of(f"{which}: private bytes that are no other fighter's", others, found)
        yield share(f"{which}: bytes found in the right view", viewed, right)


@control(
    tier="third_party",
    truth="the relocations and symbols of Lua's arrays of pointers, in two links",
    twin="one function pointer is replaced by its neighbour",
)
def lua_rows(trial: Trial) -> Iterator[Figure]:
    for base in (LOW, HIGH):
        rom, pointers = lua_rom(trial, base), lua_pointers(base)
        assert rom.game
        functions = next(table for table in rom.game.tables if table.name == "strlib.code")
        first, third = functions.address, functions.address + 2 * functions.stride
        copied = patched(rom, {(third, "data"): pointers[first].to_bytes(4)})
        ownership = find_ownership(copied if trial.damaged else rom, rom.game)
        targets, linked, repeats, twins = [], [], [], []
        for table in rom.game.tables:
            slots = [table.address + table.stride * id for id in range(table.count or 0)]
            column = [pointers.get(slot) for slot in slots]
            for id, target in enumerate(column):
                row = judge(ownership, table, id)
                targets.append((row.address, row.target))
                linked.append((slots[id], target))
                if target is not None and column.index(target) < id:
                    repeats.append(row.verdict != "own" and column.index(target) in row.whose)
                elif target is not None:
                    twins.append(row.verdict in ("alias", "invalid", "empty", "past_end"))
        yield same(f"at {base:#x}: rows read right", targets, linked)
        yield share(f"at {base:#x}: repeated pointers found", sum(repeats), len(repeats))
        yield none_of(f"at {base:#x}: other pointers not called aliases", sum(twins), len(twins))
    rows = directory_rows(copied, 2, new=True).result.rows
    planted = [(row.verdict, row.whose) for row in rows if row.table == functions.name]
    yield holds("a planted alias is found", planted == [("alias", (0,))])


CONTROLS = [sample_rows, new_id_failures, sample_material, lua_rows]
