"""Short programs that other tools get wrong, with answers confirmed by an assembler or a core."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from port.analysis.rom import Rom
from port.analysis.survey_report.report import survey_report
from port.core.ranges import Range
from port.relocate.rebase.model import Move
from port.relocate.rebase.plan import plan_rebase
from port_controls.checks.support.loaded import raw_rom
from port_controls.control import Figure, Trial, holds

Case = dict[str, Any]


def cases(trial: Trial) -> Iterator[tuple[Case, Rom]]:
    """In the negative twin, each program's first word is replaced by `rts`."""
    text = Path(__file__).with_name("m68k-cases.json").read_bytes().replace(b"\r\n", b"\n")
    for case in json.loads(trial.uses_bytes("m68k-cases.json", text))["cases"]:
        code = bytes.fromhex("4e75" + case["hex"][4:] if trial.damaged else case["hex"])
        yield case, raw_rom(code, int(case["base"], 16), [int(case["entry"], 16)])


def surveyed(case: Case, rom: Rom) -> Figure:
    report = survey_report(rom).result
    tables = [(t.site, t.table, t.entries, t.format, t.relative_to) for t in report.jump_tables]
    found: dict[str, list[Any]] = {
        "instruction_starts": [item.address for item in report.instructions],
        "references": [(r.from_, r.to, r.kind) for r in report.references],
        "jump_tables": tables,
        "stops": [(stop.at, stop.reason) for stop in report.stops],
        "odd_address_warnings": list(rom.survey.odd_accesses),
    }
    wrong = [key for key, items in found.items() if sorted(items) != sorted(_read(case[key]))]
    if {r.to for r in report.references} & set(_read(case["must_not_reference"])):
        wrong.append("must_not_reference")
    return holds(case["name"], not wrong, note=", ".join(wrong))


def relocated(case: Case, rom: Rom) -> Figure:
    wanted = case["relocation"]
    move = Move(Range(*_read(wanted["move"])), _read(wanted["to"]))
    sites = plan_rebase(rom, [move]).result.sites
    rewrites = [(s.address, s.new) for s in sites if s.action == "rewrite"]
    doubts = [s.address for s in sites if s.why == "pointer_or_number"]
    far = [s.source for s in sites if s.why == "out_of_reach"]
    right = (
        rewrites
        == [(int(r["at"], 16), bytes.fromhex(r["bytes"])) for r in wanted.get("rewrite", ())]
        and doubts == _read(wanted.get("report_only", []))
        and far == _read(wanted.get("out_of_reach", []))
        and len(sites) == len(rewrites) + len(doubts) + len(far)
    )
    return holds(f"{case['name']}, moved", right)


def _read(value: Any) -> Any:
    """Hex strings as numbers, and objects as tuples of their values."""
    if isinstance(value, list):
        return [_read(item) for item in value]
    if isinstance(value, dict):
        return tuple(_read(item) for item in value.values())
    return int(value, 16) if isinstance(value, str) and value.startswith("0x") else value
