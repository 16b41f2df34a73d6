"""Def-use chains: every use of one value, up to the next arithmetic or store."""

from collections.abc import Iterable, Sequence

from port.analysis.dataflow.forward import ForwardWalk, Held, Limit, Limits
from port.analysis.dataflow.forward_code import ControlFlow, Encoding, base_of
from port.analysis.dataflow.forward_transfer import Added, How, Start, Use, transfer

_MOST_CALLS = 12  # that a start remembers; a recursive routine would add ever more
_new = tuple.__new__  # several times as quick as a named tuple's own constructor
_READ, _PASSED, _LOST = How.READ, How.PASSED, How.LOST


class Chains(ForwardWalk[None, int, Use]):
    """Of values of `width` bytes. A path's state is the constant that it has added to the value.

    Arithmetic ends a chain with a use whose `then` starts the next, and so does a path that comes
    back with another constant. Together the chains are a graph of all that becomes of a value.
    """

    def __init__(self, code: ControlFlow, limits: Limits, width: int = 4, stack: bool = True):
        """Without `stack`, a push is a store like any other."""
        super().__init__(code, limits)
        self._width, self._stack = width, stack
        self._chains: dict[Start, Sequence[Use]] = {}

    def of(self, start: Start) -> Sequence[Use]:
        if (found := self._chains.get(start)) is None:
            at, holder, calls = start
            found = self._chains[start] = self.follow(at, ((holder, None),), 0, calls)
        return found

    def remember(self, start: Start, chain: Sequence[Use]) -> None:
        self._chains[start] = chain

    def before_return(self, start: Start) -> Sequence[Use]:
        held = ((start.holder, None),)
        if start.holder < 0:  # most constants are stored or compared at once, and need no walk
            found: list[Use] = []
            if not self.step(start.at, self.code.encodings.at(start.at), held, 0, found):
                return found
        return self.within(start.at, held, 0)

    def step(
        self, at: int, encoding: Encoding, held: Held[None], path: int, found: list[Use]
    ) -> Sequence[tuple[Held[None], int]]:
        holder, frame = held[0][0], encoding.frame
        if frame is not None and frame != base_of(holder):
            frame = frame if self._stack and frame == self.code.frame_register(at) else None
        key = holder << 5 | self._width << 2 | (frame is None) << 1 | self._stack
        if (effect := encoding.memo.get(key)) is None:
            frame = frame or base_of(holder)
            uses, kept = transfer(encoding, holder, self._width, frame, self._stack)
            effect = encoding.memo[key] = uses, [(((to, None),), added) for to, added in kept]
        for how, _, slot, offset, stride, scale, size, then, added, _ in effect[0]:
            then = then and _new(Start, (at + then[0], then[1], ()))
            added = added and Added(added[0], at, added[2], added[3])
            fields = how, at, slot, path * scale + offset, stride, scale, size, then, added, False
            found.append(_new(Use, fields))
        return [(to, path + added) for to, added in effect[1]] if path else effect[1]

    def join(self, at: int, held: Held[None], old: int, new: int, found: list[Use]) -> None:
        found.append(Use(How.STEPPED, at, 0, new, then=Start(at, held[0][0])))

    def give_up(self, at: int, held: Held[None], why: Limit, found: list[Use]) -> None:
        if why is not Limit.UNKNOWN_CODE:
            if not found or found[-1].how is not _LOST:
                found.append(Use(_LOST, at))
        elif held[0][0] >= 8:  # a data register at such a place is mostly left over
            found.append(Use(_PASSED, at, size=self._width * bool(base_of(held[0][0]))))

    def entered(self, path: int, call: int | None) -> int:
        return 0

    def returned(self, outer: int, inner: int) -> int:
        return outer + inner

    def lifted(self, found: Sequence[Use], path: int, call: int | None) -> Iterable[Use]:
        if call is None:
            # What a return leaves in a register is mostly left over, and is not passed on.
            found = [use for use in found if use.how is not _PASSED]
        if path:
            found = [use._replace(offset=use.offset + path * use.scale) for use in found]
        if call is None:
            return found
        # What is read is followed as it is for all callers, so that they share one answer.
        return [
            use
            if (then := use.then) is None or use.how is _READ
            else Use(*use[:7], Start(then[0], then[1], (call, *then[2])[-_MOST_CALLS:]), use[8])
            for use in found
        ]
