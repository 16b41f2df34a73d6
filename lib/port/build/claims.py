"""Claims that a porter makes or gives up by hand, for work that no config describes."""

import attrs

from port.core.errors import ArgumentError
from port.core.ranges import Range
from port.core.words import some
from port.plan.config.build import CONFIG_FORMAT, BuildConfig
from port.plan.draft import Draft
from port.plan.inputs import Inputs
from port.plan.load import build_ids, no_files
from port.plan.model import Blocked
from port.store.allocations import ledger_lock, write_ledger
from port.workspace.allocations import Claim, Ledger, Space, ledger_id, ledger_names, read_ledger
from port.workspace.names import check_id
from port.workspace.port_toml import Workspace


def claim(
    workspace: Workspace, name: str, space: Space, span: Range, owner: str, purpose: str
) -> None:
    """Whatever lies there: the porter may be about to patch it."""
    name = _checked(workspace, name, owner, purpose)
    if not span.size:
        raise ArgumentError(f"the range {span} is empty", "Write START:END.")
    new = Claim(space, span.start, span.end, owner, purpose, by_hand=True)
    with ledger_lock(workspace.root, name):
        ledger = read_ledger(workspace.root, name)
        others = (c for c in ledger.claims if not (c == new and c.by_hand))
        if other := next(filter(new.overlaps, others), None):
            raise ArgumentError(
                f"{new.place} overlaps {other.place}, which {other.owner} has for {other.purpose}",
                "Claim another range, or release that one.",
            )
        write_ledger(workspace.root, name, _with(ledger, new))


def allocate(
    workspace: Workspace, name: str, size: int, owner: str, purpose: str, *, code: bool, align: int
) -> Claim:
    """Seatable program space. Asking again for the same purpose resizes the claim."""
    name = _checked(workspace, name, owner, purpose)
    with ledger_lock(workspace.root, name):
        ledger = read_ledger(workspace.root, name)
        config = BuildConfig(CONFIG_FORMAT, _host(workspace, name, ledger), ledger=name)
        mine = "program", owner, purpose, True
        own = [c for c in ledger.claims if (c.space, c.owner, c.purpose, c.by_hand) == mine]
        rest = attrs.evolve(ledger, claims=tuple(c for c in ledger.claims if c not in own))
        # To the draft, the owner's other claims are as fixed as anyone's.
        seen = rest.replacing("", (attrs.evolve(c, owner="", by_hand=False) for c in own))
        draft = Draft(Inputs("", config, workspace.rom, no_files, seen))
        try:
            draft.check_ledger()
            start = draft.allocate(purpose, size, code=code, align=align)
        except Blocked as stop:
            raise ArgumentError(f"{purpose}: {stop.finding.message}", stop.finding.next) from None
        if doubt := next((f for f in draft.findings if f.severity == "blocker"), None):
            raise ArgumentError(doubt.message, doubt.next)
        new = Claim("program", start, start + size, owner, purpose, by_hand=True)
        rest = attrs.evolve(rest, host=draft.host.image.sha256)
        write_ledger(workspace.root, name, _with(rest, new))
    return new


def release(workspace: Workspace, name: str, owner: str, purpose: str | None = None) -> None:
    name = ledger_id(workspace.root, workspace.set_id(name))
    with ledger_lock(workspace.root, name):
        ledger = read_ledger(workspace.root, name)
        kept = [
            c
            for c in ledger.claims
            if c.owner.lower() != owner.lower() or purpose not in (None, c.purpose)
        ]
        if len(kept) == len(ledger.claims):
            owners = sorted({c.owner for c in ledger.claims})
            raise ArgumentError(
                f"{owner} has no such claim in the ledger {name}",
                f"Its owners are {some(owners)}." if owners else "It is empty.",
            )
        write_ledger(workspace.root, name, attrs.evolve(ledger, claims=tuple(kept)))


def _with(ledger: Ledger, new: Claim) -> Ledger:
    return attrs.evolve(ledger, claims=tuple({*ledger.claims, new}))


def _checked(workspace: Workspace, name: str, owner: str, purpose: str) -> str:
    name = ledger_id(workspace.root, workspace.set_id(name))
    if name not in (known := [*workspace.sets, *ledger_names(workspace.root)]):
        raise ArgumentError(f"{name[:80]!r} is neither a set nor a ledger", f"Try {some(known)}.")
    check_id(owner)
    if owner.lower() in map(str.lower, build_ids(workspace.root)):
        raise ArgumentError(
            f"{owner} is a build, whose claims come from its config", "Choose another owner."
        )
    if not purpose.strip() or not purpose.isprintable():
        raise ArgumentError("a claim needs a purpose", "Give one line of text.")
    return name


def _host(workspace: Workspace, name: str, ledger: Ledger) -> str:
    if (host := workspace.set_id(name)) in workspace.sets:
        return host
    for set_id, entry in workspace.sets.items():
        if entry.sha256 and entry.sha256.lower() == ledger.host:
            return set_id
    raise ArgumentError(
        f"no pinned set is the host of the ledger {name}", "Pin its host, or claim a range."
    )
