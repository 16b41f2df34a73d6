"""The record that every format of symbol file is parsed into."""

from typing import Literal, NamedTuple

SymbolKind = Literal[
    "function",  # the file says that code starts here; being in .text does not say so
    "place",
    "constant",  # an address or a number
    "local_constant",  # an assembler's own, and more often a number
    "expression",  # its value is not known
]


class FileSymbol(NamedTuple):
    name: str
    value: int
    kind: SymbolKind
