"""The view in which bytes of the build are read, where that is certain."""

from port.core.ranges import Range
from port.games.layout import extent
from port.plan.draft import Draft
from port.rom.image import View

_RESET = Range(0, 8)  # the only vectors that the 68000 reads as it fetches


def certain_view(draft: Draft, span: Range, *, inferred: bool = True) -> View | None:
    """None unless the same view is known for every word of `span`.

    `inferred` code counts, which is enough to doubt a view and not to choose one.
    """
    program = draft.host.program
    words = range(span.start & ~1, span.end, 2)
    views = {_view_at(draft, word, inferred) for word in words if program.has_two_views(word)}
    return views.pop() if len(views) == 1 else None


def _view_at(draft: Draft, word: int, inferred: bool) -> View | None:
    if edits := draft.edits.under(Range(word, word + 2)):
        return edits[0].view
    program, game = draft.host.program, draft.host.game
    if program.has_vectors and word < 0x100:
        return "opcode" if word in _RESET else "data"
    for table in game.tables if game else ():
        if game and extent(game, table).overlaps(Range(word, word + 2)):
            return table.view
    survey, at = draft.host.survey, word - program.base
    if survey.code[at]:
        index = int(survey.starts.searchsorted(word, "right")) - 1
        return None if survey.inferred[index] and not inferred else "opcode"
    if survey.data[at : at + 2].any():
        return "opcode" if survey.decrypted[at] else "data"
    return None
