"""What `read` shows is what objdump, the linker and MAME say is there."""

import functools
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import attrs

from port.analysis.listing.annotations import notes
from port.analysis.rom import Rom
from port.core.address import parse_address
from port.core.ranges import Range
from port.games.hints import Hints
from port.ops.read import read
from port.rig import mame, probes
from port.rig.toolchain import run_tool
from port.views.labels import script
from port.workspace.hints.files import gather
from port_controls import samples
from port_controls.checks.support.loaded import raw_rom, sample_rom
from port_controls.control import Figure, Trial, control, holds, same, share
from port_controls.inputs import compiled

_BRANCH = re.compile(r"b(?!tst|set|clr|chg)[a-z]{3}")
_SPELLINGS = {"dbf": "dbra", "linkw": "link"}
_AWKWARD_NAME = 'a";quit;"{(//\nquit'
# As `source` does, which runs only while a debugger's window holds the machine stopped.
_SOURCE_AND_TRACE = """
    for line in io.lines("labels.cmd") do
      if line:sub(1, 2) ~= "//" then machine.debugger:command(line) end
    end
    machine.debugger:command("trace run.tr,maincpu")
    finally(function()
      machine.debugger:command("trace off,maincpu")
      machine.debugger:command("comsave")
      local comments = assert(io.open("comments/" .. machine.system.name .. ".cmt")):read("a")
      save(output, comments .. "\\0" .. assert(io.open("run.tr")):read("a"))
    end)"""


@functools.cache
def _objdump(data: bytes, base: int) -> dict[int, tuple[bytes, str, str]]:
    """Each instruction's bytes, mnemonic and operands. A jump table may put it out of step."""
    with tempfile.TemporaryDirectory(prefix="portkernel-objdump-") as scratch:
        Path(scratch, "image").write_bytes(data)
        how = ("-D", "-b", "binary", "-m", "m68k:68000", "--insn-width=10", f"--adjust-vma={base}")
        listing = run_tool("objdump", *how, "image", folder=Path(scratch)).decode()
    rows = re.findall(r"(?m)^ *(\w+):\t([0-9a-f ]+)\t(\S+) *(.*)$", listing)
    return {int(at, 16): (bytes.fromhex(code), name, rest) for at, code, name, rest in rows}


@control(
    tier="third_party",
    truth="objdump's disassembly, and the linker's jump tables and relocations",
    twin="the program is loaded with its first word missing",
)
def compiled_program(trial: Trial) -> Iterator[Figure]:
    program = trial.uses(compiled.link("zlib", compiled.HIGH))
    truth, dumped = program.truth, _objdump(program.data, program.base)
    expected = {at: dumped[at] for at in truth.instructions if at in dumped}
    rom = raw_rom(program.data[2 * trial.damaged :], program.base)
    lines = {line.address: line for line in read(rom, at=program.base).result.lines}
    shown = b"".join(line.bytes_ for line in lines.values())
    yield same("bytes shown exactly once, in order", shown, program.data)

    def words(address: int) -> list[str]:
        return re.split("[ ,-]", lines[address].text if address in lines else "")

    alike = sum(
        words(at)[0].replace(".", "") == _SPELLINGS.get(name, name) and lines[at].bytes_ == code
        for at, (code, name, _) in expected.items()
    )
    yield share("instructions with objdump's bytes and mnemonic", alike, len(expected), floor=0.999)
    branches = {at: to for at, (_, name, to) in expected.items() if _BRANCH.fullmatch(name)}
    right = sum(parse_address(words(at)[-1]) == int(to, 16) for at, to in branches.items())
    yield share("branches whose label reads back as objdump's target", right, len(branches))
    entries = [
        (table.span.start + 2 * n, target)
        for table in truth.jump_tables
        for n, target in enumerate(table.targets)
    ]
    right = sum(words(at)[0] == "dc.w" and parse_address(words(at)[1]) == to for at, to in entries)
    yield share("jump-table entries with the linker's target", right, len(entries))

    functions = {function.address for function in truth.functions}
    sites = [r for r in truth.relocations if r.kind == "R_68K_32" and r.target in functions]
    found = {at: read(rom, at=at, references=True).result.references[:] for at in functions}
    right = sum(any(ref.stored_at == r.site for ref in found[r.target]) for r in sites)
    yield share("relocations to a function among its references", right, len(sites))
    hits = read(rom, find="4e b9 00 1? ?? ??").result.hits
    calls = [at for at, (code, _, _) in expected.items() if code.startswith(b"\x4e\xb9")]
    as_code = [hit.address for hit in hits if hit.class_ == "code" and hit.address in expected]
    yield same("absolute calls found by search and classed as code", as_code, calls)


@control(
    tier="sample",
    truth="the linker's image before encryption, and the view that each table's source gives it",
    twin="the two views change places",
)
def views(trial: Trial) -> Iterator[Figure]:
    for sample in samples.SAMPLES:
        rom, truth, plain = (
            sample_rom(sample),
            samples.truth(sample),
            samples.assemble(sample).plain,
        )
        trial.uses_bytes(sample.name, rom.program.data)
        if trial.damaged:
            swapped = attrs.evolve(rom.program, data=rom.program.opcodes, opcodes=rom.program.data)
            rom = Rom(attrs.evolve(rom.image, program=swapped))
        encrypted = [piece for piece in truth.owned if piece.range.end <= (rom.program.limit or 0)]
        tables = [piece for piece in encrypted if piece.kind in ("jump_table", "id_table")]

        def is_right(span: Range, rom: Rom = rom, plain: bytes = plain, **how: str) -> bool:
            values = read(rom, range=span, type="bytes", **how).result.values  # type: ignore[arg-type]
            return b"".join(value.bytes_ for value in values) == plain[span.start : span.end]

        right = sum(is_right(piece.range, view=piece.view) for piece in tables)
        yield share(f"{sample.name}: tables read in the view given", right, len(tables))
        right = sum(is_right(piece.range) for piece in tables)
        yield share(f"{sample.name}: tables read with no view given", right, len(tables))


@functools.cache
def _host_in_mame() -> tuple[dict[int, str], bytes]:
    """The comments that MAME holds after running the exported script, and its trace."""
    rom = sample_rom(samples.HOST)
    first = min(function.address for function in samples.truth(samples.HOST).functions.values())
    named = attrs.evolve(rom, hints=Hints(labels={_AWKWARD_NAME: first}))
    machine = mame.cps2(samples.HOST.set_name, samples.files(samples.HOST))
    commands = script("mame", notes(named)).encode()
    machine = attrs.evolve(machine, files={**machine.files, "labels.cmd": commands})
    probe = probes.Probe(_SOURCE_AND_TRACE, Path.read_bytes, debugger=True)
    saved, _, trace = mame.run(machine, [probe], frames=30)[probe].partition(b"\0")
    comments = ElementTree.fromstring(saved).iter("comment")
    return {int(c.attrib["address"]): (c.text or "").strip() for c in comments}, trace


@control(
    tier="sample",
    truth="MAME's debugger, given the exported script and writing a trace; the linker's symbols",
    twin="the trace is cut after a hundred lines",
)
def with_mame(trial: Trial) -> Iterator[Figure]:
    rom, truth = sample_rom(samples.HOST), samples.truth(samples.HOST)
    trial.uses_bytes(samples.HOST.name, rom.program.data)
    comments, trace = _host_in_mame()
    ran = sorted({int(line[:6], 16) for line in trace.splitlines() if line[6:7] == b":"})
    with tempfile.TemporaryDirectory(prefix="portkernel-trace-") as scratch:
        path = Path(scratch, "run.tr")
        path.write_bytes(b"\n".join(trace.splitlines()[:100]) if trial.damaged else trace)
        executed = gather(Hints(), (), (path,), rom.program).hints.executed
    yield same("addresses taken from the trace", executed, ran)
    starts = sum(address in truth.instructions for address in executed)
    yield share("of those, the linker's instructions", starts, len(executed))

    exported = [note.address for note in notes(rom)]
    yield same("comments that MAME took", sorted(comments), exported)
    tables = [table.range.start for table in truth.jump_tables.values()]
    noted = sum("jump table" in comments.get(address, "") for address in tables)
    yield share("jump tables with their comment", noted, len(tables))
    first = min(function.address for function in truth.functions.values())
    yield holds("a name made of commands stays text", "quit" in comments[first])


CONTROLS = [compiled_program, views, with_mame]
