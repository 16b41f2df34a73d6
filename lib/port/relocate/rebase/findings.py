"""The findings and coverage of a rebase plan."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from port.analysis.padding import not_blank
from port.analysis.range_edges import byte_counts
from port.analysis.results.survey import Survey
from port.analysis.rom import Rom
from port.analysis.xrefs.groups import grouped
from port.boards.space import rom_space
from port.core import masks
from port.core.address import hex_address
from port.core.masks import Mask
from port.core.ranges import Range, without
from port.core.result import Coverage, Finding, Gap, Severity
from port.core.words import counted
from port.relocate.rebase.address_map import Moves
from port.relocate.rebase.model import BLOCKERS, RebasePlan, RebaseSite, Why
from port.relocate.rebase.sibling_diff import SettledReferences

NOT_ADDRESSES = Gap(
    "struct fields, and id, type, sound and tile numbers",
    "they differ between games, and only addresses are planned",
)
# What one such site does, what several do, and the remedy.
_ADVICE: dict[Why, tuple[str, str, str]] = {
    "out_of_reach": (
        "displacement or short address no longer reaches its target",
        "displacements or short addresses no longer reach their targets",
        "See --list repairs; --repair applies those it can. Or move the target along.",
    ),
    "unmapped": (
        "reference leaves the moved blocks for a place whose twin in the host is not given",
        "references leave the moved blocks for places whose twins in the host are not given",
        "See --list unmapped, and give each with --map DONOR=HOST or move it along.",
    ),
    "falls_through": (
        "instruction runs on across the edge of a block",
        "instructions run on across the edge of a block",
        "Start and end each block after a jump or a return.",
    ),
    "cut": (
        "instruction, table or value is cut by the edge of a block",
        "instructions, tables or values are cut by the edge of a block",
        "Widen the range.",
    ),
    "fixed_distance": (
        "target of a ladder or scaled table must keep its distance from it",
        "targets of a ladder or scaled table must keep their distance from it",
        "Move the table and all its targets together.",
    ),
    "pointer_or_number": (
        "value could be an address or a number, and was left as it is",
        "values could be addresses or numbers, and were left as they are",
        "Settle each with the hint pointers or not_pointers, or give a --sibling.",
    ),
    "just_outside": (
        "address lies at a block's edge, and may be an end or a base for what is across it",
        "addresses lie at a block's edge, and may be an end or a base for what is across it",
        "Look at each. Its new bytes are right if it belongs across the edge.",
    ),
    "open_table": (
        "table of unknown length may run across the edge of a block",
        "tables of unknown length may run across the edge of a block",
        "Move each table whole, or leave it whole.",
    ),
    "unresolved_table": (
        "indexed jump in or near the blocks has a table that could not be read",
        "indexed jumps in or near the blocks have tables that could not be read",
        "Check that each keeps its distance from all its targets.",
    ),
    "host_needs_entry": (
        "place in the donor leads into the blocks, and the host needs a twin of it",
        "places in the donor lead into the blocks, and the host needs a twin of each",
        "These are usually rows of id tables. Fill the host's rows with the new addresses.",
    ),
    "conflict": (
        "rewrite wants something else of its bytes than another does",
        "rewrites want different things of the same bytes",
        "Move a shared table with all its readers, or settle a false pointer with not_pointers.",
    ),
    "computed_target": (
        "jump through a register goes across an edge, to an address that nothing names outright",
        "jumps through a register go across an edge, to an address that nothing names outright",
        "Check that what the address is worked out from moves with it.",
    ),
    "both_views": (
        "read wants the stored bytes of words that are also read decrypted",
        "reads want the stored bytes of words that are also read decrypted",
        "No encryption serves both at a new address. Give one reader a copy.",
    ),
    "unexplained": (
        "run of bytes differs in the sibling, and not as a pointer with a known shift would",
        "runs of bytes differ in the sibling, and not as a pointer with a known shift would",
        "See --list witnessed. Each may be a changed number, an offset, or other material.",
    ),
}


def site_findings(survey: Survey, sites: Sequence[RebaseSite]) -> Iterator[Finding]:
    for why, (one, several, then) in _ADVICE.items():
        these = [site for site in sites if site.why == why]
        if why == "pointer_or_number":
            for what, operands in grouped(survey, (site.address for site in these)):
                message = f"{what}: {counted(len(operands), one, several)}"
                yield Finding(why, "review", hex_address(operands[0]), message, then)
        elif these:
            yield cause_finding(these)
    if guesses := [s for s in sites if s.action == "rewrite" and s.evidence == "inferred"]:
        yield cause_finding(guesses)


def cause_finding(sites: Sequence[RebaseSite]) -> Finding:
    """For reviews that share a `why`, or else for rewrites that are inferred."""
    why, place = sites[0].why, hex_address(sites[0].address)
    if sites[0].action == "rewrite":
        return Finding(
            "inferred_rewrites",
            "note",
            place,
            f"{counted(len(sites), 'rewrite rests', 'rewrites rest')} "
            "on inferred code, or on a table whose values each name a known object",
            "survey --why ADDRESS shows the evidence for each.",
        )
    one, several, then = _ADVICE[why]
    severity: Severity = "blocker" if why in BLOCKERS else "review"
    return Finding(why, severity, place, counted(len(sites), one, several), then)


def stop_findings(survey: Survey) -> Iterator[Finding]:
    """Code that was not followed may refer to the blocks."""
    if stops := [stop for stop in survey.stops if stop.reason in ("data", "vector")]:
        yield Finding(
            "path_stops",
            "review",
            hex_address(stops[0].at),
            counted(len(stops), "path or vector leads", "paths or vectors lead")
            + " to bytes that were not taken for code, so references in them are not planned",
            "See survey --list stops. If one is code, give it with --entry.",
        )


def witness_findings(known: SettledReferences) -> Iterator[Finding]:
    for span in known.rejected:
        message = "over a quarter of this range differs in the sibling, which was not used for it"
        yield Finding("not_a_sibling", "review", str(span), message, "Check --sibling-at.")
    told = Counter((seen.verdict, seen.survey) for seen in known.witnessed)
    if known.places:
        yield Finding(
            "witnessed",
            "note",
            str(known.places.all[0].range),
            f"pointers confirmed: {told['pointer', 'pointer']:,}, refuted: "
            f"{told['number', 'pointer']:,}, newly found: {told['pointer', 'nothing']:,}; doubts "
            f"settled as pointers: {told['pointer', 'doubt']:,}, as numbers: "
            f"{told['number', 'doubt']:,}",
            "See --list witnessed.",
        )


def repair_findings(plan: RebasePlan) -> Iterator[Finding]:
    applied = [repair for repair in plan.repairs if repair.placed_at is not None]
    if applied:
        tails = sum(len(a.new) for a in plan.additions if a.tail_of is not None)
        left = sum(len(a.new) for a in plan.additions) - tails
        message = (
            f"{counted(len(applied), 'repair adds', 'repairs add')} "
            f"{tails:,} bytes after the blocks and {left:,} in the "
            "space they leave, and a few cycles to each use"
        )
        place = hex_address(applied[0].address)
        yield Finding("repaired", "note", place, message, "Keep what --list additions names.")
    if changed := [repair for repair in applied if repair.changes_view]:
        message = f"{len(changed):,} pc-relative reads became absolute, and now use the data view"
        then = "That is the same while their data is not encrypted."
        yield Finding("view_changed", "warning", hex_address(changed[0].address), message, then)


def view_findings(survey: Survey, guessed: Mask) -> Iterator[Finding]:
    if count := int(np.count_nonzero(guessed)):
        yield Finding(
            "view_guessed",
            "review",
            hex_address(survey.program.base + int(guessed.argmax())),
            f"nothing is known to read {counted(count, 'byte')} moved from or to below the key's "
            "limit, so whether to store them encrypted is a guess",
            "See --list views, and compare read --view opcode with --view data. "
            "Give the code that reads them with --entry, or give a --sibling.",
        )


def place_findings(rom: Rom, host: Rom | None, plan: RebasePlan) -> Iterator[Finding]:
    """Whether the blocks can live where they are going."""
    there, base = host or rom, rom.program.base
    whole, limit = there.program.range, there.program.limit
    stays = ~masks.from_ranges(() if host else (move.range for move in plan.moves), whole)
    in_use, filled = (
        (there.survey.code | there.survey.data) & stays,
        not_blank(there.program, stays),
    )
    kept = [span for span in there.program.reserved if span.start != limit]
    kept += (*there.hints.reserved, *(there.game.reserved if there.game else ()))
    board, space = there.image.board, rom_space(there.image.board)
    tails = {addition.tail_of: len(addition.new) for addition in plan.additions}
    for move in plan.moves:
        landed = Range(move.to, move.destination.end + tails.get(move.range.start, 0))
        place = str(landed)
        if move.shift % 2:
            words = rom.survey.code[move.range.start - base : move.range.end - base].any()
            message = "the block moves by an odd distance, so its words land on odd addresses"
            severity: Severity = "blocker" if words else "review"
            yield Finding("odd_move", severity, place, message, "Move it by an even distance.")
        landing = slice(max(landed.start - whole.start, 0), max(landed.end - whole.start, 0))
        if nowhere := without([landed], space):
            message = f"a {board} board can have no program ROM at {nowhere[0]}"
            then = f"Choose a place in {', '.join(map(str, space))}."
            if board.startswith("cps2"):
                then += " For an enlarged board, give its --board."
            yield Finding("not_rom", "blocker", place, message, then)
        elif taken := int(np.count_nonzero(in_use[landing])):
            message = f"{taken:,} bytes of code or data are already there"
            yield Finding("place_in_use", "blocker", place, message, "Ask capacity for a place.")
        elif any(map(landed.overlaps, kept)):
            message = "part of this place is reserved by the board, the game's facts or a hint"
            yield Finding("place_in_use", "blocker", place, message, "Ask capacity for a place.")
        elif unknown := int(np.count_nonzero(filled[landing])):
            message = (
                f"the move would overwrite {counted(unknown, 'byte')} of unknown use, not blank"
            )
            yield Finding("place_not_blank", "review", place, message, "Ask capacity for a place.")
        if board.startswith("cps2") and not nowhere and not whole.covers(landed):
            message = f"it lies beyond the program's files, which span {whole}"
            yield Finding("beyond_files", "warning", place, message, "The set needs more files.")
    fetched = [Range(s.start, s.end) for s in plan.views if s.view == "opcode"]
    if limit is not None and any(r.overlaps(Range(limit, limit + 2)) for r in fetched):
        message = "code would take the word at the key's limit, which emulators disagree about"
        yield Finding("limit_word", "blocker", hex_address(limit), message, "Choose another place.")
    elif limit is not None and (above := [r for r in fetched if r.end > limit]):
        message = "code above the key's limit runs in MAME and FBNeo, but not on MiSTer"
        yield Finding("above_limit", "warning", str(above[0]), message, "Keep code below it.")


def coverage(
    survey: Survey, moves: Moves, host: Rom | None, known: SettledReferences, handed: int
) -> Coverage:
    spans = [move.range for move in moves.all]
    gaps = [Gap("whether the destination is free", "capacity answers that", needed=False)]
    if open_jumps := int(masks.inside(np.array(survey.unresolved, np.int64), spans).sum()):
        why = "their targets are not all known; they are right if what they read was rewritten"
        gaps.append(Gap(f"{counted(open_jumps, 'unresolved jump')} in the blocks", why))
    if unknown := byte_counts(survey, survey.program.range)[2]:
        why = "searched for long pointers, but offsets and 24-bit pointers there would go unseen"
        gaps.append(Gap(f"{counted(unknown, 'byte')} of unknown format", why, needed=False))
    if handed:
        what = f"{counted(handed, 'byte')} handed to DMA or another CPU"
        gaps.append(
            Gap(what, "no 68000 code reads them, and their format is not known", needed=False)
        )
    if known.places:
        what = (
            "in the sibling: offsets within a block, and pointers to what is in one place in both"
        )
        gaps.append(
            Gap(what, "they do not differ, so the survey alone speaks for them", needed=False)
        )
    if host:
        gaps.append(NOT_ADDRESSES)
    size = sum(span.size for span in spans)
    examined = counted(len(survey.references), "reference")
    examined += f" and {counted(len(survey.doubts), 'doubtful value')}"
    return Coverage(
        f"the addresses affected by moving {counted(size, 'byte')}", (examined,), tuple(gaps)
    )
