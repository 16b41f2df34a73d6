"""The records that the engine match returns."""

from typing import Literal

import attrs

from port.core.address import Address, Offset
from port.core.result import Listing

Confidence = Literal["sure", "likely", "ambiguous", "unmatched"]
Kind = Literal["routine", "instruction", "table", "variable", "hardware", "unknown"]
# By grade, the number that the arrays hold.
CONFIDENCES: tuple[Confidence, ...] = ("unmatched", "ambiguous", "likely", "sure")
UNMATCHED, AMBIGUOUS, LIKELY, SURE = range(4)
MOST_RIVALS = 8  # that are named


@attrs.frozen
class Rival:
    host: Address
    votes: int = 0  # matched instructions that speak for it


@attrs.frozen
class Twin:
    """The host's counterpart of an address. An `ambiguous` one is only the first of its rivals."""

    donor: Address
    host: Address | None
    kind: Kind
    confidence: Confidence
    evidence: tuple[str, ...] = ()
    votes: int = 0
    rivals: tuple[Rival, ...] = ()

    @property
    def settled(self) -> int | None:
        """The host's address, if it is sure or likely."""
        return self.host if self.confidence in ("sure", "likely") else None


@attrs.frozen
class FieldRival:
    host: Offset
    votes: int
    example: Address  # a donor instruction that votes for it


@attrs.frozen
class FieldTwin:
    """The host's counterpart of an offset from an address register."""

    donor: Offset
    host: Offset | None
    confidence: Confidence
    evidence: tuple[str, ...] = ()
    votes: int = 0
    rivals: tuple[FieldRival, ...] = ()

    @property
    def settled(self) -> int | None:
        """The host's offset, if it is sure or likely."""
        return self.host if self.confidence in ("sure", "likely") else None


@attrs.frozen
class Difference:
    """Where two matched routines do not do the same."""

    routine: Address  # the donor's
    kind: Literal["constant", "table", "target", "variable", "code"]
    donor: Address  # the instruction
    host: Address
    in_donor: str
    in_host: str
    confidence: Confidence  # that the two places correspond


@attrs.frozen
class Carried:
    """A known address of one revision, in another."""

    name: str
    kind: Literal["table", "reader", "label", "asked"]
    donor: Address
    host: Address | None  # only if sure or likely
    confidence: Confidence
    evidence: Literal["derived"] = "derived"


@attrs.frozen
class Tally:
    of: str
    sure: int
    likely: int
    ambiguous: int
    unmatched: int


@attrs.frozen
class MatchReport:
    matched: tuple[Tally, ...]  # of the donor's
    asked: tuple[Twin, ...]  # of the addresses asked for
    asked_fields: tuple[FieldTwin, ...]
    asked_differences: tuple[Difference, ...]  # in the routines asked for
    functions: Listing[Twin]
    unmatched: Listing[Twin]
    tables: Listing[Twin]
    variables: Listing[Twin]
    fields: Listing[FieldTwin]
    differences: Listing[Difference]
    carried: Listing[Carried]
    workspace: Listing[str]  # lines of TOML that declare what was carried
