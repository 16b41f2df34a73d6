"""Read an allocation ledger: who owns which program space, RAM, tiles and ids of a host."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

import attrs

from port.core.address import Address, Hex
from port.core.codec import structure
from port.core.errors import FormatError, PortError
from port.core.ranges import Range
from port.core.read import Snapshot, read_inside
from port.core.result import Finding
from port.workspace.names import BUILD_RECEIPTS, BUILDS, check_id, spelled, toml_ids

LEDGER_FORMAT = 2  # format 1 had no RAM and no `by_hand`
LEDGERS = "ledgers"
Space = Literal["program", "ram", "tiles", "ids"]
_DIGITS = {"program": 6, "ram": 6, "tiles": 5, "ids": 2}
_MOST_SUBSETS = 2000  # of one owner's claims, that are tried against its receipt
_CONFIG_KEY = re.compile(r"(fighters|tables|sheets|binaries|code|hooks|patches|merge)\.\S")


@attrs.frozen(order=True)
class Claim:
    space: Space
    start: Address
    end: Address
    owner: str  # a build's id, or whoever claimed it by hand
    purpose: str  # for a build, the key of its config that asked
    by_hand: bool = attrs.field(default=False, eq=False)  # so no build replaces it

    def is_from(self, build: str) -> bool:
        return self.owner == build and not self.by_hand

    @property
    def range(self) -> Range:
        return Range(self.start, self.end)

    @property
    def place(self) -> str:
        spell = Hex(_DIGITS[self.space]).spell
        if self.space == "ids" and self.end == self.start + 1:
            return f"id {spell(self.start)}"
        return f"{self.space} {spell(self.start)}:{spell(self.end)}"

    def overlaps(self, other: "Claim") -> bool:
        return self.space == other.space and self.start < other.end and other.start < self.end


@attrs.frozen
class Ledger:
    format: int = LEDGER_FORMAT
    host: str | None = None  # the SHA-256 of the program that the claims are about
    claims: tuple[Claim, ...] = ()

    def replacing(self, owner: str, claims: Iterable[Claim]) -> "Ledger":
        """The ledger in which the build `owner` has made just `claims`."""
        others = (claim for claim in self.claims if not claim.is_from(owner))
        return attrs.evolve(self, claims=tuple(sorted({*others, *claims})))


def ledger_path(name: str) -> PurePosixPath:
    """From the workspace's folder."""
    check_id(name, "a ledger's name")
    return PurePosixPath(LEDGERS, f"{name}.toml")


def ledger_names(root: Path) -> list[str]:
    return toml_ids(root / LEDGERS)


def ledger_id(root: Path, name: str) -> str:
    """As its file spells it, so that one host never gets two ledgers."""
    return spelled(name, ledger_names(root), "ledger")


def read_ledger(root: Path, name: str) -> Ledger:
    """A ledger that was never written is empty."""
    if not os.path.lexists(root / (path := ledger_path(ledger_id(root, name)))):
        return Ledger()
    ledger = parse_ledger(read_inside(root, path), lambda claims: _built(root, name, claims))
    builds = {build.lower(): build for build in toml_ids(root / BUILDS)}
    claims = (attrs.evolve(c, owner=builds.get(c.owner.lower(), c.owner)) for c in ledger.claims)
    return attrs.evolve(ledger, claims=tuple(claims))


def parse_ledger(
    file: Snapshot, built: Callable[[Sequence[Claim]], Iterable[Claim]] = lambda _: ()
) -> Ledger:
    """`built` picks those of one owner's claims that its build made, which format 1 needs."""
    ledger = structure(file.toml(), Ledger, file.name, newest=LEDGER_FORMAT)
    empty = [f"claims[{n}]" for n, claim in enumerate(ledger.claims) if claim.end <= claim.start]
    if empty:
        raise FormatError(f"{file.name}: {', '.join(empty)}: must end after it starts")
    claims = ledger.claims
    if ledger.format == 1:
        owners = {claim.owner for claim in claims}
        made = {one for owner in owners for one in built([c for c in claims if c.owner == owner])}
        claims = tuple(attrs.evolve(claim, by_hand=claim not in made) for claim in claims)
    return Ledger(LEDGER_FORMAT, ledger.host and ledger.host.lower(), claims)


def claims_sha256(claims: Iterable[Claim]) -> str:
    held = sorted({(c.space, c.start, c.end, c.purpose) for c in claims})
    return hashlib.sha256(json.dumps(held).encode()).hexdigest()


def _built(root: Path, ledger: str, claims: Sequence[Claim]) -> Iterable[Claim]:
    """For format 1: those of one owner's claims that its build receipt shows it made."""
    try:
        receipt = read_inside(root, f"{BUILD_RECEIPTS}/{claims[0].owner}.json").json()
    except PortError:
        return _of_config(root, claims)
    if not isinstance(receipt, dict) or "candidate_sha256" not in receipt:
        return ()
    if str(receipt.get("ledger") or receipt.get("host")).lower() != ledger.lower():
        return ()
    if sha256 := receipt.get("claims_sha256"):
        return _with_hash(claims, sha256)
    return [claim for claim in claims if _CONFIG_KEY.match(claim.purpose)]  # the earliest receipts


def _of_config(root: Path, claims: Sequence[Claim]) -> list[Claim]:
    """With no receipt, as in a fresh clone: those for an entry that the owner's config has."""
    try:
        config = read_inside(root, f"{BUILDS}/{claims[0].owner}.toml").toml()
    except PortError:
        return []
    sections = {key: names for key, names in config.items() if isinstance(names, dict)}
    entries = [f"{key}.{name}." for key, names in sections.items() for name in names]
    entries += ["tables."] * ("fighters" in sections) + ["merge."] * ("merge" in config)
    return [claim for claim in claims if f"{claim.purpose}.".startswith(tuple(entries))]


def _with_hash(claims: Sequence[Claim], sha256: object) -> set[Claim]:
    """The subset that a receipt describes, or none. The rest were claimed by hand since."""
    unlike_keys = [claim for claim in claims if not _CONFIG_KEY.match(claim.purpose)]
    few = (left for n in range(len(claims)) for left in itertools.combinations(claims, n))
    rests = (rest for left in few for rest in (left, (*left, *unlike_keys)))
    subsets = (set(claims).difference(rest) for rest in itertools.islice(rests, _MOST_SUBSETS))
    return next((subset for subset in subsets if claims_sha256(subset) == sha256), set())


def clash_findings(name: str, claims: Iterable[Claim]) -> Iterator[Finding]:
    """No writer makes an overlap, but an edit or a git merge can."""
    for one, other in _clashes(claims):
        yield Finding(
            "claims_overlap",
            "blocker",
            str(ledger_path(name)),
            f"{one.owner} has {one.place} for {one.purpose}, and {other.owner} has "
            f"{other.place} for {other.purpose}.",
            f"Run `portkernel ledger {name} --release {other.owner}`, then claim or build again.",
        )


def _clashes(claims: Iterable[Claim]) -> Iterator[tuple[Claim, Claim]]:
    """Each claim that overlaps an earlier one, after the earlier one that reaches furthest."""
    furthest: Claim | None = None
    for claim in sorted(claims):
        if furthest and furthest.overlaps(claim):
            yield furthest, claim
        if not furthest or furthest.space != claim.space or claim.end > furthest.end:
            furthest = claim
