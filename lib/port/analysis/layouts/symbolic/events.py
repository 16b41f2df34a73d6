"""The states of a record's reader, and the events that running it gives."""

from typing import Literal, NamedTuple

from port.analysis.layouts.symbolic.values import Cell, Lead, Number, Operations, Pointer
from port.games.records import Condition

VARIABLE, FIELD, STACK = range(3)
IN_ARRAY = -2  # for a location's register: it is any item of the array that starts there
RESTING = -1  # for a state's address: the pointer waits in memory, and no reader runs

Meaning = Literal[
    "read",
    "tested",
    "added",  # to a number in memory
    "jump",  # it chooses the entry of a jump table
    "index",
    "struct_offset",
    "x",
    "y",
    "tile",
    "attributes",
    "colour",
    "sound",
    "port",  # any other video hardware
    "handed",  # to other hardware, which may read the program through it
    "address",  # memory is reached through it
    "stored",  # in a field or variable, whose loads say more
    "copied",  # to a place that is not known
]


class Location(NamedTuple):
    """An address in RAM. A struct's field is known by its offset, and here by its register too."""

    kind: int
    at: int
    register: int = -1


class Kept(NamedTuple):
    """Bytes of RAM that hold a value."""

    location: Location
    size: int


Value = Number | Pointer | Lead | Location


class Flags(NamedTuple):
    """The condition codes after `left - right`."""

    left: Number
    right: Number
    size: int
    is_ordered: bool = True  # else only the zero and negative flags are those of that difference
    carry: Number | None = None  # if not ordered: the carry is set where this is not zero


class State(NamedTuple):
    at: int
    calls: tuple[int, ...]  # the return addresses of the calls that were followed
    registers: tuple[Value, ...]
    memory: tuple[tuple[Kept, Value], ...] = ()
    flags: Flags | None = None
    is_fresh: bool = False  # the instructions that lead to `at` are yet to be run
    is_exposed: bool = False  # code that is not followed may have loaded a pointer in `memory`


class Test(NamedTuple):
    """Of a cell's value. A long has too many, so there it is whether it equals one."""

    cell: Cell
    equals: int = -1


# For each test, the set of outcomes with which the reader gets somewhere.
Guard = tuple[tuple[Test, int], ...]


class Used(NamedTuple):
    """The instruction `at` does something with a field."""

    cell: Cell
    meaning: Meaning
    at: int
    operations: Operations | None = ()  # that changed it before; None if those are not known
    table: int | None = None
    kept: Kept | None = None


class Link(NamedTuple):
    """A field gives an address, with which the reader goes on in `state`."""

    lead: Lead
    state: State
    at: int
    lent: tuple[Cell, ...] = ()  # the record's own fields that `state` borrows


class Next(NamedTuple):
    """The pointer comes to the head of a loop, where `state` takes it for a new record's."""

    pointer: Pointer
    state: State
    arrival: State
    lent: tuple[Cell, ...]


class Written(NamedTuple):
    """A store through the pointer."""

    offset: int
    size: int
    at: int
    calls: tuple[int, ...]
    value: int | None


class Drawn(NamedTuple):
    """A word goes to object RAM."""

    meaning: Meaning
    value: Number
    at: int
    calls: tuple[int, ...]


class SpriteStore(NamedTuple):
    """An instruction that stores a word of a sprite record's entry, and the calls to there."""

    at: int
    calls: tuple[int, ...]
    word: Meaning
    has_fixed_bank: bool  # the format has
    bank: int | None  # of a Y word, if its reader makes those bits constant


class Escape(NamedTuple):
    """What else becomes of the pointer."""

    how: Literal["run", "compared", "computed", "fetched", "handed", "lost"]
    at: int
    registers: int = 0  # in which it is handed to a routine that the record names


Event = Used | Link | Next | Written | Drawn | Escape


class Step(NamedTuple):
    """What happens from one state to the next ones."""

    events: list[tuple[Guard, Event]]
    states: list[tuple[Guard, State]]


class FieldUse(NamedTuple):
    """What the instruction `at` does with a field of an inferred format."""

    format: str
    field: str
    offset: int
    size: int
    stride: int  # if it is in each row of a list; else 0
    meaning: Meaning
    at: int
    table: int | None = None  # that it indexes or jumps by
    scale: int | None = None  # what such an index was multiplied by, if it is that plain
    given: tuple[Condition, ...] = ()  # on the record's own fields
