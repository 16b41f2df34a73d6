"""The survey finds the code that compilers wrote and MAME ran, and nothing in what is no code."""

import functools
from collections.abc import Iterator

import attrs
import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.rom import Rom
from port.analysis.survey_report.report import survey_report
from port.boards.cps2.cipher import decrypt, encrypt
from port.boards.cps2.key import decode_key
from port.core import masks
from port.core.ranges import Range
from port_controls import samples
from port_controls.checks.second_engine.survey import second_engine
from port_controls.checks.support import cases
from port_controls.checks.support.loaded import load_file, raw_rom, sample_rom
from port_controls.control import Figure, Trial, control, holds, none_of, share
from port_controls.inputs import airstriker, aros, compiled
from port_controls.inputs.cache import Binary

MIB = 1 << 20


def _swapped(data: bytes, damaged: bool) -> bytes:
    return np.frombuffer(data, "<u2", len(data) // 2).byteswap().tobytes() if damaged else data


def _against_linker(
    name: str, program: compiled.Program, survey: Survey, recall: float
) -> Iterator[Figure]:
    truth, found = program.truth, set(survey.starts.tolist())
    right = len(found.intersection(truth.instructions))
    yield share(f"{name}: instructions found", right, len(truth.instructions), floor=recall)
    stubs = len(found.intersection(stub.address for stub in truth.stubs))
    yield share(f"{name}: claims that are instructions", right + stubs, len(found), floor=0.999)
    tables = {(table.site, table.range) for table in survey.jump_tables}
    exact = sum((table.jump, table.span) in tables for table in truth.jump_tables)
    yield share(f"{name}: jump tables of the exact extent", exact, len(truth.jump_tables))


@control(
    tier="third_party",
    truth="the compiler's instructions and jump tables; its functions are given as entries",
    twin="the bytes of each word are swapped",
)
def compiled_with_entries(trial: Trial) -> Iterator[Figure]:
    for name in reversed(compiled.NAMES):
        program = trial.uses(compiled.link(name))
        entries = [function.address for function in program.truth.functions]
        rom = raw_rom(_swapped(program.data, trial.damaged), program.base, entries)
        yield from _against_linker(name, program, rom.survey, 0.995)


@control(
    tier="third_party",
    truth="the compiler's instructions and jump tables; nothing is given, not even an entry",
    twin="the bytes of each word are swapped",
)
def compiled_stripped(trial: Trial) -> Iterator[Figure]:
    for name in reversed(compiled.NAMES):
        for level in compiled.LEVELS:
            program = trial.uses(compiled.link(name, optimise=level))
            rom = raw_rom(_swapped(program.data, trial.damaged), program.base)
            yield from _against_linker(f"{name} {level}", program, rom.survey, 0.995)


def _traced(trial: Trial) -> Iterator[tuple[str, Rom, masks.Ints]]:
    game = trial.uses(airstriker.rom())
    data = game.data[:0x200] + _swapped(game.data[0x200:], trial.damaged)
    yield "Airstriker", Rom(load_file(data, "megadrive")), airstriker.executed()
    images: tuple[tuple[str, Binary], ...] = ("AROS", aros.main()), ("AROS ext", aros.extension())
    for name, image in images:
        yield name, raw_rom(trial.uses(image).data, image.base), aros.executed(image)


@control(
    tier="third_party",
    truth="the addresses that MAME executed; nothing is given but Airstriker's own vectors",
    twin="the bytes of each word are swapped",
)
def traces(trial: Trial) -> Iterator[Figure]:
    for name, rom, executed in _traced(trial):
        found = np.isin(executed, rom.survey.starts)
        yield share(f"{name}: executed addresses found", int(found.sum()), len(found), floor=0.99)
        straddled = int(rom.survey.code[executed[~found] - rom.program.base].sum())
        yield none_of(f"{name}: executed addresses not inside a claim", straddled, len(found))


@control(
    tier="sample",
    truth="the sample games' sources and linker; the survey is not given their plugins",
    twin="the survey is shown the stored bytes as if they were decrypted",
)
def sample_games(trial: Trial) -> Iterator[Figure]:
    for sample in samples.SAMPLES:
        image, truth, name = sample_rom(sample).image, samples.truth(sample), sample.name
        trial.uses_bytes(name, image.program.data)
        if trial.damaged:
            program = attrs.evolve(image.program, opcodes=image.program.data)
            image = attrs.evolve(image, program=program)
        survey = Rom(image).survey
        found = set(zip(survey.starts.tolist(), survey.lengths.tolist(), strict=True))
        right = len(found & truth.instructions.items())
        yield share(f"{name}: instructions found", right, len(truth.instructions))
        yield share(f"{name}: claims that are instructions", right, len(found))
        tables = {(t.range, t.format, t.view) for t in survey.jump_tables}
        exact = [(t.range, t.format, t.view) in tables for t in truth.jump_tables.values()]
        yield share(f"{name}: jump tables of the exact extent and view", sum(exact), len(exact))
        views = [
            bool((survey.decrypted[p.range.start : p.range.end] == (p.view == "opcode")).all())
            for p in truth.owned
            if p.kind != "code" and p.range.start < (image.program.limit or 0)
        ]
        yield share(f"{name}: tables below the limit in the right view", sum(views), len(views))


@functools.cache
def _code() -> bytes:
    return aros.main().data + aros.extension().data


def _wrongly_decrypted(wrong: bool) -> Rom:
    """A megabyte of real code under the donor's key, read with the host's if `wrong`."""
    donor, host = (sample_rom(sample).image for sample in samples.SAMPLES)
    stored = encrypt(bytes.fromhex("00ff8000000000f8") + _code()[8:], decode_key(donor.key or b""))
    opcodes = decrypt(stored, decode_key((host if wrong else donor).key or b""))
    return Rom(
        attrs.evolve(donor, program=attrs.evolve(donor.program, data=stored, opcodes=opcodes))
    )


def _art() -> bytes:
    """The first megabyte of the donor's tiles that are neither blank nor repeats."""
    tiles = np.frombuffer(samples.graphics(samples.DONOR), "V128")
    first = np.sort(np.unique(tiles, return_index=True)[1])
    return bytes(np.resize(tiles[first], MIB // 128).tobytes())


@control(
    tier="synthetic",
    truth="noise, pictures and code under the wrong key hold no code",
    twin="the key is the right one",
)
def no_code(trial: Trial) -> Iterator[Figure]:
    trial.uses(aros.main()), trial.uses(aros.extension())
    garbled = _wrongly_decrypted(not trial.damaged)
    codes = [finding.code for finding in survey_report(garbled).findings]
    yield holds("the wrong key is diagnosed", "wrong_key" in codes)
    noise = trial.uses_bytes("noise", np.random.default_rng(3).bytes(MIB))
    tiles = trial.uses_bytes("tiles", _art())
    for name, rom in (
        ("wrong key", garbled),
        ("noise", raw_rom(noise, 0)),
        ("tiles", raw_rom(tiles, 0)),
    ):
        left = MIB - int(rom.survey.code.sum())
        yield share(f"{name}: bytes not claimed as code", left, MIB, floor=0.999)


@control(tier="synthetic", truth="GNU as, objdump and two 68000 cores", twin="each starts with rts")
def known_cases(trial: Trial) -> Iterator[Figure]:
    right = [bool(cases.surveyed(*pair).count) for pair in cases.cases(trial)]
    yield share("short programs surveyed exactly", sum(right), len(right))


@control(
    tier="third_party",
    truth="the linker's relocations, for each function of zlib as a range",
    twin="each range starts one function late",
)
def ranges(trial: Trial) -> Iterator[Figure]:
    program = trial.uses(compiled.link("zlib", compiled.HIGH))
    rom, functions = raw_rom(program.data, program.base), program.truth.functions
    right = 0
    for index, function in enumerate(functions):
        span = function.span
        asked = functions[(index + trial.damaged) % len(functions)].span
        report = survey_report(rom, within=Range(asked.start, asked.end)).result
        crossing = [r for r in program.truth.relocations if (r.site in span) != (r.target in span)]
        out = {r.target for r in crossing if r.site in span}
        entered = {r.target for r in crossing if r.target in span}
        complete = out <= {r.to for r in report.leaving} and entered <= {
            r.to for r in report.entering
        }
        right += complete and not (out and report.self_contained)
    yield share("ranges with every crossing relocation listed", right, len(functions))


CONTROLS = [
    compiled_with_entries,
    compiled_stripped,
    traces,
    sample_games,
    no_code,
    known_cases,
    ranges,
    second_engine,
]
