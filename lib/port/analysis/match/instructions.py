"""Map each donor instruction to the host's, with a confidence."""

import numpy as np

from port.analysis.match.grades import Grades
from port.analysis.match.model import AMBIGUOUS, LIKELY, UNMATCHED
from port.analysis.match.pairs import Pairs
from port.core.masks import Ints


def place_instructions(pairs: Pairs, grades: Grades) -> tuple[Ints, Ints]:
    """By donor instruction: the host's, or -1, and the grade."""
    donor, twin = pairs.donor, pairs.twin.copy()
    grade = np.where(twin >= 0, grades.grade[donor.routine], UNMATCHED)
    # Beside an edit, the neighbour could be the twin. With no neighbour in step, it is chance.
    follows = (twin > 0) & (twin == np.roll(twin, 1) + 1)
    loose = np.where(follows | np.roll(follows, -1), LIKELY, AMBIGUOUS)
    grade = np.where(pairs.firm, grade, np.minimum(grade, loose))
    _walk_on(pairs, twin, grade)
    return twin, grade.astype(np.int8)


def _walk_on(pairs: Pairs, twin: Ints, grade: Ints) -> None:
    """Follow both programs into what is left, such as blocks that lie in another order."""
    ours, theirs = pairs.donor.tokens, pairs.host.tokens
    placed = np.flatnonzero(grade >= LIKELY)
    taken = np.zeros(len(theirs), dtype=np.bool_)
    taken[twin[placed]] = True
    branches = placed[(ours.goes[placed] >= 0) & (theirs.goes[twin[placed]] >= 0)]
    onward = placed[~ours.ends[placed] & ~theirs.ends[twin[placed]]]
    left = np.concatenate([ours.goes[branches], onward + 1])
    right = np.concatenate([theirs.goes[twin[branches]], twin[onward] + 1])
    wanted = (grade[left] < LIKELY) & ~taken[right]
    todo = list(zip(left[wanted].tolist(), right[wanted].tolist(), strict=True))
    while todo:
        i, j = todo.pop()
        ours_in, theirs_in = pairs.donor.routine.item(i), pairs.host.routine.item(j)
        if pairs.partner[ours_in] == theirs_in and pairs.likeness[ours_in] == 1:
            continue  # the pair has been judged as a whole
        count, ended = 0, False
        while not ended and grade[i + count] < LIKELY and not taken[j + count]:
            if ours.exact[i + count] != theirs.exact[j + count]:
                break
            ended = ours.ends[i + count] or theirs.ends[j + count]
            count += 1
        if not ended and count < 3:
            continue
        twin[i : i + count], grade[i : i + count] = np.arange(j, j + count), LIKELY
        taken[j : j + count] = True
        targets = zip(ours.goes[i : i + count], theirs.goes[j : j + count], strict=True)
        todo += [(int(a), int(b)) for a, b in targets if a >= 0 and b >= 0]
