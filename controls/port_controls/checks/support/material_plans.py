"""Plans of new material, and what GNU ld makes of the same objects."""

import io
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.build.assemble import objects_for
from port.core.read import Snapshot
from port.plan.load import load_inputs
from port.plan.model import Plan
from port.plan.run import make_plan
from port.rig.toolchain import run_tool
from port.workspace.port_toml import SetEntry, Workspace
from port_controls.inputs import compiled
from port_controls.inputs.cache import cached

ZLIB_UNITS = ("adler32", "crc32", "inflate", "inffast", "inftrees", "zutil")


def planned(
    host: Rom,
    config: str,
    files: Mapping[str, bytes] | None = None,
    hacks: Mapping[str, Rom] | None = None,
    accept: str = "",
) -> Plan:
    """As `build` plans it, with the offered lines that start as `accept` taken.

    `config` needs no format and no host.
    """
    roms = {"host": host, **(hacks or {})}
    sets = {name: SetEntry(name, base=None if name == "host" else "host") for name in roms}
    with tempfile.TemporaryDirectory(prefix="portkernel-material-") as scratch:
        for name, data in (files or {}).items():
            Path(scratch, name).write_bytes(data)
        workspace = Workspace(Path(scratch), sets, loader=roms.__getitem__)
        text = Snapshot("control.toml", f'format = 1\nhost = "host"\n{config}'.encode())
        inputs = load_inputs(workspace, "control", text)
        inputs = attrs.evolve(inputs, objects=objects_for(workspace, inputs.config))
        made = make_plan(inputs)
        if accept:
            offered = re.findall(f'"({accept}[^"]*)"', " ".join(f.next for f in made.findings))
            accepting = attrs.evolve(inputs.config, accept=tuple(offered))
            made = make_plan(attrs.evolve(inputs, config=accepting))
        return made.result


def zlib_objects() -> dict[str, bytes]:
    """The units that inflate needs, each compiled on its own."""
    source = compiled.SOURCES["zlib"]

    def compile_unit(unit: str, scratch: Path) -> bytes:
        compiled.unpack(source, scratch)
        run_tool("gcc", "-O0", *compiled.FLAGS, *source.flags, "-c", f"{unit}.c", folder=scratch)
        return (scratch / f"{unit}.o").read_bytes()

    def cached_unit(unit: str) -> bytes:
        name = f"compiled-{compiled.recipe()}/zlib-{unit}.o"
        return cached(name, lambda scratch: compile_unit(unit, scratch)).read_bytes()

    return {unit: cached_unit(unit) for unit in ZLIB_UNITS}


def undefined(objects: Mapping[str, bytes]) -> list[str]:
    """The symbols that none of them defines, as `nm` lists them."""
    with tempfile.TemporaryDirectory(prefix="portkernel-nm-") as scratch:
        names = [_written(Path(scratch), name, data) for name, data in objects.items()]
        listing = run_tool("nm", "-g", *names, folder=Path(scratch)).decode()
    symbols = re.findall(r"(?m)^.{8} (\w) (\S+)$", listing)
    return sorted({name for _, name in symbols} - {name for kind, name in symbols if kind != "U"})


def linked_by_ld(
    objects: Mapping[str, bytes], plan: Plan, labels: Mapping[str, int]
) -> Iterator[tuple[int, bytes]]:
    """The address and bytes of each block. ld is told only where each block starts."""
    from elftools.elf.elffile import ELFFile

    starts = {claim.purpose: claim.start for claim in plan.claims}
    lines = []
    for name in objects:
        data_start = starts.get(f"code.{name}.data")
        rest = "" if data_start else f"{name}.o(.rodata)"
        lines.append(f".{name} {starts[f'code.{name}']:#x} : {{ {name}.o(.text) {rest} }}")
        if data_start:
            lines.append(f".{name}.data {data_start:#x} : {{ {name}.o(.rodata) }}")
    given = "".join(f"{name} = {address:#x};\n" for name, address in labels.items())
    with tempfile.TemporaryDirectory(prefix="portkernel-ld-") as scratch:
        folder = Path(scratch)
        names = [_written(folder, name, data) for name, data in objects.items()]
        script = given + "SECTIONS {\n" + "\n".join(lines) + "\n}"
        (folder / "link.ld").write_text(script, encoding="utf-8")
        run_tool("ld", "-T", "link.ld", "-e", "0", *names, "-o", "linked", folder=folder)
        elf = ELFFile(io.BytesIO((folder / "linked").read_bytes()))
    for section in elf.iter_sections("SHT_PROGBITS"):
        if section["sh_addr"]:
            yield section["sh_addr"], section.data()


def _written(folder: Path, name: str, data: bytes) -> str:
    (folder / f"{name}.o").write_bytes(data)
    return f"{name}.o"
