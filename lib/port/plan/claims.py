"""Track the space that a build claims, and refuse overlaps with its ledger's other claims."""

import shlex
from collections.abc import Iterable, Iterator

from port.core.ranges import Range, without
from port.plan.model import Blocked
from port.workspace.allocations import Claim, Ledger, Space


class Claims:
    def __init__(self, owner: str, name: str, ledger: Ledger) -> None:
        self.owner = owner
        self._name = name
        self.made: list[Claim] = []
        self._others = [claim for claim in ledger.claims if not claim.is_from(owner)]
        self._earlier = [claim for claim in ledger.claims if claim.is_from(owner)]

    def taken(self, space: Space) -> list[Range]:
        """By other owners, and by this build so far."""
        return [claim.range for claim in (*self._others, *self.made) if claim.space == space]

    def earlier(self, space: Space, purpose: str) -> list[Range]:
        """What the last build held for this purpose."""
        return [c.range for c in self._earlier if (c.space, c.purpose) == (space, purpose)]

    def promised(self, space: Space, *purposes: str) -> list[Range]:
        """What the last build held for other purposes, which stay put if it is left alone."""
        own = set(purposes)
        return [c.range for c in self._earlier if c.space == space and c.purpose not in own]

    def held(self, space: Space, purpose: str) -> Iterator[Range]:
        return (c.range for c in self.made if (c.space, c.purpose) == (space, purpose))

    def add_rest(self, space: Space, spans: Iterable[Range], purpose: str) -> None:
        """Claim as much of `spans` as this build has not claimed yet."""
        for span in without(spans, [claim.range for claim in self.made if claim.space == space]):
            self.add(space, span, purpose)

    def add(self, space: Space, span: Range, purpose: str) -> None:
        new = Claim(space, span.start, span.end, self.owner, purpose)
        if other := next(filter(new.overlaps, self.made), None):
            raise Blocked(
                "claims_overlap",
                purpose,
                f"It needs {new.place}, and {other.purpose} has {other.place}.",
                "Move or drop one of the two.",
            )
        if other := next(filter(new.overlaps, self._others), None):
            raise Blocked(
                "claimed_by_another",
                purpose,
                f"It needs {new.place}, and in the ledger {other.owner} has {other.place} "
                f"for {other.purpose}.",
                self._remedy(other),
            )
        self.made.append(new)

    def _remedy(self, other: Claim) -> str:
        release = f"portkernel ledger {self._name} --release {other.owner}"
        if other.by_hand and other.owner == self.owner:
            return (
                "That was claimed by hand, or by a build whose receipt is gone. To give it up, "
                f"run `{release} --purpose {shlex.quote(other.purpose)}`. Without --purpose, all "
                f"of {other.owner}'s claims go."
            )
        if other.by_hand:
            purpose = shlex.quote(other.purpose)
            return f"That was claimed by hand. To give it up, run `{release} --purpose {purpose}`."
        return (
            f'If the two make separate sets, add ledger = "{self.owner}" at the top of the '
            f"config; for one set, join the configs. If {other.owner} is gone, run `{release}`."
        )
