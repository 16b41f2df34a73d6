"""Map the host's program and tiles by class, with the ledger's claims over them."""

import base64
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args

import attrs
import numpy as np

from port.boards.cps2.sprites import BANK_TILES, STOCK_TILES
from port.graphics.model import TileClass, TileRegion
from port.space.model import Region
from port.workspace.allocations import Claim

OURS, THEIRS, ABSENT = "claimed", "other", "absent"
# In the legend's order: the name shown, and what it means.
CLASSES: Mapping[str, tuple[str, str]] = {
    OURS: ("this build", "claimed by this port's build"),
    THEIRS: ("other claims", "claimed in the ledger by someone else"),
    "code": ("code", "instructions"),
    "data": ("data", "read by code, declared or hinted"),
    "art": ("art", "not blank"),
    "seatable": ("seatable", "blank, and free to allocate"),
    "doubtful": ("doubtful", "blank, and perhaps in use"),
    "referenced": ("referenced", "blank, but in use"),
    "reserved": ("reserved", "never allocated"),
    "unknown": ("unknown", "nothing is known of it, and it is not free"),
    ABSENT: ("not in the set", "beyond what the host's files hold"),
}
_BUS = 1 << 24  # no program or tile number lies past this, whatever a ledger says


@attrs.frozen
class Map:
    unit: str
    totals: Mapping[str, int]  # by class. Claims are counted beside the classes that they cover.
    claims: Sequence[Claim]
    owner: str | None
    data: Mapping[str, Any]  # for map.js


@attrs.frozen
class Bank:
    number: int
    start: int
    counts: Mapping[str, int]  # they add up to a bank: a claimed tile counts only as claimed

    @property
    def needs_bit_18(self) -> bool:
        return self.start >= STOCK_TILES


def map_of(
    regions: Iterable[Region | TileRegion],
    claims: Iterable[Claim],
    owner: str | None,
    *,
    unit: str,
    limit: tuple[int, str] | None = None,
) -> Map:
    """`owner` is the build whose claims stand out. `limit` is a line to draw, with its name."""
    held = sorted(claim for claim in claims if claim.end <= _BUS)
    kinds: dict[tuple[str, str], int] = {}
    runs: list[tuple[int, int]] = []  # length, kind
    totals = Counter[str]()
    start = end = -1

    def run(to: int, class_: str, why: str) -> int:
        if to > end:
            runs.append((to - end, kinds.setdefault((class_, why), len(kinds))))
            totals[class_] += to - end
        return max(to, end)

    for region in regions:
        if start < 0:
            start = end = region.start
        end = run(region.start, ABSENT, "")
        end = run(region.end, region.class_, f"{region.rule}, {region.evidence}")
    start, end = max(start, 0), max(end, 0)
    end = run(max((claim.end for claim in held), default=0), ABSENT, "")
    for claim in held:
        totals[_class_of(claim, owner)] += claim.range.size
    data = {
        "start": start,
        "unit": unit,
        "digits": 6 if unit == "byte" else 5,
        "kinds": [(class_, CLASSES[class_][0], why) for class_, why in kinds],
        "runs": _packed(runs),
        "claims": [(c.start, c.end, _class_of(c, owner), c.owner, c.purpose) for c in held],
        "limit": limit,
    }
    return Map(unit, {name: totals[name] for name in CLASSES if totals[name]}, held, owner, data)


def _class_of(claim: Claim, owner: str | None) -> str:
    return OURS if claim.owner == owner else THEIRS


def _packed(runs: Sequence[tuple[int, int]]) -> str:
    """Five planes: the four bytes of each length from the lowest, then the kinds.

    The high planes are nearly all zero, so a range costs little more than a byte.
    """
    lengths, kinds = np.array(runs, np.uint32).reshape(-1, 2).T
    planes = np.array([*(lengths >> shift & 0xFF for shift in (0, 8, 16, 24)), kinds], np.uint8)
    return base64.b64encode(zlib.compress(planes.tobytes())).decode()


def banks_of(regions: Sequence[TileRegion], tiles: Map) -> list[Bank]:
    """Every bank of a stock board, and those past it that hold something."""
    names = [ABSENT, *get_args(TileClass), THEIRS, OURS]
    spans = [(one.start, one.end, str(one.class_)) for one in regions]
    spans += [(one.start, one.end, _class_of(one, tiles.owner)) for one in tiles.claims]
    count = -(-max([STOCK_TILES, *(end for _, end, _ in spans)]) // BANK_TILES)
    classes = np.zeros(count * BANK_TILES, np.uint8)
    for start, end, name in spans:
        classes[start:end] = names.index(name)
    banks = []
    for number, bank in enumerate(classes.reshape(count, -1)):
        found = dict(zip(names, np.bincount(bank, minlength=len(names)).tolist(), strict=True))
        counts = {name: found[name] for name in CLASSES if found.get(name)}
        if number * BANK_TILES < STOCK_TILES or bank.any():
            banks.append(Bank(number, number * BANK_TILES, counts))
    return banks
