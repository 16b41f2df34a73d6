"""The survey of the second engine's donor."""

from collections.abc import Iterator

import port
from port_controls.checks.second_engine.games import erased, loaded
from port_controls.checks.support.first_day import agree
from port_controls.control import Figure, Trial, control, share


@control(
    tier="sample",
    truth="the assembler's statements and the linker's relocations",
    twin="a move of the newcomer is erased",
)
def second_engine(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    truth, rom = games.pair.donor.truth, games.donor
    if trial.damaged:
        rom = erased(rom, truth.extent(f"{games.pair.fighter}_m0_s0"))
    report = port.survey(rom).result
    code = {item.address for item in truth.items if item.kind == "instruction"}
    found = set(rom.survey.starts.tolist())
    yield share("instructions found", len(found & code), len(code))
    yield share("instructions found that are some", len(found & code), len(found))
    labels = {truth.label_at(item.address)[0] for item in truth.tagged("jump_entry")}
    tables = {truth.extent(label) for label in (*labels, "t_quirk")}
    by_id = {table.address for table in truth.id_tables if table.kind == "code_pointer"}
    listed = {table.range for table in report.jump_tables if table.table not in by_id}
    yield agree("jump tables with the right length", listed, tables)
    operands = set(rom.survey.references.operand.tolist())
    in_code = [at for at in truth.pointers if truth.item_at(at).kind == "instruction"]
    yield share("relocations in code found", len(operands.intersection(in_code)), len(in_code))
