"""The events of a record's readers, by the rounds of a counted loop in which they happen."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from port.analysis.layouts.formats.counted_loops import Loop, counted_loop, is_return
from port.analysis.layouts.symbolic.branches import every_outcome
from port.analysis.layouts.symbolic.events import Escape, Event, Guard, Next, Used, Written
from port.analysis.layouts.symbolic.meanings import Meanings
from port.analysis.layouts.symbolic.paths import Paths, Start
from port.analysis.layouts.symbolic.values import FIXED, OWN, Row

# Of a counted loop: what it does in every round, in all but the last, and in the last alone.
Rounds = Literal["all", "every", "more", "last"]


class Reader(NamedTuple):
    start: Start
    rounds: Rounds = "all"


Readers = frozenset[Reader]


class ReaderEvents:
    """The events of readers, with counted loops taken apart."""

    def __init__(self, paths: Paths) -> None:
        self.paths, self.meanings = paths, Meanings(paths)

    def loop(self, start: Start) -> Loop | None:
        return counted_loop(start.state, self.paths.events(start))

    def of(self, reader: Reader) -> Iterator[tuple[Guard, Event]]:
        events = self.paths.events(reader.start)
        if reader.rounds == "all" or (loop := self.loop(reader.start)) is None:
            yield from events
            return
        for guard, event in events:
            outcomes = dict(guard).get(loop.test, -1)
            more, last = outcomes & loop.goes_on, outcomes & ~loop.goes_on
            rounds = "every" if more and last else "more" if more else "last"
            if rounds == reader.rounds and not is_return(reader.start.state, event):
                yield tuple(each for each in guard if each[0] != loop.test), event

    def together(self, readers: Iterable[Reader]) -> Iterator[tuple[Guard, Event]]:
        """With those of each loop that always begins at the record's own start."""
        queue = list(readers)
        for reader in queue:
            for guard, event in self.of(reader):
                if not isinstance(event, Next) or event.pointer != (0, Row()):
                    yield guard, event
                elif (onward := Reader(Start(event.state, True))) in queue:
                    continue
                elif on_data(guard) or event.lent or self.loop(onward.start):
                    yield guard, event
                else:
                    queue.append(onward)

    def fate(self, start: Start) -> set[str]:
        """What becomes of a pointer, here and in the records that follow inline."""
        queue, found = [start], set[str]()
        for each in queue:
            for _, event in self.paths.events(each):
                if isinstance(event, Next) and Start(event.state, True) not in queue:
                    queue.append(Start(event.state, True))
                elif isinstance(event, Used) and event.cell.scope == OWN:
                    found.add(event.meaning)
                elif isinstance(event, Escape | Written):
                    found.add(event.how if isinstance(event, Escape) else "written")
        return found


def on_data(guard: Guard) -> Guard:
    """Without the tests that always hold, or are of a constant or of some row of a table."""
    return tuple(
        (test, outcomes)
        for test, outcomes in guard
        if test.cell.scope != FIXED and not test.cell.row.stride and outcomes != every_outcome(test)
    )
