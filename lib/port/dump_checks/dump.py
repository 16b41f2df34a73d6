"""The checks that decide whether anything measured on a dump can be trusted."""

import hashlib
from collections.abc import Sequence

import numpy as np

from port.analysis.results.survey import Survey
from port.analysis.rom import Rom
from port.boards.cps2.catalogue import catalogue
from port.core.address import BUS_MASK
from port.core.words import counted, some
from port.dump_checks.model import Check, DumpReport, Verdict
from port.dump_checks.tables import check_tables
from port.games.records import Game, PublishedTable
from port.rom.identity import Identity
from port.rom.image import Image, Program

# Under a wrong key, paths meet an illegal word every few instructions.
LEAST_INSTRUCTIONS = 100
INSTRUCTIONS_PER_STOP = 50
# Fewer readers than this could all be one source's mistake.
LEAST_READERS = 5


def check_dump(image: Image, game: Game | None) -> DumpReport:
    """`image` must be a catalogued set, and `game` what its plugin gives for it."""
    assert image.identity is not None
    identity = image.identity()
    checksums, damaged = _checksums(image, identity)
    tables = game.published.own_tables if game and game.published else ()
    # The published tables are on trial, so the survey must not start from them.
    bare = game and Game(game.name, game.title, {}, game.fighters, game.id_step, game.id_offset)
    rom = Rom(image, bare)
    checks = [checksums, _reset_vector(image.program)]
    if checks[-1].verdict == "pass":
        checks.append(_code(rom.survey))
    runs = checks[-1].verdict == "pass"
    if runs and (readers := _readers(rom.survey, tables)):
        checks.append(readers)
    return DumpReport(
        set=identity.set or "",
        catalogue=identity.catalogue,
        plugin=game.name if game else None,
        program_sha256=image.sha256,
        opcodes_sha256=hashlib.sha256(image.program.opcodes).hexdigest(),
        checks=tuple(checks),
        damaged=damaged,
        tables=check_tables(rom, tables) if tables and checks[-1].verdict == "pass" else (),
    )


def _verdict(passed: bool) -> Verdict:
    return "pass" if passed else "fail"


def _checksums(image: Image, identity: Identity) -> tuple[Check, tuple[str, ...]]:
    """Unlike `identify`, this unpacks graphics and sound too."""
    files = identity.files
    damaged = [file.name for file in files if file.state in ("modified", "unlisted")]
    missing = [file.name for file in files if file.state == "missing"]
    if image.files and not damaged and not missing:
        contents, listed = image.files(), catalogue().sha1
        damaged = [
            file.name
            for file in files
            if hashlib.sha1(contents[file.name]).hexdigest()
            != listed.get((file.expected_size, file.expected_crc32))
        ]
    verdict: Verdict = "pass"
    detail = f"Every file has the SHA-1 that {identity.catalogue} lists."
    if damaged:
        verdict, detail = "fail", f"These differ from {identity.catalogue}: {some(damaged)}."
    elif missing:
        verdict, detail = "not_run", f"Missing: {some(missing)}."
    right = len(files) - len(damaged) - len(missing)
    return Check("checksums", verdict, right, len(files), detail), tuple(damaged)


def _start(program: Program) -> int:
    return program.number(4, 4, "opcode") & BUS_MASK


def _reset_vector(program: Program) -> Check:
    start = _start(program)
    sane = start % 2 == 0 and start >= 8 and program.holds(start, 2)
    detail = f"Under this key it is {'an' if sane else 'no'} even address in the program."
    return Check("reset_vector", _verdict(sane), int(sane), 1, detail)


def _code(survey: Survey) -> Check:
    program = survey.program
    reached = survey.starts[~survey.inferred]
    # Code above the limit reads the same under any key.
    count = int(np.count_nonzero(reached < (program.limit or program.range.end)))
    ends = reached + survey.lengths[~survey.inferred]
    illegal = [stop.at for stop in survey.stops if stop.reason == "illegal"]
    stops = int(np.count_nonzero(np.isin(illegal, ends)))
    entered = _start(program) in reached
    sound = entered and count >= max(LEAST_INSTRUCTIONS, stops * INSTRUCTIONS_PER_STOP)
    detail = f"The vectors lead to {counted(count, 'instruction')} under this key,"
    detail += f" and {counted(stops, 'illegal word')}."
    if not entered:
        detail = "Under this key the reset vector does not lead to code."
    return Check("code", _verdict(sound), count, count + stops, detail)


def _readers(survey: Survey, tables: Sequence[PublishedTable]) -> Check | None:
    """Others have seen this code run. A survey that lacks most of it is unsound for this game."""
    readers = sorted({table.reader for table in tables if table.reader is not None})
    if len(readers) < LEAST_READERS:
        return None
    found = int(np.count_nonzero(np.isin(readers, survey.starts)))
    published = counted(len(readers), "published reader")
    detail = f"The survey finds an instruction at {found} of {published}."
    return Check("readers", _verdict(2 * found >= len(readers)), found, len(readers), detail)
