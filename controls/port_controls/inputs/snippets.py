"""A few lines of assembly as a program, with the linker's word on where each label lies."""

import tempfile
from pathlib import Path

from port.rig.toolchain import run_tool


def link_snippet(source: str, base: int = 0) -> tuple[bytes, dict[str, int]]:
    """Registers need no % here."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "a.s").write_text(source + "\n", encoding="utf-8")
        run_tool("as", "--register-prefix-optional", "a.s", "-o", "a.o", folder=folder)
        run_tool("ld", f"-Ttext={base:#x}", "-e", "0", "a.o", "-o", "a.elf", folder=folder)
        run_tool("objcopy", "-O", "binary", "a.elf", "a.bin", folder=folder)
        listing = run_tool("nm", "a.elf", folder=folder).decode().splitlines()
        labels = {name: int(value, 16) for value, _, name in map(str.split, listing)}
        return (folder / "a.bin").read_bytes(), labels
