"""Find callees that use their return address, which changes when their call is displaced."""

from port.analysis.cfg import graph_of
from port.analysis.dataflow.analyses import analyses_of
from port.analysis.dataflow.forward_transfer import RETURN_ADDRESS, How, Start
from port.analysis.results.survey import Survey

# Storing it is what a task switch does. Where the walk gives up, nothing speaks against the call.
_HARMLESS = (How.STORED, How.PASSED, How.LOST)


def uses_return_address(survey: Survey, call: int) -> bool:
    """Is a callee seen to read through its return address, or to come back anywhere else?"""
    graph = graph_of(survey)
    values = analyses_of(survey).values
    return any(
        use.how not in _HARMLESS and (use.how, use.offset, use.stride) != (How.GOTO, 0, 0)
        for callee in graph.targets.get(call, ())
        for use in values.uses(Start(callee, RETURN_ADDRESS))
    )
