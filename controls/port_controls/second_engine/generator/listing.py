"""What the source says of each statement: its kind, its owner and its tags.

Tags are words that start with @ in a comment. Two stand on a line of their own:

    | @owner NAME ...                           whose bytes follow
    | @id_table NAME KIND STRIDE VIEW COUNT     a table by fighter id starts at the label NAME

The others mark the statement on their line. `@opcode` is for data that is read pc-relatively.
`@index=TABLE+N` says that byte N of the statement picks an entry of the engine's TABLE.
"""

import re

from attrs import Factory, define, frozen

from port_controls.second_engine.generator.truth import ENGINE, Kind

_TAG = re.compile(r"@(\w+(?:=\S+)?)")
STATEMENT_LABEL = "S_"


@frozen
class Statement:
    kind: Kind
    owners: tuple[str, ...]
    text: str
    tags: tuple[str, ...]


@define
class Listing:
    lines: list[str] = Factory(list)  # the source, with a numbered label on each statement
    statements: list[Statement] = Factory(list)
    id_tables: list[list[str]] = Factory(list)  # the words of each tag


def read_listing(source: str) -> Listing:
    listing = Listing()
    owners: tuple[str, ...] = (ENGINE,)
    for line in filter(None, source.splitlines()):
        code, _, comment = line.partition("|")
        match comment.split():
            case ["@owner", *names]:
                owners = tuple(names)
            case ["@id_table", *words]:
                listing.id_tables.append(words)
        words = code.split()
        if words and words[0].endswith(":"):
            listing.lines.append(words.pop(0))
            code = code.partition(":")[2]
        if words:
            tags = tuple(_TAG.findall(comment))
            listing.lines.append(f"{STATEMENT_LABEL}{len(listing.statements)}: {code}")
            kind = _kind(words[0], tags)
            mine = () if kind == "padding" else owners
            listing.statements.append(Statement(kind, mine, " ".join(words), tags))
    return listing


def _kind(operation: str, tags: tuple[str, ...]) -> Kind:
    if operation == ".org":
        return "padding"
    if not operation.startswith("."):
        return "instruction"
    return "opcode_data" if "opcode" in tags else "data"
