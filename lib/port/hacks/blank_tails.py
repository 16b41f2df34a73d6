"""How far a hack's new data may go on in bytes that equal the padding, which no diff shows."""

from port.analysis.results.xrefs import Kind
from port.core.ranges import Range
from port.hacks.hack import HackDiff

_TERMINATOR = 4  # bytes
_SHORTEST_TAIL = 0x40  # bytes, of data whose length nothing shows
_LONGEST_TAIL = 0x1000


def may_be_data(diff: HackDiff, address: int) -> bool:
    return not diff.rom.survey.code[address - diff.baseline.frame.whole.start :][:1].any()


def possible_end(diff: HackDiff, run: Range) -> int:
    """Of a run of new material, by the instructions that read its last object."""
    frame, last_byte = diff.baseline.frame, run.end - 1
    is_open = frame.has(diff.baseline.blank, last_byte) and may_be_data(diff, last_byte)
    if not is_open or frame.has(diff.written_fill, last_byte):  # a patch may say where it ends
        return run.end + _TERMINATOR
    refs = diff.references
    refs = refs.where((refs.target >= run.start) & (refs.target < run.end))
    last = int(refs.target.max(initial=run.start))
    tables = [table for table in diff.rom.survey.data_tables if table.address in run]
    ends = [t.address + t.count * (t.stride or t.size) for t in tables if t.count]
    counts = [table.count for table in tables if table.address == last]
    kinds = refs.kind[refs.target == last]
    if all(counts) if counts else len(kinds) and (kinds == Kind.READ).all():
        tail = _TERMINATOR  # a count or the size of a read bounds it
    elif counts and not any(each.new == last for each in diff.redirects):
        tail = _LONGEST_TAIL  # a new table, whose index nothing bounds
    else:  # a record, a text, or a longer copy of a table of the base
        tail = min(max(run.end - last, _SHORTEST_TAIL), _LONGEST_TAIL)
    return max([run.end + tail, *ends])
