"""Apply `pointers` and `not_pointers` to a study, and ask about the values left in doubt."""

from collections.abc import Iterable, Sequence

from port.core.address import hex_address, parse_address
from port.core.ranges import Range
from port.core.words import counted, some
from port.plan.lookups import to_bring
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.relocate.blocks import BlockCopy
from port.relocate.relocation import Relocation
from port.study.fighter.model import FighterStudy, Unsure

_LISTED = 12


def settle_pointers(
    newcomer: Newcomer, study: FighterStudy, copy: BlockCopy, reporter: Reporter
) -> tuple[list[int], list[Relocation]]:
    """The longs that lead into the blocks, and the other references."""

    def inside(key: str, places: Iterable[int]) -> set[int]:
        found = set(places)
        for at in sorted(stray := {at for at in found if not copy.covers(at, 2)}):
            reporter.unused(key, hex_address(at), "is not among the bytes that move")
        return found - stray

    entry, donor = newcomer.entry, newcomer.donor
    numbers = [to_bring(donor, item) for item in entry.not_pointers]
    yes = inside("pointers", (parse_address(item, donor.labels) for item in entry.pointers))
    no = inside("not_pointers", (span.start for span in numbers if not span.size))
    _doubt_lists(study, yes, no, reporter)
    _ask(study, yes | no, [span for span in numbers if span.size], copy, reporter)
    links = (k for k in study.links if k.operand in yes or not k.doubt)
    return (
        [at for at in study.pointers if at not in no],
        [k for k in links if k.operand not in no or k.form not in ("long", "short", "low_word")],
    )


def _ask(
    study: FighterStudy,
    settled: set[int],
    numbers: Sequence[Range],
    copy: BlockCopy,
    reporter: Reporter,
) -> None:
    """A range in `not_pointers` settles only what is in doubt."""
    for span in numbers:
        if not any(at in span for group in study.unsure for at in group.operands):
            reporter.unused("not_pointers", str(span), "holds no value that is in doubt")
    widths = {link.operand: link.width for link in study.links}
    for group in study.unsure:
        left = [
            at
            for at in group.operands
            if at not in settled and not any(at in span for span in numbers)
        ]
        if left:
            value = copy.get(left[0], widths.get(left[0], 4)).hex()
            message, remedy = _question(group, left, f"0x{value}", reporter)
            reporter.say(
                "pointer_or_number", "blocker", left[0], message, remedy, sites=tuple(left)
            )


def _question(
    group: Unsure, left: Sequence[int], value: str, reporter: Reporter
) -> tuple[str, str]:
    first, *more = map(hex_address, left)
    message = f"{value} may be an address or a number"
    remedy = reporter.add(f'"{first}" to pointers = [...]', "to not_pointers = [...]")
    if more:
        message += f", as may {counted(len(more), 'other value')} of {group.what}, at "
        message += some(more, _LISTED)
        remedy += ". Do so for each"
    if more and group.is_table:
        span = Range(left[0], left[-1] + 4)
        remedy += f', or list the addresses and add "{span}" to not_pointers for all the rest'
    return message, remedy


def _doubt_lists(study: FighterStudy, yes: set[int], no: set[int], reporter: Reporter) -> None:
    """`yes` and `no` are the places in `pointers` and `not_pointers`."""
    absolute = (k for k in study.links if k.form in ("long", "short", "low_word") and not k.doubt)
    sure = {*study.pointers, *(link.operand for link in absolute)}
    unsure = {at for group in study.unsure for at in group.operands}
    for at in sorted(no - sure - unsure):
        reporter.unused("not_pointers", hex_address(at), "is not taken for a pointer")
    for at in sorted(yes & sure):
        reporter.unused("pointers", hex_address(at), "is known to be one")
    for at in sorted(no & sure):
        message = "It is listed as no pointer, but it is used or declared as one"
        reporter.ask("pointer_suspect", "blocker", at, message, "Drop it from not_pointers")
    for at in sorted(yes - sure):
        if at % 2 or {at - 2, at + 2} & ((sure | yes) - no):
            message = f"It is listed as a pointer, but {'is odd' if at % 2 else 'overlaps another'}"
            reporter.ask("pointer_suspect", "blocker", at, message, "Correct it in pointers")
