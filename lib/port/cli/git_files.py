"""Add the lines that a workspace needs to .gitignore and .gitattributes."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from port.core.errors import PortError
from port.core.paths import real_path
from port.core.result import Finding, Severity
from port.rom.layout import file_number
from port.store.ignore import IGNORE, RUN_FOLDERS, append_lines, keep_out_of_git, read_lines
from port.workspace.build_receipts import readable_receipts
from port.workspace.files import Files

# Receipts hold the hashes of these files' bytes, so git must change no line ending in them.
_HASHED = ("runs/**", "requests/**", "builds/**", "src/**", "*.s", "*.asm", "*.inc")
_ATTRIBUTES = (*(f"{pattern} -text" for pattern in _HASHED), "*.jsonl merge=union")
_IGNORED = ("out/", "*.zip", "*.7z", "*.key", RUN_FOLDERS, ".*.part", ".*.staged/")
_SMALLEST_CHIP = 0x8000


def write_git_files(root: Path, sets: Iterable[Path]) -> Iterator[Finding]:
    """Add the missing lines. It is a blocker if git still sees a game's bytes."""
    exposed = list(_inside(root, (*sets, *_built(root))))
    for name, lines in ((".gitattributes", _ATTRIBUTES), (IGNORE, _IGNORED)):
        try:
            _merge(root, name, lines)
            if name == IGNORE:
                keep_out_of_git(*exposed)
        except PortError as error:
            remedy = f"{error.remedy} It needs these lines: {', '.join(lines)}".strip()
            severity: Severity = "blocker" if name == IGNORE and exposed else "warning"
            yield Finding("git_lines_not_added", severity, name, error.cause, remedy)


def _built(root: Path) -> Iterator[Path]:
    """Outputs of earlier builds that hold a game's bytes."""
    with contextlib.suppress(PortError):
        for receipt in readable_receipts(Files(root)).values():
            yield root / receipt.out
            yield from (root / one.path for one in receipt.companions if one.kind == "mra")


def _inside(root: Path, paths: Iterable[Path]) -> Iterator[Path]:
    for path in filter(os.path.lexists, map(real_path, paths)):
        if path == root:  # its files lie loose beside port.toml
            yield from rom_files(root)
        elif root in path.parents:
            yield path


def rom_files(folder: Path) -> Iterator[Path]:
    """The files whose names have a socket number and whose size is a ROM chip's."""
    for path in sorted(folder.iterdir()):
        size = path.stat().st_size if path.is_file() else 0
        if file_number(path.name) is not None and size >= _SMALLEST_CHIP and size.bit_count() == 1:
            yield path


def _merge(root: Path, name: str, lines: Sequence[str]) -> None:
    held = {tuple(line.split()) for line in read_lines(root, name)}
    append_lines(root, name, (line for line in lines if tuple(line.split()) not in held))
