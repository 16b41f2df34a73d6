"""Keep a marked block inside a user's text file, leaving every other byte as it is."""

import hashlib
import re

from port.core.codec import check_format
from port.core.errors import FormatError

FORMAT = 1
_BEGIN = "<!-- portkernel:begin format={} (`portkernel export` rewrites this block) -->"
_END = "<!-- portkernel:end {} -->"
_MARK = re.compile(
    rb"(?m)(?:^|(?<=\A\xef\xbb\xbf))<!-- portkernel:(begin|end) (?:format=)?(\w*)[^\r\n]*?-->"
)


def block(text: str) -> str:
    """Wrap text in its marks. The end mark has its hash, so that a user's edit is noticed."""
    return f"{_BEGIN.format(FORMAT)}\n\n{text}\n{_END.format(_seal(text.encode()))}"


def has_block(file: bytes) -> bool:
    return _MARK.search(file) is not None


def with_block(file: bytes, text: str, name: str) -> bytes:
    """Replace the file's block, or append one. It works on bytes, for any encoding."""
    if b"\0" in file:
        raise FormatError(f"{name} is UTF-16, or is not text", "Save it as UTF-8.")
    newline = b"\r\n" if b"\r\n" in file else b"\n"
    new = block(text).encode().replace(b"\n", newline)
    marks = list(_MARK.finditer(file))
    if not marks:
        gap = b"" if not file else newline if file.endswith(b"\n") else newline * 2
        return file + gap + new + newline
    start_again = "Move out of it what you want to keep, delete the rest with its marks, and retry."
    if [mark[1] for mark in marks] != [b"begin", b"end"]:
        raise FormatError(f"{name} has a block whose marks are missing or doubled", start_again)
    begin, end = marks
    check_format({"format": int(begin[2][:9]) if begin[2].isdigit() else FORMAT}, FORMAT, name)
    if _seal(file[begin.end() : end.start()]) != end[2].decode():
        raise FormatError(f"the exported block of {name} has been edited", start_again)
    return file[: begin.start()] + new + file[end.end() :]


def _seal(text: bytes) -> str:
    """Hash the text without its spacing, which git and Markdown formatters change."""
    return hashlib.sha256(b"".join(text.split())).hexdigest()[:8]
