"""The lines that git needs in a new workspace."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from port.core.errors import FileError, PortError
from port.core.read import read_inside
from port.core.result import Finding
from port.store.atomic import write_bytes

# Receipts hold the hashes of these files' bytes, so git must change no line ending in them.
_HASHED = ("runs/**", "requests/**", "builds/**", "src/**", "*.s", "*.asm", "*.inc")
_ATTRIBUTES = (*(f"{pattern} -text" for pattern in _HASHED), "*.jsonl merge=union")
_IGNORED = ("out/", "*.zip", "*.7z", "*.key")


def write_git_files(root: Path, sets: Iterable[Path]) -> Iterator[Finding]:
    """Only missing lines are added. A file that cannot take them does not stop `init`."""
    ignored = (*_IGNORED, *_patterns(root, sets))
    for name, lines in ((".gitattributes", _ATTRIBUTES), (".gitignore", ignored)):
        try:
            _merge(root, name, lines)
        except PortError as error:
            remedy = f"{error.remedy} It needs these lines: {', '.join(lines)}".strip()
            yield Finding("git_lines_not_added", "warning", name, error.cause, remedy)


def _patterns(root: Path, sets: Iterable[Path]) -> Iterator[str]:
    """For the sets inside the workspace that no ending covers."""
    for path in sets:
        real = Path(os.path.realpath(path))
        if root in real.parents and f"*{real.suffix}" not in _IGNORED:
            yield "/" + re.sub(r"[][*?\\]| $", r"\\\g<0>", real.relative_to(root).as_posix())


def _merge(root: Path, name: str, lines: Sequence[str]) -> None:
    old = read_inside(root, name).data if os.path.lexists(root / name) else b""
    if b"\0" in old:
        raise FileError(f"{name} looks like UTF-16, which git cannot read", "Save it as UTF-8.")
    held = {tuple(line.split()) for line in old.removeprefix(b"\xef\xbb\xbf").splitlines()}
    missing = [line for line in map(os.fsencode, lines) if tuple(line.split()) not in held]
    if missing:
        end = b"\r\n" if b"\r\n" in old else b"\n"
        start = old + end if old and not old.endswith(b"\n") else old
        write_bytes(root / name, start + end.join(missing) + end)
