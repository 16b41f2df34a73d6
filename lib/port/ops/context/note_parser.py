"""Parse a note: its passages, its date, and any claim that something is finished."""

import re
from collections.abc import Iterator

import attrs

from port.core.errors import FormatError
from port.core.read import Snapshot
from port.ops.context.model import Passage
from port.ops.context.text import clip, slices

_PASSAGE_BYTES = 700
_HEADING = re.compile(r" {0,3}#{1,6} +(.*?)[ #]*$")
_DATE = re.compile(r"(?<!\d)20\d\d-[01]\d-[0-3]\d(?!\d)")
_FINISHED = re.compile(
    r"\b(?:(?:nearly|almost|all but|basically) \w*(?:there|done|complete|finished|ready)"
    r"|(?:is|are|was|now|looks|status:?) (?:\w+ly )?(?:done|complete|finished|ready|playable)"
    r"|ready (?:to|for) (?:ship|release|publish)|no (?:known |more |open )?blockers"
    r"|(?:9\d|100) ?% (?:done|complete|finished|there)|(?-i:PASS(?:ED)?|DONE|SHIPPED)\b"
    r"|status:? pass\w*|(?<=: )(?:done|complete|finished)$|(?P<all>\d+) of (?P=all) lanes? closed"
    r"|no known (?:bugs|issues|problems)"
    r"|nothing (?:else )?(?:blocks|is left)|"
    r"(?:all|every)\w* (?:\w+ ){0,3}?(?:pass|closed|work)\w*)",
    re.IGNORECASE,
)
_DENIED = re.compile(r"\b(?:not|never|until|once|when|if|before|unless)\b|n't", re.IGNORECASE)


@attrs.frozen
class NoteText:
    """What a note says, which is kept until its file changes."""

    title: str
    passages: tuple[Passage, ...]
    date: str | None  # the latest in its name or its first lines
    claim: str | None  # the words in which it calls something finished
    hashes: frozenset[str]  # the first eight digits of each
    words: str  # its name and text in lower case, each word between spaces


def parse_note(file: Snapshot) -> NoteText:
    text = file.text().replace("\r\n", "\n")
    if "\0" in text:
        raise FormatError(f"{file.name} is not text")
    passages = tuple(_passages(text))
    title = next((one.heading for one in passages if one.heading), file.name.rpartition("/")[2])
    dates = _DATE.findall(" ".join((file.name, *text.split("\n", 5)[:5])))
    hashes = frozenset(re.findall(r"\b([0-9a-f]{8})[0-9a-f]*\b", text.lower()))
    words = spaced(f"{file.name} {text}")
    return NoteText(
        clip(title, 100), passages, max(dates, default=None), _claim(text), hashes, words
    )


def spaced(text: str) -> str:
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "


def _claim(text: str) -> str | None:
    """The first claim of being finished that its sentence does not deny or make conditional."""
    for sentence in re.split(r"[.!?;]\s|\n\s*\n|\n(?=\s*[-*#|])", text):
        plain = " ".join(sentence.replace("*", "").split())
        if (found := _FINISHED.search(plain)) and not _DENIED.search(plain[: found.start()]):
            return clip(found[0], 60)
    return None


def _passages(text: str) -> Iterator[Passage]:
    """Each section with its heading's line, in slices. Together they are the whole text."""
    sections: list[tuple[str, list[str]]] = [("", [])]
    fenced = False
    for line in text.splitlines(keepends=True):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and (heading := _HEADING.match(line[:300])):
            sections.append((clip(heading[1], 100), []))
        sections[-1][1].append(line)
    number = 1
    for name, lines in sections:
        for piece in slices("".join(lines), _PASSAGE_BYTES):
            yield Passage(number, name, piece)
            number += piece.count("\n")
