"""Text helpers: clip and slice to a size in bytes, split into search terms, name a file."""

import bisect
import hashlib
import json
import re
from collections.abc import Iterator

_COMMON_WORDS = """a an and any are as at be by can do does for from has have how i in is it of on
    or our so that the this to was we what when where which who why with yet"""
_COMMON = frozenset(_COMMON_WORDS.split())
_WORD = re.compile(r"(?:\b0x|\$)0*([0-9a-f]+)\b|([^\W_]+)")


def clip(text: str, room: int) -> str:
    """Within `room` bytes of JSON, where one letter may take six."""
    end = _fitting(text, room)
    return text if end == len(text) else f"{text[: _fitting(text, room - 3)]}..."


def slices(text: str, room: int) -> Iterator[str]:
    """They join to `text`, and end at a line's end or a space where one is near."""
    at = 0
    while at < len(text):
        end = at + _fitting(text[at : at + room], room)
        if end < len(text):
            half = (at + end) // 2
            end = text.rfind("\n", half, end) + 1 or text.rfind(" ", half, end) + 1 or end
        yield text[at:end]
        at = end


def _fitting(text: str, room: int) -> int:
    def size(count: int) -> int:
        return len(json.dumps(text[:count])) - 2

    most = min(len(text), room)
    return most if size(most) <= room else bisect.bisect(range(1, most), room, key=size)


def terms(text: str) -> list[str]:
    """0x00ab12, $AB12 and ab12 are one term, and so are block, blocks, blocked and blocker."""
    words = _WORD.findall(text.casefold())
    return [number or _stem(word) for number, word in words if word not in _COMMON]


def _stem(word: str) -> str:
    if re.fullmatch("[0-9a-f]{8,}", word):
        return word[:8]  # a hash, of which people quote the start
    return re.sub(r"(?<=\w{3})(ers|er|ing|ed|es|e|(?<!s)s)$", "", word)


def file_id(path: str) -> str:
    """The same for as long as the file keeps its name, whatever else comes and goes."""
    last = "/".join(path.lower().split("/")[-2:])
    name = re.sub("[^a-z0-9]+", "-", re.sub(r"\.\w+$", "", last))
    digest = hashlib.sha256(path.encode(errors="surrogatepass")).hexdigest()
    return f"{name[-40:]}-{digest[:6]}".lstrip("-")
