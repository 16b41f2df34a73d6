"""Run the GNU cross tools for the 68000."""

import codecs
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import attrs

from port.rig.programs import CROSS, ProgramFailed, find_program, run_program

_PATIENCE = 60  # seconds
_HARMLESS = ("Assembler messages:", "newline inserted")


class AssemblyFailed(ProgramFailed):
    """Each line of `cause` is one complaint, with its file and line."""


@attrs.frozen
class Assembled:
    object: bytes
    included: tuple[str, ...]  # what .include and .incbin read, as the assembler found it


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


def assemble_object(
    source: bytes, name: str, folder: Path, search: str, defines: Mapping[str, int]
) -> Assembled:
    """A relocatable ELF. Includes are sought in `folder`, then in `search` below it.

    A warning fails too: most are about a value that was cut short.
    """
    quoted = name.replace("\\", "/").replace('"', "'")
    text = f'# 1 "{quoted}"\n'.encode() + source.removeprefix(codecs.BOM_UTF8) + b"\n"
    with tempfile.TemporaryDirectory(prefix="portkernel-as-") as scratch:
        made, rule = Path(scratch, "made.o"), Path(scratch, "made.d")
        command: list[str | Path] = [find_program(f"{CROSS}as"), "-m68000", "-I", search]
        command += ["--register-prefix-optional", "--MD", rule, "-o", made]
        command += [f"--defsym={symbol}={value}" for symbol, value in defines.items()]
        try:
            done = subprocess.run(
                command, cwd=folder, input=text, capture_output=True, timeout=_PATIENCE, check=False
            )
        except subprocess.TimeoutExpired:
            raise AssemblyFailed(f"{name}: not assembled within {_PATIENCE} s") from None
        said = done.stderr.decode(errors="replace").splitlines()
        said = [line for line in said if not line.endswith(_HARMLESS)]
        if said or done.returncode:
            raise AssemblyFailed("\n".join(said) or f"{name}: exit status {done.returncode}")
        # The rule also lists the names that `.file` and line marks give, which need not exist.
        read = (p for p in _prerequisites(rule.read_text("utf-8")) if (folder / p).is_file())
        return Assembled(made.read_bytes(), tuple(read))


def _prerequisites(rule: str) -> list[str]:
    """Parse the prerequisites of a make rule."""
    names = re.findall(r"(?:\\ |\S)+", rule.replace("\\\n", " ").partition("made.o:")[2])
    return [name.replace("\\ ", " ").replace("$$", "$") for name in names]
