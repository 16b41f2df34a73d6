"""The named rules of the censuses, and their numbers. docs/capacity.md explains each."""

import enum
from typing import NamedTuple

from port.core.result import Evidence
from port.space.model import Class

GUARD = 32  # spared beside data of unknown length: a terminator, or a last record
PREFETCH = 4  # the 68000 reads this far past its last instruction
ROOM = 0x400  # beneath a table, for negative indexes; around a lone read
SHORT_REACH = 0x1000  # of a value that is more likely a number
REACH = 0x8000  # of a word index or a displacement
LONG_REACH = 0x10000  # of a long index
ZERO_GUARD = 0x1000  # objects often begin or end with zeros
STACK_DEPTH = 0x2000


class Rule(enum.IntEnum):
    """Where several apply to a byte, the later one wins."""

    UNREACHED = 0
    END_OF_IMAGE = enum.auto()
    TO_BOUNDARY = enum.auto()
    LONG_RUN = enum.auto()
    BETWEEN_CODE = enum.auto()
    UNUSED_RAM = enum.auto()
    ENCLOSED = enum.auto()
    ZEROS_IN_USE = enum.auto()
    AFTER_POINTER = enum.auto()
    POSSIBLE_POINTER = enum.auto()
    OBJECT_TAIL = enum.auto()
    TABLE_TAIL = enum.auto()
    BENEATH_TABLE = enum.auto()
    NEAR_READ = enum.auto()
    GUARD = enum.auto()
    NEAR_VARIABLE = enum.auto()
    BASE_REACH = enum.auto()
    STACK = enum.auto()
    HINTED_FREE = enum.auto()
    PREFETCH = enum.auto()
    POINTED_INTO = enum.auto()
    INDEXED = enum.auto()
    TABLE_ROOM = enum.auto()
    READ_DATA = enum.auto()
    READ = enum.auto()
    VARIABLE = enum.auto()
    HINTED_DATA = enum.auto()
    RECORD = enum.auto()
    BOARD_RESERVED = enum.auto()
    LIMIT_WORD = enum.auto()
    GAME_RESERVED = enum.auto()
    HINTED_RESERVED = enum.auto()
    INFERRED_CODE = enum.auto()
    REACHED_CODE = enum.auto()


MEANING: dict[Rule, tuple[Class, Evidence]] = {
    Rule.UNREACHED: ("unknown", "measured"),
    Rule.END_OF_IMAGE: ("seatable", "inferred"),
    Rule.TO_BOUNDARY: ("seatable", "inferred"),
    Rule.LONG_RUN: ("seatable", "inferred"),
    Rule.BETWEEN_CODE: ("seatable", "inferred"),
    Rule.UNUSED_RAM: ("seatable", "inferred"),
    Rule.ENCLOSED: ("doubtful", "inferred"),
    Rule.ZEROS_IN_USE: ("doubtful", "inferred"),
    Rule.AFTER_POINTER: ("doubtful", "inferred"),
    Rule.POSSIBLE_POINTER: ("doubtful", "inferred"),
    Rule.OBJECT_TAIL: ("doubtful", "inferred"),
    Rule.TABLE_TAIL: ("doubtful", "inferred"),
    Rule.BENEATH_TABLE: ("doubtful", "inferred"),
    Rule.NEAR_READ: ("doubtful", "inferred"),
    Rule.GUARD: ("doubtful", "inferred"),
    Rule.NEAR_VARIABLE: ("doubtful", "inferred"),
    Rule.BASE_REACH: ("doubtful", "inferred"),
    Rule.STACK: ("doubtful", "inferred"),
    Rule.HINTED_FREE: ("seatable", "hinted"),
    Rule.PREFETCH: ("referenced", "measured"),
    Rule.POINTED_INTO: ("referenced", "measured"),
    Rule.INDEXED: ("referenced", "measured"),
    Rule.TABLE_ROOM: ("reserved", "declared"),
    Rule.READ_DATA: ("data", "measured"),
    Rule.READ: ("referenced", "measured"),
    Rule.VARIABLE: ("referenced", "measured"),
    Rule.HINTED_DATA: ("data", "hinted"),
    Rule.RECORD: ("data", "declared"),
    Rule.LIMIT_WORD: ("reserved", "declared"),
    Rule.BOARD_RESERVED: ("reserved", "declared"),
    Rule.GAME_RESERVED: ("reserved", "declared"),
    Rule.HINTED_RESERVED: ("reserved", "hinted"),
    Rule.INFERRED_CODE: ("code", "inferred"),
    Rule.REACHED_CODE: ("code", "measured"),
}


class Mark(NamedTuple):
    """A rule's claim on part of a blank run. It may reach outside the run, and is then cut."""

    rule: Rule
    start: int
    end: int
    by: int | None = None
