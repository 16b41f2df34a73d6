"""How far a hack's new data may go on in bytes that equal the padding, which no diff shows."""

from port.analysis.results.xrefs import Kind
from port.core.ranges import Range
from port.hacks.hack import HackDiff

TERMINATOR = 4  # bytes
_SHORTEST_TAIL = 0x40  # bytes, of data whose length nothing shows
_LONGEST_TAIL = 0x1000


def may_be_data(diff: HackDiff, address: int) -> bool:
    return not diff.rom.survey.code[address - diff.baseline.frame.whole.start :][:1].any()


def possible_end(diff: HackDiff, run: Range) -> int:
    """Of a run of new material, by the instructions that read its last object."""
    if not may_be_data(diff, run.end - 1) or diff.baseline.frame.has(
        diff.written_fill, run.end - 1
    ):
        return run.end  # it ends in code, or its patch says where it ends
    refs = diff.references
    refs = refs.where((refs.target >= run.start) & (refs.target < run.end))
    last = int(refs.target.max(initial=run.start))
    tables = [table for table in diff.rom.survey.data_tables if table.address in run]
    ends = [t.address + t.count * (t.stride or t.size) for t in tables if t.count]
    counts = [table.count for table in tables if table.address == last]
    kinds = refs.kind[refs.target == last]
    if all(counts) if counts else len(kinds) and (kinds == Kind.READ).all():
        tail = TERMINATOR  # a count or the size of a read bounds it
    elif counts and not any(each.new == last for each in diff.redirects):
        tail = _LONGEST_TAIL  # a new table, whose index nothing bounds
    else:  # a record, a text, or a longer copy of a table of the base
        tail = min(max(run.end - last, _SHORTEST_TAIL), _LONGEST_TAIL)
    return max([run.end + tail, *ends])
