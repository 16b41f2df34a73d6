"""Find reads that hide addresses from a layout: copies in parts, and computed addresses."""

from port.analysis.layouts.may_read.flow import Layouts
from port.analysis.layouts.may_read.model import DataLayout
from port.m68k.forms import Access, Mode


def is_copied(layouts: Layouts, layout: DataLayout) -> bool:
    """Is it copied to RAM in parts smaller than an address? The copy may be read as longs."""
    graph = layouts.follower.graph
    return any(
        read.size < 4
        and graph.at(read.at).operands[-1].mode in (Mode.POSTINC, Mode.PREDEC, Mode.INDEX)
        and layouts.value(read).lost is not None
        for read in layout.reads
    )


def computed_address(layouts: Layouts, layout: DataLayout) -> int | None:
    """An instruction that reaches memory by an address worked out from a value of this data."""
    graph = layouts.follower.graph
    ladders = {t.site for t in graph.survey.jump_tables if t.format == "branch_ladder"}
    for read in layout.reads:
        if at := layouts.forms_address(read.value, read.size):
            return at
        own = {offsets.read.at for offsets in layout.offsets}
        for use in layouts.indexes(read) if read.at not in own else ():
            jumps = graph.at(use.at).operands[use.slot].access is Access.GOTO
            if jumps and use.at not in ladders:
                return use.at
    return None
