"""The first uses of a constant, in registers only. They are quick to find while code is traced."""

from port.analysis.dataflow.def_use import Chains
from port.analysis.dataflow.forward import Limits
from port.analysis.dataflow.forward_code import ControlFlow
from port.analysis.dataflow.forward_transfer import ACCESSES, VALUE_OF, Added, How, Start, Use

_LIMITS = Limits(steps=48, beyond=48, found=24, depth=2, returns=0, callers=0)
_MOST_USES, _MOST_CHAINS = 12, 8
_GOES_ON = (How.STEPPED, How.INDEXED, How.ADDED)
_LISTED = (*ACCESSES, How.GOTO, How.STORED, How.ACCUMULATED)


class NearbyUses:
    """What is not listed may still happen, so an answer shows a use and never rules one out."""

    def __init__(self, code: ControlFlow) -> None:
        self._chains = Chains(code, _LIMITS, stack=False)

    def of(self, load: int) -> list[Use]:
        """Of this instruction's first operand, with what sums have added to it on the way."""
        found: list[Use] = []
        starts: list[tuple[Start, int, Added | None]] = [(Start(load, VALUE_OF), 0, None)]
        seen = set[tuple[int, int]]()
        for start, offset, added in starts:
            for use in self._chains.before_return(start):
                how, then = use.how, use.then
                if how in _GOES_ON and then:
                    is_new = then.at != use.at and then[:2] not in seen  # and no second round
                    if is_new and len(starts) < _MOST_CHAINS:
                        seen.add(then[:2])
                        starts.append((then, offset + use.offset, use.added or added))
                elif how in _LISTED and (offset or added):
                    found.append(use._replace(offset=offset + use.offset, added=use.added or added))
                elif how in _LISTED or (how is How.NUMBER and not added):
                    found.append(use)
        return found[:_MOST_USES]
