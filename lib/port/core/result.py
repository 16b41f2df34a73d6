"""`Result`, the shape of every answer, with its findings and coverage."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar, overload

import attrs

from port.core import display
from port.core.address import Address
from port.core.display import Displayed, Row
from port.core.version import VERSION

T = TypeVar("T")
Status = Literal["pass", "blocked", "not_checked"]
Severity = Literal["blocker", "review", "warning", "note"]
Evidence = Literal["measured", "declared", "hinted", "inferred"]


@attrs.frozen
class Finding:
    """A `blocker` stops the port; a `review` is something the kernel could not decide."""

    code: str
    severity: Severity
    place: str
    message: str
    next: str
    sites: tuple[
        Address, ...
    ] = ()  # every address that it is about, if the message lists only some


@attrs.frozen
class Gap:
    """Something not examined. If the verdict `needed` it, the verdict cannot be a pass."""

    what: str
    why: str
    needed: bool = True


@attrs.frozen
class Coverage:
    scope: str  # completes "PASS for ..."
    examined: tuple[str, ...] = ()
    not_examined: tuple[Gap, ...] = ()


@attrs.frozen
class Validation:
    """The control receipt behind an answer."""

    module: str
    validated: bool
    tier: str | None = None
    digest: str | None = None
    why_not: str | None = None


@attrs.frozen
class Meta:
    inputs: Mapping[str, str]  # name -> SHA-256
    version: str = VERSION
    controls: tuple[Validation, ...] = ()


@attrs.frozen
class Result(Displayed, Generic[T]):
    status: Status
    findings: tuple[Finding, ...]
    coverage: Coverage
    meta: Meta
    result: T
    # The operation's arguments, so that a notebook can draw the tiles that the answer is about.
    _asked: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, repr=False, eq=False)

    def to_rows(self, name: str | None = None, *, hex: bool = True) -> list[Row]:
        """The list `name` as flat dicts, for `pandas.DataFrame`. With no name, one row of summary.

        Addresses are hex strings, as in JSON, or integers if `hex` is false.
        """
        return display.views().to_rows(self, name, hex)


def conclude(
    result: T, findings: Iterable[Finding], coverage: Coverage, inputs: Mapping[str, str]
) -> Result[T]:
    """Wrap a measurement, deriving its status so that no module can pass what it left open."""
    order = ("blocker", "review", "warning", "note")
    found = tuple(sorted(findings, key=lambda finding: order.index(finding.severity)))
    severities = {finding.severity for finding in found}
    status: Status = "pass"
    if "blocker" in severities:
        status = "blocked"
    elif "review" in severities or any(gap.needed for gap in coverage.not_examined):
        status = "not_checked"
    return Result(status, found, coverage, Meta(dict(inputs)), result)


class Listing(Displayed, Sequence[T]):
    """A list that may be long. Its records are made on demand, and front ends page it."""

    def __init__(self, length: int, make: Callable[[int], T]) -> None:
        self._length = length
        self._make = make

    @staticmethod
    def of(items: Iterable[T]) -> "Listing[T]":
        held = tuple(items)
        return Listing(len(held), held.__getitem__)

    def to_rows(self, *, hex: bool = True) -> list[Row]:
        """As `Result.to_rows`."""
        return display.views().to_rows(self, None, hex)

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self._make(i) for i in range(self._length)[index]]
        return self._make(range(self._length)[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Listing) and self[:] == other[:]

    def __repr__(self) -> str:
        return f"<{self._length} items>"
