"""Parse TOML, repairing slips that have only one meaning, and naming the cause of other faults."""

import re
import tomllib
from collections.abc import Container
from typing import Any

from port.core.errors import FormatError

DEPTH_LIMIT = 64
_HEX = r"(?:0[xX]|\$)[0-9a-fA-F]{1,16}"
# A string that is never closed still matches, so that nothing is scanned twice.
_TOKEN = re.compile(
    r"""\#[^\n]*
    | "{3}(?:\\.|[^"\\]|"(?!""))*+"{0,5} | '{3}(?:[^']|'(?!''))*+'{0,5}
    | (?P<string>"(?:\\[^\n]|[^"\\\n])*+"?) | '[^'\n]*+'?
    | (?P<word>[-+\w$:]++)(?P<is_key>[ \t]*+=)?
    | (?P<mark>[.=,\n])""",
    re.VERBOSE | re.DOTALL,
)
_MEANT_ESCAPE = re.compile(r'\\(?:[\\"]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})')
_CAUSES = (
    ("\0", "It looks like UTF-16 without a byte order mark: save it as UTF-8."),
    ("[\u201c\u201d\u2018\u2019]", 'It has curly quotes: type " instead.'),
    ("[\xa0\ufeff\u200b]", "It has an invisible character, as pasted text may: retype it."),
    (r'"[^"]*\\', "Between double quotes, \\ starts an escape: write \"a/b\", or 'a\\b'."),
    (
        r"[=\[,]\s*[0-9]+(?:[a-fA-F][0-9a-fA-F]*[hH]?|[hH])\b|=\s*0[0-9]",
        "Write hex as 0x1000 or $1000.",
    ),
    (r"^\s*(;|//)", "A comment starts with #."),
    (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
    (r"=\s*(?!true|false)[A-Za-z.~/]", 'Put text in quotes, as in name = "text".'),
)


def parse_toml(text: str, name: str, paths: Container[str] = ()) -> dict[str, Any]:
    """The values of the keys in `paths` may be Windows paths, with single backslashes."""
    plain = "\\" not in text and all(line.count(".") <= DEPTH_LIMIT for line in text.split("\n"))
    try:
        try:
            data = tomllib.loads(text if plain else _mended(text, paths))
        except tomllib.TOMLDecodeError:
            data = tomllib.loads(_mended(text, paths))
        _check(data, 0)
    except RecursionError:
        raise FormatError(f"{name} is nested more than {DEPTH_LIMIT} deep", "Check it.") from None
    except ValueError as error:
        cause = str(error)
        raise FormatError(f"{name} is not valid TOML: {cause[:300]}", _why(text, cause)) from None
    return data


def _mended(text: str, paths: Container[str]) -> str:
    key, dots = "", 0

    def mend(token: re.Match[str]) -> str:
        nonlocal key, dots
        if token["mark"] or token["is_key"]:
            dots = dots + 1 if token["mark"] == "." else 0
            if dots > DEPTH_LIMIT:  # tomllib's time and memory grow with their square
                raise RecursionError
        if token["is_key"]:
            key = token["word"]
            return f'"{key}"{token["is_key"]}' if re.fullmatch(_HEX, key) else token[0]
        if token["word"]:
            return _number(token["word"])
        if token["string"] and key in paths and "\\" in _MEANT_ESCAPE.sub("", token[0]):
            return token[0].replace("\\", "/")
        return token[0]

    return _TOKEN.sub(mend, text)


def _number(word: str) -> str:
    if re.fullmatch(f"{_HEX}:{_HEX}", word):
        return f'"{word}"'
    if not re.fullmatch(f"[-+]?{_HEX}", word):
        return word
    spelled = word.replace("$", "0x")
    return str(int(spelled, 16)) if word[0] in "-+" else "0x" + spelled[2:]


def _check(value: Any, depth: int) -> None:
    if depth > DEPTH_LIMIT:
        raise RecursionError
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            _check(inner, depth + 1)
    elif isinstance(value, int) and value.bit_length() > 64:
        raise ValueError("a number has more than 64 bits")


def _why(text: str, cause: str) -> str:
    at = re.search(r"at line (\d+), column \d+\)$", cause)
    line = text.split("\n")[int(at[1]) - 1 if at else -1][:1000]
    return next((why for sign, why in _CAUSES if re.search(sign, line)), "")
