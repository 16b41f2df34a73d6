"""Report who owns what in a workspace's allocation ledgers."""

from collections import Counter
from collections.abc import Iterator, Mapping

import attrs

from port.core.address import Address
from port.core.errors import ArgumentError
from port.core.read import read_inside
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted, some
from port.workspace.allocations import (
    Ledger,
    Space,
    clash_findings,
    ledger_id,
    ledger_names,
    ledger_path,
    parse_ledger,
)
from port.workspace.port_toml import Workspace


@attrs.frozen
class OwnerTotals:
    ledger: str
    owner: str
    bytes_: int
    tiles: int
    ids: int
    ram: int


@attrs.frozen
class ClaimLine:
    ledger: str
    space: Space
    start: Address
    end: Address
    owner: str
    purpose: str


@attrs.frozen
class Allocations:
    owners: tuple[OwnerTotals, ...]  # of the claims that were asked about
    claims: Listing[ClaimLine]


def allocations(
    workspace: Workspace, name: str | None, owner: str | None, places: Mapping[Space, int]
) -> Result[Allocations]:
    """With `places`, only the claims that hold one of them."""
    known = ledger_names(workspace.root)
    name = name and ledger_id(workspace.root, workspace.set_id(name))
    if name is not None and name not in (*known, *workspace.sets):
        offered = f"Try {some(known)}." if known else "A build writes the first one."
        raise ArgumentError(f"no ledger has the name {name[:80]!r}", offered)
    files = {n: read_inside(workspace.root, ledger_path(n)) for n in known if name in (None, n)}
    ledgers = {n: parse_ledger(file) for n, file in files.items()}
    held = [
        ClaimLine(n, claim.space, claim.start, claim.end, claim.owner, claim.purpose)
        for n, ledger in ledgers.items()
        for claim in sorted(ledger.claims)
        if (owner is None or owner.lower() == claim.owner.lower())
        and (not places or claim.start <= places.get(claim.space, -1) < claim.end)
    ]
    sizes: dict[tuple[str, str], Counter[str]] = {}
    for claim in held:
        sizes.setdefault((claim.ledger, claim.owner), Counter())[claim.space] += (
            claim.end - claim.start
        )
    owners = tuple(
        OwnerTotals(*who, size["program"], size["tiles"], size["ids"], size["ram"])
        for who, size in sorted(sizes.items())
    )
    findings = [f for n, ledger in ledgers.items() for f in _faults(workspace, n, ledger)]
    count = sum(len(ledger.claims) for ledger in ledgers.values())
    unclaimed = Gap("unclaimed space", "it may be the game's own; `capacity` tells", needed=False)
    scope = f"overlaps among {counted(count, 'claim')} in {counted(len(ledgers), 'ledger')}"
    inputs = {str(ledger_path(n)): file.sha256 for n, file in files.items()}
    return conclude(
        Allocations(owners, Listing.of(held)), findings, Coverage(scope, (), (unclaimed,)), inputs
    )


def _faults(workspace: Workspace, name: str, ledger: Ledger) -> Iterator[Finding]:
    yield from clash_findings(name, ledger.claims)
    pins = {entry.sha256 and entry.sha256.lower() for entry in workspace.sets.values()}
    if ledger.host and not pins & {ledger.host, None}:
        yield Finding(
            "ledger_for_another_host",
            "review",
            str(ledger_path(name)),
            f"Its claims are about the program {ledger.host}, which the workspace no longer pins.",
            "Pin that set again, or delete the ledger.",
        )
