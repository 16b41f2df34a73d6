"""Other people's hacks of the host, combined where the classifier finds them compatible."""

import re
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.profiles import profile
from port.boards.megadrive import CHECKSUM
from port.core import masks
from port.core.address import hex_address
from port.core.ranges import Range, total, without
from port.core.result import Finding, Result
from port.core.words import counted, some
from port.graphics.census import lazy_graphics
from port.hacks.blank_tails import possible_end
from port.hacks.graphics import newly_drawn
from port.hacks.hack import HackDiff
from port.hacks.model import Merge
from port.hacks.run import compare, diff_hacks
from port.plan.draft import Draft
from port.plan.material.merged_host import abandoned_by, with_hacks
from port.plan.model import Blocked, CopiedFrom
from port.plan.owner import owner_of
from port.relocate.rebase.views import decrypted
from port.rom.image import View
from port.space.census import program_census

_CHECKSUM = slice(CHECKSUM.start, CHECKSUM.end)


def merge_hacks(draft: Draft) -> None:
    names = draft.config.merge
    diffs = diff_hacks(draft.host, [_comparable(draft.host, draft.rom(name)) for name in names])
    outcome = compare(diffs, read_tiles=True)  # a hack may be padded back to the CRC-32 of its base
    findings = list(_findings(outcome, names))
    draft.report_all(findings)
    draft.examined += outcome.coverage.examined
    draft.gaps += outcome.coverage.not_examined
    if any(finding.severity == "blocker" for finding in findings):
        return
    draft.merged = tuple(diffs)
    named = list(zip(names, diffs, outcome.result.hacks, strict=True))
    for name, diff, hack in named:
        with draft.step(f"merge.{name}"):
            _check_fits(draft, name, diff, outcome.result)
            _take_program(draft, name, diff)
            _take_tiles(draft, name, diff, outcome.result)
            ids = [Range(id, id + 1) for id in hack.ids_taken]
            draft.claims.add_rest("ids", ids, f"merge.{name}")
    for name, diff, _ in named:  # afterwards, since one may lie in the margin of another
        with draft.step(f"merge.{name}"):
            draft.claims.add_rest("program", _no_longer_free(draft, diff), f"merge.{name}")
            draft.claims.add_rest("tiles", newly_drawn(diff), f"merge.{name}")
            draft.abandoned += abandoned_by(draft.host, f"merge.{name}", diff)
    draft.base = with_hacks(draft, diffs)


def _comparable(host: Rom, hack: Rom) -> Rom:
    """Every hack of a cartridge has its own checksum, and the build works out a new one."""
    program, checksum = hack.program, host.program.data[_CHECKSUM]
    if host.image.board != "megadrive" or program.data[_CHECKSUM] in (checksum, b""):
        return hack
    data = program.data[: _CHECKSUM.start] + checksum + program.data[_CHECKSUM.stop :]
    program = attrs.evolve(program, data=data, opcodes=data)
    return attrs.evolve(hack, image=attrs.evolve(hack.image, program=program))


def _findings(outcome: Result[Merge], names: Sequence[str]) -> Iterator[Finding]:
    """The classifier's own. What it leaves undecided is not known to be compatible."""
    letters = dict(zip((hack.hack for hack in outcome.result.hacks), names, strict=True))

    def named(text: str) -> str:
        used = [f"{c} is {name}" for c, name in letters.items() if re.search(rf"\b{c}\b", text)]
        return f"{text} ({', '.join(used)}.)" if used else text

    for found in outcome.findings:
        if found.code == "rekeyed":  # each byte is stored anew, for the host's key
            continue
        is_hack = found.place in letters
        yield Finding(
            found.code,
            "blocker" if found.severity == "review" else found.severity,
            f"merge.{letters[found.place]}" if is_hack else "merge",
            named(found.message if is_hack else f"At {found.place}, {found.message}"),
            found.next,
        )
    for gap in outcome.coverage.not_examined:
        if gap.needed:
            message = named(f"The hacks cannot be compared in full. {gap.what}: {gap.why}.")
            yield Finding("merge_not_checked", "blocker", "merge", message, "Supply what it lacks.")


def _check_fits(draft: Draft, name: str, diff: HackDiff, merge: Merge) -> None:
    key, as_host = f"merge.{name}", f'Write host = "{name}", and build on it.'
    if sound := [e.what for e in merge.edits if e.space == "sound" and diff.letter in e.hacks]:
        message = f"It changes {some(sound)}, and a build takes its sound from the host."
        raise Blocked("hack_changes_sound", key, message, as_host)
    host, hack = draft.host.program.range, diff.given.program.range
    if without(diff.runs, [Range(host.start, min(host.end, hack.end))]):
        message = f"Its program spans {hack}, and a build keeps the host's, {host}."
        can_grow = diff.baseline.is_one_file and hack.end > host.end
        grow = f"Add grow_to = {hack.end + hack.end % 2:#x} at the top of the config."
        raise Blocked("hack_resizes_program", key, message, grow if can_grow else as_host)


def _take_program(draft: Draft, name: str, diff: HackDiff) -> None:
    """Bytes that an earlier hack wrote are the same in this one, or it would have been refused."""
    if not diff.runs:
        return
    key, hack, frame = f"merge.{name}", diff.given.program, diff.baseline.frame
    fetched, taken = frame.empty(), diff.claimed.copy()
    if draft.host.program.limit is not None:
        fetched = frame.widened(decrypted(diff.rom.survey))
        fetched = np.repeat(fetched[::2] | fetched[1::2], 2)
        fetched[max(draft.host.program.limit - frame.whole.start, 0) :] = False
        # The byte beside an edit stays the host's only if the word stays in the host's view.
        taken |= np.repeat(taken[::2] | taken[1::2], 2) & (fetched != diff.baseline.decrypted)
        _report_guesses(draft, key, diff, taken)
    by_view: dict[View, masks.Mask] = {"opcode": taken & fetched, "data": taken & ~fetched}
    for view, mask in by_view.items():
        for run in frame.ranges(mask):
            for span in without([run], (edit.range for edit in draft.edits.under(run))):
                data = hack.read(span.start, span.size, view)
                draft.patch(key, span.start, data, view, source=CopiedFrom(name, span.start, view))


def _report_guesses(draft: Draft, key: str, diff: HackDiff, taken: masks.Mask) -> None:
    """Under the host's key a wrong guess stores the same bytes. Under another it does not."""
    if diff.given.image.key == draft.host.image.key:
        return
    survey, frame = diff.rom.survey, diff.baseline.frame
    unknown = frame.ranges(taken & ~frame.widened(survey.code | survey.data))
    programs = (draft.host.program, diff.given.program)
    if runs := [run for run in unknown if any(p.has_two_views(run.start) for p in programs)]:
        message = (
            f"It has another key, and nothing shows how {counted(total(runs), 'byte')} of it are "
            f"read, from {hex_address(runs[0].start)} on. Their view is a guess."
        )
        remedy = f"Add its code to hints.entries under [sets.{owner_of(key).name}]."
        draft.report(Finding("view_guessed", "review", key, message, remedy))


def _take_tiles(draft: Draft, name: str, diff: HackDiff, merge: Merge) -> None:
    runs = [
        Range(e.start, e.end)
        for e in merge.edits
        if e.space == "tiles" and e.hacks[0] == diff.letter
    ]
    if not runs:
        return
    tiles, board = lazy_graphics(diff.given), diff.given.image.board
    if runs[-1].end > profile(draft.board).tiles:
        message = f"It has tiles up to {runs[-1].end - 1:#x}, beyond a {draft.board} board."
        remedy = f'Add board = "{board}" at the top of the config.'
        raise Blocked("hack_needs_board", f"merge.{name}", message, remedy)
    for run in runs:
        data = tiles[run.start * TILE_SIZE : run.end * TILE_SIZE]
        data = data.ljust(run.size * TILE_SIZE, b"\xff")  # where it dropped the host's last tiles
        draft.write_tiles(f"merge.{name}", run.start, data, CopiedFrom(name, run.start))


def _no_longer_free(draft: Draft, diff: HackDiff) -> Sequence[Range]:
    """A hack also uses bytes that it does not change, such as a terminator that equals the fill."""
    if not diff.runs:
        return ()
    whole = diff.given.program.range
    dropped = Range(min(whole.end, draft.host.program.range.end), draft.host.program.range.end)
    still = (*program_census(diff.rom).seatable, *draft.host.hints.free, dropped)
    margins = (Range(run.end, possible_end(diff, run)) for run in diff.runs)
    return without(draft.seatable, without(still, margins))
