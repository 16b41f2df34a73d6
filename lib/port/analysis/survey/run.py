"""Run the survey: decode, trace, infer unreached code, prove pointers, and collect."""

from collections.abc import Iterable

from port.analysis.disassembly import seeds
from port.analysis.disassembly.explore import Explorer
from port.analysis.disassembly.unreached_code import infer
from port.analysis.record_walk import Root, Walk, walk_game
from port.analysis.results.rules import Rule
from port.analysis.results.survey import Survey
from port.analysis.superset.code import Code
from port.analysis.superset.sweep import sweep
from port.analysis.survey.collect import collect
from port.analysis.survey.proof import Claimed, handlers_in_code, handlers_in_records, prove
from port.core.collector import collector_paused
from port.core.masks import Ints
from port.core.progress import stage
from port.games.hints import Hints
from port.games.records import Game
from port.rom.image import Program

_MOST_ROUNDS = 3  # of finding code through the pointers that known code jumps through


@collector_paused()
def run_survey(program: Program, game: Game | None = None, hints: Hints | None = None) -> Survey:
    hints = hints or Hints()
    stage("decoding")
    hinted = [Root(hint.address, hint.format) for hint in hints.formats]
    walk = walk_game(program, game, hinted) if game else Walk()
    counts = {table.address: table.count for table in game.tables if table.count} if game else {}
    explorer = Explorer(Code(sweep(program)), counts, hints.tables)
    seeds.mark_data(explorer.tracer, walk, hints)
    seeds.enter(explorer, walk, hints)
    explorer.settle()
    # After the entries, so that what a path reaches is explained by that path.
    seeds.enter_known_code(explorer.tracer, hints)
    explorer.settle()
    seeds.enter_used_vectors(explorer)
    reached = explorer.starts()
    rounds_left = _MOST_ROUNDS
    while True:
        proof = prove(explorer, _claim_the_rest(explorer, reached), walk, hints)
        rounds_left -= 1
        if not (rounds_left and _enter(explorer, handlers_in_records(explorer, proof.records))):
            return collect(explorer, proof, walk, hints)
        del proof  # before the next is made


def _claim_the_rest(explorer: Explorer, reached: Ints) -> Claimed:
    """Find all the code that can be found without the proof, which takes far longer."""
    for rounds_left in reversed(range(_MOST_ROUNDS)):
        infer(explorer)
        seeds.enter_used_vectors(explorer)
        explorer.drop_guessed_labels()
        claimed = Claimed(explorer, reached)
        if not (rounds_left and _enter(explorer, handlers_in_code(explorer, claimed))):
            break
    return claimed


def _enter(explorer: Explorer, handlers: Iterable[tuple[int, int]]) -> bool:
    """Claim the handlers, and say whether there were any."""
    if found := list(handlers):
        for handler, holder in found:
            explorer.tracer.trace(handler, Rule.STORED_HANDLER, holder)
        explorer.settle()
    return bool(found)
