"""The GNU cross tools for the 68000."""

import tempfile
from pathlib import Path

from port.rig.programs import CROSS, run_program


def run_tool(tool: str, *arguments: str | Path, folder: Path, stdin: bytes = b"") -> bytes:
    """Run `as`, `ld`, `gcc`, `nm`, `objcopy` or `objdump` in `folder`; return what it prints.

    The tools default to the 68020, so the two that choose instructions are held to the 68000.
    """
    cpu = ["-m68000"] if tool in ("as", "gcc") else []
    return run_program(CROSS + tool, [*cpu, *arguments], folder=folder, stdin=stdin)


def assemble(source: str, cpu_address: int = 0) -> bytes:
    """The flat image of one GNU assembler source, linked at `cpu_address`."""
    with tempfile.TemporaryDirectory(prefix="portkernel-as-") as scratch:
        folder = Path(scratch)
        (folder / "source.s").write_text(source + "\n", encoding="utf-8")
        run_tool("as", "source.s", "-o", "source.o", folder=folder)
        place = (f"-Ttext={cpu_address:#x}", "-e", f"{cpu_address:#x}")
        run_tool("ld", *place, "source.o", "-o", "image.elf", folder=folder)
        run_tool("objcopy", "-O", "binary", "image.elf", "image.bin", folder=folder)
        return (folder / "image.bin").read_bytes()
