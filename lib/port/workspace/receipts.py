"""The format of a control receipt: what one module's controls measured."""

import contextlib
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, get_args

from attrs import evolve, field, frozen

from port.core.codec import structure
from port.core.errors import PortError
from port.core.read import TEXT_LIMIT, Snapshot, read_given
from port.workspace.code_hash import text_hash
from port.workspace.source_index import digest, read_index

RECEIPT_FORMAT = 2
Tier = Literal["synthetic", "sample", "third_party", "retail"]  # weakest first
Verdict = Literal["pass", "fail", "not_run"]


@frozen
class Input:
    """An input by hash. A compiled one has the hash of its source, and its `flags`."""

    name: str
    sha256: str
    flags: str = ""


@frozen
class FigureTarget:
    share: float
    outcome: Literal["met", "short"]


@frozen
class Figure:
    """`count` right answers out of `of`. The share must reach `floor`, and may miss `target`."""

    name: str
    count: int
    of: int
    floor: float
    target: FigureTarget | None = None
    note: str = ""


@frozen
class NegativeTwin:
    """The same check on a damaged input, and the figure that fell below its floor there."""

    damage: str
    caught_by: Figure | None


@frozen
class ControlOutcome:
    """One control's run. `reason` says why it did not pass."""

    name: str
    tier: Tier
    truth: str
    verdict: Verdict
    reason: str
    inputs: tuple[Input, ...]
    figures: tuple[Figure, ...]
    twin: NegativeTwin


@frozen
class Receipt:
    format: int
    module: str
    verdict: Verdict
    tier: Tier | None
    controls: tuple[ControlOutcome, ...]
    # Format 1 stores these two. Since format 2 they are in the source index.
    digest: str = ""
    sources: Mapping[str, str] = field(factory=dict)  # path inside the package -> hash


def highest_tier(outcomes: Iterable[ControlOutcome]) -> Tier | None:
    passed: list[Tier] = [outcome.tier for outcome in outcomes if outcome.verdict == "pass"]
    return max(passed, key=get_args(Tier).index, default=None)


@functools.lru_cache(64)  # every answer asks
def parse_receipt(file: Snapshot) -> Receipt:
    return structure(file.json(), Receipt, file.name, newest=RECEIPT_FORMAT)


def read_receipt(path: Path) -> Receipt:
    """A receipt with its sources, if the index beside it records them."""
    file = read_given(path, TEXT_LIMIT)
    receipt = parse_receipt(file)
    with contextlib.suppress(PortError):  # its floors still count
        if sources := read_index(path.parent).sources_of(receipt.module, text_hash(file.data)):
            return evolve(receipt, digest=digest(sources), sources=sources)
    return receipt
