"""The dataflow analyses of one surveyed program, which share their results."""

from port.analysis.cfg import Graph, graph_of
from port.analysis.dataflow.constants import Origins
from port.analysis.dataflow.forward_graph import SurveyedCode
from port.analysis.dataflow.liveness import Liveness
from port.analysis.dataflow.value_flow import ValueFlow
from port.analysis.field_accesses import accesses_in, accesses_of
from port.analysis.results.survey import Survey
from port.core.masks import Mask


def analyses_of(survey: Survey) -> "Analyses":
    """With no instruction left out."""
    return survey.derived(Analyses, lambda: Analyses(graph_of(survey)))


class Analyses:
    def __init__(self, graph: Graph, ignored: Mask | None = None) -> None:
        """No field or variable is seen to be used by the instructions that `ignored` marks."""
        self.graph = graph
        self.accesses = (
            accesses_of(graph.survey) if ignored is None else accesses_in(graph, ignored)
        )
        self.origins = Origins(graph, self.accesses)
        self.liveness = Liveness(graph)
        self.code = graph.survey.derived(SurveyedCode, lambda: SurveyedCode(graph, self.liveness))
        self.values = graph.survey.derived(ValueFlow, lambda: ValueFlow(self.code))
