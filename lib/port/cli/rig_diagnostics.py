"""`portkernel rig play`, `snapshot`, `trace`, `tiles` and `diff`: diagnostic runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from port.cli.output import PAGED, request_of
from port.cli.parser import Args, Command, count, options, repeatable, value
from port.cli.rig_options import KEYMAP, MAME, REPLAY, WINDOW
from port.cli.rom_options import FORMS, ONE_ROM, load_argument, loading, rom_options, workspace_of
from port.core.errors import ArgumentError
from port.core.ranges import Range, parse_range
from port.core.result import Result
from port.ops.support.arguments import parse_count
from port.workspace.names import find_root

if TYPE_CHECKING:
    from port.rig.diagnostic_files import DiagnosticWriter
    from port.rig.diagnostic_input import DiagnosticSet


def _hold(text: str) -> tuple[str, Range]:
    name, _, frames = text.rpartition("=")
    first, _, end = frames.partition(":")
    plain = name and name.isascii() and name.isprintable() and first and end
    if not plain or parse_count(first) >= parse_count(end):
        raise ArgumentError(f"{text!r} is not an input and its frames", 'Try "P1 Right=20:50".')
    return name, Range(parse_count(first), parse_count(end))


_HOLD = 'Hold an input during these frames, as in "P1 Right=20:50".'
_HEADLESS = options(
    count("--frames", "Default: the recording's length, or 600."),
    repeatable("--hold", "INPUT=FIRST:END", _HOLD, _hold),
)
_OUT = value("--out", "DIR", "A new folder. Default: in the workspace's runs/.", Path)
_RUN = options(REPLAY, _OUT, MAME, PAGED)


@Command("rig play", ("out/mvsc.zip", "build --replay input.inp"), [WINDOW, KEYMAP, _RUN, ONE_ROM])
def play(args: Args) -> Result[Any]:
    """Play in a window, from clean settings, and record the input for other runs."""
    from port.rig.play import Played, play

    keeper = _keeper(args, Played)
    return play(
        _subject(args, args.rom),
        keeper,
        playback=args.replay,
        seconds=args.seconds,
        video=args.video,
        qsound=args.qsound,
        controls=args.keymap,
    )


@Command(
    "rig snapshot",
    ("host --frame 300", "host --every 60"),
    [
        repeatable("--frame", "N", "", parse_count),
        count("--every", "Take every Nth frame."),
        _HEADLESS,
        _RUN,
        ONE_ROM,
    ],
)
def snapshot(args: Args) -> Result[Any]:
    """Save the picture at some frames; by default, at the last."""
    from port.rig.diagnostic_input import play_of
    from port.rig.diagnostics import Snapshots, snapshots

    keeper, subject = _keeper(args, Snapshots), _subject(args, args.rom)
    length = args.frames
    if length is None and args.frame and args.every is None:
        length = max(args.frame)
    played = play_of(subject, length, args.replay, args.hold)
    if args.every is not None and not 0 < args.every <= played.frames:
        raise ArgumentError(f"--every {args.every} takes no frame", f"Give 1 to {played.frames:,}.")
    regular = range(args.every, played.frames + 1, args.every) if args.every else ()
    frames = [*args.frame, *regular] or [played.frames]
    return snapshots(subject, played, frames, keeper)


@Command("rig trace", ["host --replay input.inp"], [_HEADLESS, _RUN, ONE_ROM])
def trace(args: Args) -> Result[Any]:
    """List every instruction that runs, as a trace for the survey."""
    from port.rig.diagnostic_input import play_of
    from port.rig.diagnostics import Traced, trace

    keeper, subject = _keeper(args, Traced), _subject(args, args.rom)
    played = play_of(subject, args.frames, args.replay, args.hold)
    return trace(subject, played, keeper)


@Command(
    "rig tiles",
    ("host --frames 3600", "donor --from 900 --palette 2"),
    [
        count("--from", "Start counting here.", dest="first", default=1),
        repeatable("--palette", "N", "Only sprites in this palette.", parse_count),
        _HEADLESS,
        _RUN,
        ONE_ROM,
    ],
)
def tiles(args: Args) -> Result[Any]:
    """List the tiles that sprites and scroll layers really draw.

    Give object-ram.bin to `tiles` or `capacity` with --object-ram. hints.toml keeps the
    census from offering any of the tiles.
    """
    from port.rig.diagnostic_input import play_of
    from port.rig.drawn import DrawnTiles, drawn_tiles

    keeper, subject = _keeper(args, DrawnTiles), _subject(args, args.rom)
    played = play_of(subject, args.frames, args.replay, args.hold)
    return drawn_tiles(subject, played, keeper, args.first, args.palette)


@Command(
    "rig diff",
    ["host out/mvsc.zip --replay input.inp"],
    [
        repeatable("--watch", "START:END", "Compare this RAM. Default: all work RAM."),
        repeatable("--ignore", "START:END", "Leave this RAM out."),
        value("old", "OLD", FORMS),
        value("new", "NEW", FORMS),
        _HEADLESS,
        _RUN,
        loading(),
    ],
)
def diff(args: Args) -> Result[Any]:
    """Find the first frame at which two builds differ, in the picture and in RAM."""
    from port.rig.compare import Divergence, first_difference
    from port.rig.diagnostic_input import play_of

    keeper = _keeper(args, Divergence)
    old = _subject(args, args.old)
    new = _subject(args, args.new, hack_of=old)
    watched, ignored = (
        [parse_range(text, old.rom.labels) for text in given] for given in (args.watch, args.ignore)
    )
    played = play_of(old, args.frames, args.replay, args.hold)
    return first_difference(old, new, played, keeper, watched, ignored)


def _subject(args: Args, text: str, hack_of: "DiagnosticSet | None" = None) -> "DiagnosticSet":
    from port.rig.diagnostic_input import subject_of

    base = hack_of.rom if hack_of else None
    rom = load_argument(text, args.root, rom_options(args), hack_of=base)
    return subject_of(rom, args.mame, args.system)


def _keeper(args: Args, record: type) -> "DiagnosticWriter":
    from port.rig.diagnostic_files import DiagnosticWriter

    request_of(args, record)
    return DiagnosticWriter(workspace_of(args).root if args.root else find_root(), args.out)
