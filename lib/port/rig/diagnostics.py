"""Take snapshots of a set, or trace it for the survey."""

import io
from collections.abc import Sequence
from pathlib import Path

import attrs
from PIL import Image

from port.core.errors import ArgumentError
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.words import counted, some
from port.rig import probes
from port.rig.diagnostic_files import NO_CREDIT, DiagnosticRun, DiagnosticWriter
from port.rig.diagnostic_input import DiagnosticSet, PlayerInput, inputs_of, watch
from port.rig.probes import Picture, Probe
from port.views import pictures
from port.workspace.hints.traces import parse_trace

MOST_SNAPSHOTS = 1000
TRACE = "executed.tr"


@attrs.frozen
class Snapshots:
    frames: tuple[int, ...]
    run: DiagnosticRun


@attrs.frozen
class Traced:
    frames: int
    instructions: int  # distinct ones, inside the program
    hint: str  # the line for port.toml; empty if the game crashed
    run: DiagnosticRun


def snapshots(
    subject: DiagnosticSet, play: PlayerInput, frames: Sequence[int], keeper: DiagnosticWriter
) -> Result[Snapshots]:
    wanted = sorted(set(frames))
    if not 0 < len(wanted) <= MOST_SNAPSHOTS or wanted[0] < 1 or wanted[-1] > play.frames:
        raise ArgumentError(
            f"cannot take those {counted(len(wanted), 'snapshot')}",
            f"Ask for 1 to {MOST_SNAPSHOTS:,} of them, at frames from 1 to {play.frames:,}.",
        )
    shots = probes.pictures(wanted)
    seen = watch(subject, play, [shots])
    files = (("snapshot", f"frame-{n:06}.png", png(shot)) for n, shot in seen[shots].items())
    crashed = subject.crashed(seen)
    run = keeper.keep("snapshot", subject, play, seen.arguments, files, crashed)
    findings = [*subject.findings, *crashed]
    if blank := [str(n) for n, shot in seen[shots].items() if (shot == shot[0, 0]).all()]:
        message = f"The picture is one flat colour at frame {some(blank)}."
        remedy = "If it should not be, `portkernel rig trace` shows how far the program gets."
        findings.append(Finding("blank_picture", "warning", subject.name, message, remedy))
    scope = f"taking {counted(len(wanted), 'snapshot')} of {subject.name}"
    coverage = Coverage(scope, not_examined=(NO_CREDIT,))
    return conclude(Snapshots(tuple(wanted), run), findings, coverage, inputs_of(subject, play))


def trace(subject: DiagnosticSet, play: PlayerInput, keeper: DiagnosticWriter) -> Result[Traced]:
    lines = _distinct_lines()
    seen = watch(subject, play, [lines])
    gaps = (Gap("code that did not run", "a trace says nothing of it", needed=False), NO_CREDIT)
    coverage = Coverage(f"tracing {counted(play.frames, 'frame')} of {subject.name}", (), gaps)
    if crashed := subject.crashed(seen):
        # It may hold data that ran as code, so it is kept as comments, which no survey takes.
        listing = b"".join(b"# " + line for line in seen[lines].splitlines(keepends=True))
        files = [("log", "crashed.txt", listing)]
        run = keeper.keep("trace", subject, play, seen.arguments, files, crashed)
        record = Traced(play.frames, 0, "", run)
    else:
        # Read as the survey will read it, so that a trace that it would refuse is refused now.
        read = parse_trace("MAME's trace", io.BytesIO(seen[lines]), subject.rom.program)
        files = [("trace", TRACE, seen[lines])]
        run = keeper.keep("trace", subject, play, seen.arguments, files, crashed)
        path = Path(run.folder, TRACE).absolute()
        if keeper.root and path.is_relative_to(keeper.root):
            path = path.relative_to(keeper.root)
        record = Traced(play.frames, len(read.executed), f'traces = ["{path.as_posix()}"]', run)
    return conclude(record, [*subject.findings, *crashed], coverage, inputs_of(subject, play))


def _distinct_lines() -> Probe[bytes]:
    """MAME writes up to a megabyte a frame, so its file is folded into a set twice a second."""
    lua = """
        local seen, raw = {}, output .. ".raw"
        local function begin() machine.debugger:command("trace " .. raw .. ",maincpu") end
        local function fold()
          machine.debugger:command("trace off,maincpu")
          for line in io.lines(raw) do seen[line] = true end
        end
        begin()
        each_frame(function(frame) if frame % 30 == 29 then fold() begin() end end)
        finally(function()
          fold()
          local lines = {}
          for line in pairs(seen) do
            if line:match("^%x+: ") then lines[#lines + 1] = line .. "\\n" end
          end
          table.sort(lines)
          save(output, table.concat(lines))
        end)"""
    return Probe(lua, Path.read_bytes, debugger=True)


def png(picture: Picture) -> bytes:
    return pictures.png(Image.fromarray(picture))
