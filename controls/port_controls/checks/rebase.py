"""A rebase gives what the linker gives, or says where it may not."""

from collections.abc import Iterator

from port.analysis.rom import Rom
from port.relocate.rebase.apply import moved_blocks
from port.relocate.rebase.model import Move, RebasePlan
from port.relocate.rebase.plan import plan_rebase
from port_controls.checks.second_engine.rebase import second_engine
from port_controls.checks.support import cases, moved_programs, relinks
from port_controls.checks.support.loaded import raw_rom
from port_controls.checks.support.relinks import answered, honest, silently_wrong, surveyed
from port_controls.control import Figure, Trial, control, same
from port_controls.inputs import amitools, compiled

_AMIGA_BASE, _AMIGA_TO = 0x200000, 0x312340


def _moved(rom: Rom, to: int) -> tuple[RebasePlan, bytes]:
    plan = plan_rebase(rom, [Move(rom.program.range, to)]).result
    return plan, moved_blocks(rom, plan)[0]


@control(
    tier="third_party",
    truth="the linker's second link; the functions are given as entries, and each doubt is settled",
    twin="the program is moved two bytes too far",
)
def relinked(trial: Trial) -> Iterator[Figure]:
    for name in reversed(compiled.NAMES):
        high, low = (trial.uses(compiled.link(name, at)) for at in (compiled.HIGH, compiled.LOW))
        rom = raw_rom(high.data, high.base, (f.address for f in high.truth.functions))
        _, moved = _moved(answered(rom, low.data), low.base + 2 * trial.damaged)
        yield same(f"{name} from {high.base:#x} to {low.base:#x}: bytes", moved, low.data)


@control(
    tier="third_party",
    truth="the linker's second link; at 0x1000 small numbers look like pointers",
    twin="the program is moved two bytes too far",
)
def from_low_addresses(trial: Trial) -> Iterator[Figure]:
    for name in reversed(compiled.NAMES):
        for level in compiled.LEVELS:
            low, high = (
                trial.uses(compiled.link(name, at, level)) for at in (compiled.LOW, compiled.HIGH)
            )
            plan, moved = _moved(surveyed(low.data, low.base), high.base + 2 * trial.damaged)
            wrong, sites = (
                silently_wrong(plan, low.span, moved, high.data),
                len(low.truth.relocations),
            )
            yield from honest(f"{name} {level}", wrong, plan.reviews, sites)


def _amiga(trial: Trial, compilers: tuple[str, ...]) -> Iterator[Figure]:
    for compiler in compilers:
        wrong = reviews = relocations = 0
        for program in amitools.programs(compiler):
            plan, moved = _moved(raw_rom(program.at(_AMIGA_BASE), _AMIGA_BASE), _AMIGA_TO)
            expected = program.at(_AMIGA_TO + 2 * trial.damaged)
            wrong += silently_wrong(plan, plan.moves[0].range, moved, expected)
            reviews += plan.reviews
            relocations += len(program.relocations)
        trial.inputs[amitools.ARCHIVE.name] = amitools.ARCHIVE
        yield from honest(compiler, wrong, reviews, relocations)


@control(
    tier="third_party",
    truth="the relocation tables of 35 Amiga programs from each of two compilers",
    twin="the answer is for a place two bytes on",
)
def amiga_programs(trial: Trial) -> Iterator[Figure]:
    return _amiga(trial, ("gcc", "AROS gcc"))


@control(
    tier="third_party",
    truth="the same from two compilers whose programs no rule or weight was tuned on",
    twin="the answer is for a place two bytes on",
)
def amiga_programs_held_out(trial: Trial) -> Iterator[Figure]:
    return _amiga(trial, ("vbcc", "SAS/C"))


@control(tier="synthetic", truth="GNU as, objdump and a 68000 core", twin="each starts with rts")
def known_cases(trial: Trial) -> Iterator[Figure]:
    return (cases.relocated(case, rom) for case, rom in cases.cases(trial) if "relocation" in case)


CONTROLS = [
    relinked,
    from_low_addresses,
    amiga_programs,
    amiga_programs_held_out,
    known_cases,
    *relinks.CONTROLS,
    *moved_programs.CONTROLS,
    second_engine,
]
