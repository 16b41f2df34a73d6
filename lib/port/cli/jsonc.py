"""Insert one member into JSON with comments, leaving every other character as it is."""

import json
import re
from collections.abc import Sequence
from typing import Any

from port.core.json import strict_json

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[}}\]])")
_TOKEN = re.compile(rf"{_STRING}|[{{}}\[\]:]")


def loads(text: str) -> Any:
    """Raises ValueError, as `strict_json` does."""
    return strict_json(_blanked(_LAST_COMMA, _blanked(_COMMENT, text)))


def with_member(text: str, path: Sequence[str], value: object) -> str:
    """`text` is an object that lacks `path`. The member goes first, so no comma is added to
    another's line."""
    bare = _blanked(_COMMENT, text)
    start, depth = bare.index("{"), 0
    while (inner := _value_of(bare, start, path[depth])) is not None:
        start, depth = inner, depth + 1
    for key in reversed(path[depth + 1 :]):
        value = {key: value}
    unit = found[1] if (found := re.search(r'(?m)^([ \t]+)"', bare)) else "  "
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = f"{json.dumps(path[depth])}: {json.dumps(value, indent=unit)}".split("\n")
    member = "".join(newline + unit * (depth + 1) + line for line in lines)
    rest = bare[start + 1 :]
    if not rest.lstrip().startswith("}"):
        member += ","
    elif "\n" not in rest[: rest.index("}")]:
        member += newline + unit * depth
    # A comment on the brace's own line stays there.
    remark = re.match(r"[ \t]*//[^\r\n]*", text[start + 1 :])
    at = start + 1 + (remark.end() if remark else 0)
    return text[:at] + member + text[at:]


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of what matches outside strings, so that positions hold."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\r\n]", " ", found[0]), text)


def _value_of(bare: str, start: int, key: str) -> int | None:
    """Where the object under `key` opens, in the object that opens at `start`."""
    depth, last = 0, ""
    for token in _TOKEN.finditer(bare, start):
        if token[0] == ":" and depth == 1 and json.loads(last) == key:
            return bare.index("{", token.end())
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth == 0:
            break
        last = token[0]
    return None
