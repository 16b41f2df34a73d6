"""Ask the allocator for the program space of a plan, and keep to the ledger's addresses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from port.analysis.rom import Rom
from port.core.address import hex_address
from port.core.ranges import ANYWHERE, Range, clipped, total, without
from port.core.result import Finding
from port.plan.claims import Claims
from port.plan.config.build import BuildConfig
from port.relocate.allocator import BlockRequest, allocate, largest

Places = Mapping[str, Range]  # by purpose


class Wish(NamedTuple):
    """A block that the config gives no address. See `Draft.allocate`."""

    size: int
    code: bool = False
    align: int = 2
    phase: int = 0
    within: Range = ANYWHERE


class Placer:
    """Serves one attempt at a plan. `packed` are the places that `repacked` gave after the last."""

    def __init__(
        self,
        host: Rom,
        config: BuildConfig,
        claims: Claims,
        seatable: Callable[[], Sequence[Range]],
        packed: Places,
    ) -> None:
        self._host, self._config, self._claims, self._seatable = host, config, claims, seatable
        self.packed = packed
        self.wishes: dict[str, Wish] = {}
        self.lacks_room = False

    def window(self, *, code: bool) -> Range:
        """Where a block may lie. Code stays below the key's limit, unless the config frees it."""
        limit = self._host.program.limit
        confined = code and not self._config.code_above_limit
        return Range(0, limit) if confined and limit else ANYWHERE

    def free(self, *, code: bool = False) -> list[Range]:
        """Seatable space that nobody has claimed."""
        runs = without(self._seatable(), self._claims.taken("program"))
        return clipped(runs, self.window(code=code))

    def held(self, purpose: str) -> tuple[Range, ...]:
        """Where the block was packed, and where the last build had it."""
        packed = [self.packed[purpose]] if purpose in self.packed else []
        return (*packed, *self._claims.earlier("program", purpose))

    def promised(self, *purposes: str) -> list[Range]:
        """The places of other blocks: as they were packed, or else as the last build had them."""
        packed = [span for other, span in self.packed.items() if other not in purposes]
        return packed or self._claims.promised("program", *purposes)

    def place(self, wishes: Mapping[str, Wish]) -> tuple[dict[str, int], list[Finding]]:
        """Claim space for the blocks of one step. Each that has no start has a blocker."""
        self.wishes |= wishes
        requests = [self._request(wish, self.held(purpose)) for purpose, wish in wishes.items()]
        found = allocate(requests, self.free(), self.promised(*wishes)).starts
        starts = {purpose: at for purpose, at in zip(wishes, found, strict=True) if at is not None}
        for purpose, at in starts.items():
            self._claims.add("program", Range(at, at + wishes[purpose].size), purpose)
        left_over = [self._no_room(p, wish) for p, wish in wishes.items() if p not in starts]
        self.lacks_room |= bool(left_over)
        return starts, [*self._moves(starts), *left_over]

    def repacked(self) -> Places | None:
        """Places for the blocks of all steps at once, or None if none are found."""
        claims, requests = self._claims, []
        chosen = {p: list(claims.held("program", p)) for p in self.wishes}
        for purpose, wish in self.wishes.items():
            earlier = {old.start for old in claims.earlier("program", purpose)}
            kept = tuple(span for span in chosen[purpose] if span.start in earlier)
            requests.append(self._request(wish, kept))
        fixed = without(claims.taken("program"), (s for spans in chosen.values() for s in spans))
        packing = allocate(requests, without(self._seatable(), fixed))
        starts = zip(self.wishes.items(), packing.starts, strict=True)
        places = {p: Range(at, at + wish.size) for (p, wish), at in starts if at is not None}
        return places if packing.fits == "yes" else None

    def _request(self, wish: Wish, held: tuple[Range, ...]) -> BlockRequest:
        """Code prefers the encrypted range, and data leaves that range to it."""
        limit = self._host.program.limit or 0
        within = clipped([wish.within], self.window(code=wish.code)) or [Range(0, 0)]
        prefer = Range(0, limit) if wish.code else Range(limit, ANYWHERE.end)
        return BlockRequest(wish.size, wish.align, within[0], wish.phase, held, (prefer,))

    def _moves(self, starts: Mapping[str, int]) -> Iterator[Finding]:
        for purpose, at in starts.items():
            earlier = [span.start for span in self._claims.earlier("program", purpose)]
            if earlier and at not in earlier:
                moved = f"It moves from {hex_address(earlier[0])} to {hex_address(at)}."
                yield Finding("claim_moved", "note", purpose, moved, "")

    def _no_room(self, purpose: str, wish: Wish) -> Finding:
        free, seatable = self.free(code=wish.code), self._seatable()
        confined = free != self.free()
        where = " below the key's limit" if confined else ""
        where += f" within reach ({wish.within})" if wish.within != ANYWHERE else ""
        remedy = (
            f"Add space that you know to be free to hints.free under [sets.{self._config.host}] "
            "in port.toml"
        )
        if self._host.image.board in ("raw", "megadrive"):
            remedy += ", or lengthen the image with grow_to = END at the top of the config"
        also = ", or add code_above_limit = true at the top of the config." if confined else "."
        most = largest(clipped(free, wish.within), wish.align, wish.phase)
        message = f"It needs {wish.size:,} bytes, and the largest free run{where} has {most:,}."
        own = [claim.range for claim in self._claims.made if claim.space == "program"]
        others = without(self._claims.taken("program"), own)
        if held := total(seatable) - total(without(seatable, others)):
            message += f" Other owners in the ledger hold {held:,} seatable bytes."
        return Finding("no_room", "blocker", purpose, message, remedy + also)
