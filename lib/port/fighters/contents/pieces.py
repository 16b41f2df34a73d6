"""Merge a fighter's owned pieces with the data that tracing adds or rules out."""

import attrs

from port.core.ranges import Range, merged, without
from port.fighters.contents.trace import FighterContents
from port.fighters.ownership import Material, Ownership, Piece

_UNFORMATTED = ("row", "pointed_at")  # rules whose pieces end at a guess


def seeds_of(own: Material) -> list[Range]:
    """Its code and records. Data of no format is found again, from the code that reads it."""
    private = (piece for piece in own.private if piece.rule not in _UNFORMATTED)
    # A doubtful long may make it an owner of another's records, which it never reads.
    walked = merged(r.range for r in own.ownership.walk_of(own.id).records) if own.ownership else ()
    shared = [piece.range for piece in own.shared if piece.rule == "record"]
    return [*(piece.range for piece in private), *without(shared, without(shared, walked))]


def with_contents(own: Material, ownership: Ownership, contents: FighterContents) -> Material:
    # Data that turned out to have a format ends where its records do.
    guessed = (ownership.xref_graph.boundaries.safe_span(start) for start in contents.named)
    dropped = without(guessed, contents.ranges)
    kept = [
        attrs.evolve(piece, range=span)
        for piece in own.private
        for span in (without([piece.range], dropped) if dropped else [piece.range])
    ]
    added = [
        Piece(span, "data", "data", "inferred", "pointed_at", (own.id,), (), False)
        for span in without(contents.ranges, (piece.range for piece in ownership.pieces))
    ]
    for n, piece in enumerate(added):
        if ownership.xref_graph.is_code(piece.range.start):
            added[n] = attrs.evolve(piece, kind="code", view="opcode", rule="flow")
    return attrs.evolve(own, private=tuple(sorted([*kept, *added], key=lambda piece: piece.range)))
