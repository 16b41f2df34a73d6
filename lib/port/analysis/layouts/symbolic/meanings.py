"""Follow a field's value through struct fields, variables and later records, to all its uses."""

import functools
from collections.abc import Iterator

from port.analysis.layouts.symbolic.events import Escape, Kept, Link, Location, Next, Used
from port.analysis.layouts.symbolic.paths import Paths, Start
from port.analysis.layouts.symbolic.states import resting, values_of
from port.analysis.layouts.symbolic.values import BORROWED, ENTERED, Cell, Number, read_from

_MOST_PLACES = 24  # that one value is copied through


class Meanings:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._after_load = functools.cache(self._loaded)

    def of(self, use: Used) -> Iterator[Used]:
        """The use itself and, if it stores the value, the uses after that place's loads."""
        queue, seen = [use], set[tuple[Cell, Location, int]]()
        for each in queue:
            yield each
            if each.kept is None or len(seen) > _MOST_PLACES:
                continue
            # A sum with unknown numbers is not followed, unless it may be an address from parts.
            location, size = each.kept.location._replace(register=-1), each.kept.size
            if each.operations is None and not (size == 4 and each.cell.size < 4 and each is use):
                continue
            if (each.cell, location, size) not in seen:
                seen.add((each.cell, location, size))
                queue += (_then(each, later) for later in self._after_load(Kept(location, size)))

    def _loaded(self, kept: Kept) -> list[Used]:
        value = read_from(Cell(0, kept.size, scope=BORROWED))
        events = [event for _, event in self._paths.events(Start(resting(kept, value)))]
        found = [event for event in events if isinstance(event, Used)]
        # A struct is copied as a whole, and that copy is read as the struct is.
        found = [use for use in found if use.meaning != "copied"]
        lost = (e for e in events if isinstance(e, Escape) and e.how == "lost")
        return [*found, *(Used(value.cells[0], "copied", event.at) for event in lost)]

    def lent(self, event: Link | Next, cell: Cell) -> Iterator[Used]:
        """What the readers of later records do with a field of this one."""
        borrowed = cell._replace(scope=BORROWED)
        queue = [Start(event.state, isinstance(event, Next))]
        for start in queue:
            for _, later in self._paths.events(start):
                if isinstance(later, Used) and later.cell == borrowed:
                    yield later._replace(cell=cell)
                elif isinstance(later, Link | Next) and cell not in later.lent:
                    numbers = (v for v in values_of(later.state) if isinstance(v, Number))
                    onward = Start(later.state, isinstance(later, Next))
                    if onward not in queue and any(borrowed in n.cells for n in numbers):
                        queue.append(onward)


def _then(store: Used, later: Used) -> Used:
    """A use of what was loaded, as a use of the field that was stored."""
    assert store.kept
    cell, before = store.cell, store.operations
    if before in ((), (ENTERED,)) and cell.size == store.kept.size:
        return later._replace(cell=cell.part(later.cell.offset, later.cell.size))
    is_whole = before is not None and later.cell.size == store.kept.size
    after = (
        None if later.operations is None or not is_whole else (*(before or ()), *later.operations)
    )
    return later._replace(cell=cell, operations=after)
