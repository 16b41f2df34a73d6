"""Find the first frame at which two builds differ, given the same input."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray

from port.core import masks
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, without
from port.core.result import Coverage, Finding, Gap, Listing, Result, conclude
from port.core.words import counted
from port.rig import probes
from port.rig.diagnostic_files import NO_CREDIT, Artifact, DiagnosticRun, DiagnosticWriter
from port.rig.diagnostic_input import DiagnosticSet, PlayerInput, watch
from port.rig.diagnostics import png
from port.rig.mame import Recording
from port.rig.probes import Picture, Probe
from port.rig.programs import ProgramFailed

WORK_RAM = Range(0xFF0000, 0x1000000)
_READABLE = (WORK_RAM, Range(0x900000, 0x930000), Range(0x708000, 0x70A000))
_SHOWN = 16  # bytes of a stretch that differs


@attrs.frozen
class Pixels:
    """Those that differ, and the rectangle round them."""

    count: int
    left: int
    top: int
    width: int
    height: int


@attrs.frozen
class MemoryChange:
    range: Range
    old: bytes
    new: bytes


@attrs.frozen
class Divergence:
    frames: int
    picture_frame: int | None  # None if they never differ
    memory_frame: int | None
    pixels: Pixels | None
    memory: Listing[MemoryChange]
    run: DiagnosticRun


def first_difference(
    old: DiagnosticSet,
    new: DiagnosticSet,
    play: PlayerInput,
    keeper: DiagnosticWriter,
    watched: Sequence[Range] = (),
    ignored: Sequence[Range] = (),
) -> Result[Divergence]:
    """Each build runs twice: once for a digest of every frame, and again to look at the first."""
    if play.recording and old.system != new.system:
        raise ArgumentError(
            f"one recording cannot drive both {old.system} and {new.system}", "Use --hold."
        )
    ranges = _ranges(watched, ignored)
    digests = _digests(ranges)
    before, after = _both(old, new, play, [digests])
    differs = before[digests] != after[digests]
    picture, memory = (int(column.argmax()) if column.any() else None for column in differs.T)

    pixels, changes = None, []
    files: list[Artifact] = []
    if found := [frame for frame in (picture, memory) if frame is not None]:
        shot = probes.pictures([] if picture is None else [picture])
        reads = {r: probes.memory(r.start, r.size, frame=memory or 0) for r in ranges}
        shorter = attrs.evolve(play, frames=max(found))
        was, now = _both(old, new, shorter, [digests, shot, *reads.values()])
        for subject, first, second in ((old, before, was), (new, after, now)):
            _check_repeats(subject, first[digests], second[digests])
        if picture is not None:
            pixels, files = _pictures(was[shot][picture], now[shot][picture])
        changes = [c for r, read in reads.items() for c in _changes(r, was[read], now[read])]

    crashed = _crashed("new", new, after)
    run = keeper.keep("diff", new, play, after.arguments, files, crashed)
    record = Divergence(play.frames, picture, memory, pixels, Listing.of(changes), run)
    findings = [*old.findings, *new.findings, *crashed, *_crashed("old", old, before)]
    findings += _findings(record)
    coverage = Coverage(
        f"{old.name} and {new.name} behaving alike for {counted(play.frames, 'frame')}",
        ("the picture", *(f"memory {r}" for r in ranges)),
        (Gap("sound", "it is not compared", needed=False), NO_CREDIT),
    )
    inputs = {f"old {old.name}": old.sha256, f"new {new.name}": new.sha256, **play.inputs}
    return conclude(record, findings, coverage, inputs)


def _crashed(role: str, subject: DiagnosticSet, run: Recording) -> list[Finding]:
    """Findings for each set that crashed, told apart even if both have one name."""
    return [attrs.evolve(f, message=f"The {role} {f.message}") for f in subject.crashed(run)]


def _ranges(watched: Sequence[Range], ignored: Sequence[Range]) -> tuple[Range, ...]:
    for asked in (*watched, *ignored):
        if not any(ram.covers(asked) for ram in _READABLE):  # reading hardware could change it
            raise ArgumentError(
                f"{asked} is not RAM", f"Stay inside {', '.join(map(str, _READABLE))}."
            )
    return without(merged(watched or [WORK_RAM]), ignored)


def _both(
    old: DiagnosticSet, new: DiagnosticSet, play: PlayerInput, watching: Sequence[Probe[object]]
) -> list[Recording]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda subject: watch(subject, play, watching), (old, new)))


def _digests(ranges: Sequence[Range]) -> Probe[NDArray[np.uint64]]:
    """Rows of two numbers, by frame. Every step is one-to-one, so one changed word always shows."""
    reads = "".join(f"bus:read_range({r.start}, {r.end - 1}, 8), " for r in ranges)
    lua = f"""
        local file, bus, unpack = assert(io.open(output, "wb")), space("program"), string.unpack
        local function digest(bytes)
          local h, k = 0, 0x9e3779b97f4a7c15
          bytes = bytes .. string.rep("\\0", -#bytes % 32)
          for at = 1, #bytes, 32 do
            local a, b, c, d = unpack("<i8i8i8i8", bytes, at)
            h = (h ~ h >> 32 ~ a) * k
            h = (h ~ h >> 32 ~ b) * k
            h = (h ~ h >> 32 ~ c) * k
            h = (h ~ h >> 32 ~ d) * k
          end
          return h
        end
        each_frame(function(frame)
          local picture = frame > 0 and screen():pixels() or ""
          local memory = table.concat({{{reads}}})
          assert(file:write(string.pack("<i8i8", digest(picture), digest(memory))))
        end)
        finally(function() assert(file:close()) end)"""
    return Probe(lua, _rows)


def _rows(path: Path) -> NDArray[np.uint64]:
    return np.fromfile(path, np.uint64).reshape(-1, 2)


def _check_repeats(
    subject: DiagnosticSet, first: NDArray[np.uint64], again: NDArray[np.uint64]
) -> None:
    if (frames := np.flatnonzero((first[: len(again)] != again).any(axis=1))).size:
        raise ProgramFailed(
            f"two runs of {subject.name} differ from each other at frame {frames[0]}",
            remedy="This MAME is not deterministic, so it cannot compare builds.",
        )


def _pictures(old: Picture, new: Picture) -> tuple[Pixels, list[Artifact]]:
    if old.shape != new.shape:
        raise ArgumentError("the two builds have screens of different sizes", "Use one board.")
    differs = (old != new).any(axis=2)
    rows, columns = np.nonzero(differs)
    left, top = int(columns.min()), int(rows.min())
    pixels = Pixels(len(rows), left, top, int(columns.max()) - left + 1, int(rows.max()) - top + 1)
    marked = new // 3
    marked[differs] = (255, 0, 255)
    shots = {"old.png": old, "new.png": new, "difference.png": marked}
    return pixels, [("snapshot", name, png(shot)) for name, shot in shots.items()]


def _changes(where: Range, old: bytes, new: bytes) -> list[MemoryChange]:
    differs = np.frombuffer(old, np.uint8) != np.frombuffer(new, np.uint8)
    return [
        MemoryChange(
            Range(where.start + at.start, where.start + at.end),
            old[at.start : at.end][:_SHOWN],
            new[at.start : at.end][:_SHOWN],
        )
        for at in masks.to_ranges(differs)
    ]


def _findings(found: Divergence) -> list[Finding]:
    findings = []
    if found.pixels:
        message = f"The pictures first differ here, in {counted(found.pixels.count, 'pixel')}."
        place = f"frame {found.picture_frame}"
        remedy = f"Look at difference.png in {found.run.folder}."
        findings.append(Finding("picture_differs", "blocker", place, message, remedy))
    if found.memory:
        message = f"Memory first differs here, from {found.memory[0].range}."
        place = f"frame {found.memory_frame}"
        remedy = (
            "See --list memory. Leave out what should differ, such as the stack, with --ignore."
        )
        findings.append(Finding("memory_differs", "blocker", place, message, remedy))
    return findings
