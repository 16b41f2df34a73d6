"""Id safety, against the traps that the sample games' source marks."""

import functools
from collections.abc import Iterator

import attrs

from port.analysis.rom import Rom
from port.study.id_safety.model import Hazard
from port.study.id_safety.run import check_id_safety
from port_controls.checks.second_engine.idsafety import second_engine
from port_controls.checks.support.table_inputs import linked_sample, patched
from port_controls.control import Figure, Trial, control, holds, none_of, same, share
from port_controls.samples import DONOR, HOST, truth
from port_controls.samples.answers import Trap
from port_controls.samples.cast import Sample

_NOP = bytes.fromhex("4e71")
_REPORTED_AS = {
    "id_mask": "mask",
    "id_range_check": "range_check",
    "id_compare": "comparison",
    "id_bit_set": "bit_set",
    "id_copy": "copy",
    "table_after_reader": "cannot_grow",
    "tables_back_to_back": "cannot_grow",
    "table_in_fighter": "victim_table",
}


@functools.cache
def _no_tables(rom: Rom) -> Rom:
    """The cast and the id field, and nothing else."""
    assert rom.game
    game = attrs.evolve(rom.game, tables=(), records={}, bank_table=None, labels={})
    return Rom(rom.image, game)


def _game(trial: Trial, sample: Sample) -> Rom:
    return _no_tables(linked_sample(trial, sample, every_table=False))


def _traps(sample: Sample, *kinds: str) -> list[Trap]:
    return [trap for trap in truth(sample).traps if trap.kind in kinds]


def _is_at(hazard: Hazard, trap: Trap, sample: Sample) -> bool:
    """A bit set's mark may stand on the instruction that loads it, and a table's on its padding."""
    slack = truth(sample).instructions.get(trap.address, 1) if trap.kind == "id_bit_set" else 1
    return hazard.kind == _REPORTED_AS[trap.kind] and 0 <= hazard.address - trap.address <= slack


@control(
    tier="sample",
    truth="the id traps marked in both games' source, and the linker's rows",
    twin="one of the host's masks is replaced by no-ops",
)
def planted_traps(trial: Trial) -> Iterator[Figure]:
    for sample in (HOST, DONOR):
        rom, traps = _game(trial, sample), _traps(sample, *_REPORTED_AS)
        if trial.damaged:
            rom = patched(rom, {(_traps(sample, "id_mask")[0].address, "opcode"): 2 * _NOP}, sample)
        hazards = check_id_safety(rom, 0x0A).result.hazards[:]
        reported = sum(any(_is_at(h, trap, sample) for h in hazards) for trap in traps)
        yield share(f"{sample.name}: planted id traps reported", reported, len(traps), target=1)
        in_code = [h for h in hazards if h.address in truth(sample).instructions]
        unplanted = sum(not any(_is_at(h, trap, sample) for trap in traps) for h in in_code)
        yield none_of(
            f"{sample.name}: reported instructions that are traps", unplanted, len(in_code)
        )
        folds = [h.becomes for h in hazards if h.kind == "mask"]
        yield same(f"{sample.name}: what each mask makes of id 0x0a", folds, [0x0A & 6] * 2)
        tables = truth(sample).id_tables
        # The two masked tables are never read past their ends.
        short = [t.address for n, t in tables.items() if n not in ("shot_speeds", "stage_colours")]
        overrun = [h.address for h in hazards if h.kind == "overrun" and h.severity == "blocker"]
        yield same(f"{sample.name}: tables that id 0x0a overruns", sorted(overrun), sorted(short))

    host, rows = _game(trial, HOST), truth(HOST).id_tables.values()
    spare = check_id_safety(host, HOST.spare or 0).result.hazards[:]
    aliasing = {(t.address, r.aliases) for t in rows for r in t.rows if r.aliases is not None}
    found = {(h.address, h.becomes) for h in spare if h.kind == "alias"}
    yield share("the spare id's aliasing rows", len(found & aliasing), len(aliasing))
    yield holds("the spare id overruns nothing", all(h.kind != "overrun" for h in spare))
    cast = [check_id_safety(host, fighter.id).status for fighter in HOST.fighters]
    yield share("ids of the cast that pass", cast.count("pass"), len(cast))


@control(
    tier="sample",
    truth="the donor's tests for its fighters, and both linkers' tables of object types",
    twin="Vesper's test for her own id is replaced by no-ops",
)
def donor_differences(trial: Trial) -> Iterator[Figure]:
    donor, host, known = _game(trial, DONOR), _game(trial, HOST), truth(DONOR)
    tests = {trap.owner: trap.address for trap in _traps(DONOR, "id_compare")}
    if trial.damaged:
        donor = patched(donor, {(tests[DONOR.ordinary], "opcode"): 3 * _NOP}, DONOR)
    ordinary = check_id_safety(host, 0x08, donor=donor, fighter=DONOR.ordinary).result
    found = [(h.address, h.severity) for h in ordinary.hazards if h.kind == "donor_test"]
    yield same("Vesper's test for her own id", found, [(tests[DONOR.ordinary], "blocker")])
    ours, theirs = known.jump_tables["object_types"], truth(HOST).jump_tables["object_types"]
    entry = ours.targets.index(known.symbols["shot_vesper"])
    lengths = [
        (t.donor, t.host, t.donor_count, t.host_count, t.used)
        for t in ordinary.numbered
        if t.host_count != t.donor_count
    ]
    expected = ours.range.start, theirs.range.start, len(ours.targets), len(theirs.targets)
    yield same("numbered tables that differ in length", [t[:4] for t in lengths], [expected])
    blocked = [
        h.address for h in ordinary.hazards if (h.kind, h.severity) == ("short_table", "blocker")
    ]
    yield holds("her projectile type blocks", blocked == [expected[0]] and entry in lengths[0][4])
    giant = check_id_safety(host, 0x08, donor=donor, fighter=DONOR.giant).result
    shared = [h.address for h in giant.hazards if h.kind == "donor_test" and "shared" in h.detail]
    (heavy,) = (t.address for t in _traps(DONOR, "id_bit_set") if "heavy" in t.detail)
    places = [tests[None], heavy + known.instructions[heavy]]
    yield same("tests for Basalt in shared code", sorted(shared), sorted(places))


CONTROLS = [planted_traps, donor_differences, second_engine]
