"""`portkernel rig play`, `snapshot`, `trace`, `tiles` and `diff`: diagnostic runs."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from port.cli.output import add_output_options, emit, request_of, stdout_kept_clean
from port.cli.parser import Commands, Parser, add_command, add_repeatable, option
from port.cli.rig_options import add_keymap, add_mame, add_window
from port.cli.rom_options import FORMS, add_rom_options, load_argument, rom_options
from port.core.errors import ArgumentError
from port.core.ranges import Range, parse_range
from port.ops.support.arguments import parse_count

if TYPE_CHECKING:
    from port.rig.diagnostic_files import DiagnosticWriter
    from port.rig.diagnostic_input import DiagnosticSet

_COUNT = option(parse_count)


def add(steps: Commands) -> None:
    parser = add_command(steps, "play", play, ("out/mvsc.zip", "build --replay input.inp"))
    add_window(parser)
    add_keymap(parser)
    _add_shared(parser, "rom", headless=False)

    parser = add_command(steps, "snapshot", snapshot, ("host --frame 300", "host --every 60"))
    add_repeatable(parser, "--frame", "N", "", _COUNT)
    parser.add_argument("--every", type=_COUNT, metavar="N", help="Take every Nth frame.")
    _add_shared(parser, "rom")

    _add_shared(add_command(steps, "trace", trace, ("host --replay input.inp",)), "rom")

    parser = add_command(
        steps, "tiles", tiles, ("host --frames 3600", "donor --from 900 --palette 2")
    )
    parser.add_argument(
        "--from", dest="first", type=_COUNT, default=1, metavar="N", help="Start counting here."
    )
    add_repeatable(parser, "--palette", "N", "Only sprites in this palette.", _COUNT)
    _add_shared(parser, "rom")

    parser = add_command(steps, "diff", diff, ("host out/mvsc.zip --replay input.inp",))
    for flag, what in (
        ("--watch", "Compare this RAM. Default: all work RAM."),
        ("--ignore", "Leave this RAM out."),
    ):
        add_repeatable(parser, flag, "START:END", what)
    _add_shared(parser, "old", "new")


def _add_shared(parser: Parser, *roms: str, headless: bool = True) -> None:
    for name in roms:
        parser.add_argument(name, metavar=name.upper(), help=FORMS)
    parser.add_argument("--replay", type=Path, metavar="FILE", help="Play this .inp back.")
    if headless:
        parser.add_argument(
            "--frames", type=_COUNT, metavar="N", help="Default: the recording's length, or 600."
        )
        add_repeatable(
            parser,
            "--hold",
            "INPUT=FIRST:END",
            'Hold an input during these frames, as in "P1 Right=20:50".',
            option(_hold),
        )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="A new folder. Default: in the workspace's runs/."
    )
    add_mame(parser)
    add_output_options(parser)
    add_rom_options(parser)


def play(args: argparse.Namespace) -> int:
    """Play in a window, from clean settings, and record the input for other runs."""
    from port.rig.play import Played, play

    request, keeper = request_of(args, Played), _keeper(args)
    result = play(
        _subject(args, args.rom),
        keeper,
        playback=args.replay,
        seconds=args.seconds,
        video=args.video,
        qsound=args.qsound,
        controls=args.keymap,
    )
    return emit(args, result, request)


def snapshot(args: argparse.Namespace) -> int:
    """Save the picture at some frames; by default, at the last."""
    from port.rig.diagnostic_input import play_of
    from port.rig.diagnostics import Snapshots, snapshots

    request, keeper, subject = request_of(args, Snapshots), _keeper(args), _subject(args, args.rom)
    length = args.frames
    if length is None and args.frame and args.every is None:
        length = max(args.frame)
    played = play_of(subject, length, args.replay, args.hold)
    if args.every is not None and not 0 < args.every <= played.frames:
        raise ArgumentError(f"--every {args.every} takes no frame", f"Give 1 to {played.frames:,}.")
    regular = range(args.every, played.frames + 1, args.every) if args.every else ()
    frames = [*args.frame, *regular] or [played.frames]
    return emit(args, snapshots(subject, played, frames, keeper), request)


def trace(args: argparse.Namespace) -> int:
    """List every instruction that runs, as a trace for the survey."""
    from port.rig.diagnostic_input import play_of
    from port.rig.diagnostics import Traced, trace

    request, keeper, subject = request_of(args, Traced), _keeper(args), _subject(args, args.rom)
    played = play_of(subject, args.frames, args.replay, args.hold)
    return emit(args, trace(subject, played, keeper), request)


def tiles(args: argparse.Namespace) -> int:
    """List the tiles that sprites and scroll layers really draw.

    Give object-ram.bin to `tiles` or `capacity` with --object-ram. hints.toml keeps the
    census from offering any of the tiles.
    """
    from port.rig.diagnostic_input import play_of
    from port.rig.drawn import DrawnTiles, drawn_tiles

    request, keeper, subject = request_of(args, DrawnTiles), _keeper(args), _subject(args, args.rom)
    played = play_of(subject, args.frames, args.replay, args.hold)
    return emit(args, drawn_tiles(subject, played, keeper, args.first, args.palette), request)


def diff(args: argparse.Namespace) -> int:
    """Find the first frame at which two builds differ, in the picture and in RAM."""
    from port.rig.compare import Divergence, first_difference
    from port.rig.diagnostic_input import play_of

    request, keeper = request_of(args, Divergence), _keeper(args)
    old = _subject(args, args.old)
    new = _subject(args, args.new, hack_of=old)
    watched, ignored = (
        [parse_range(text, old.rom.labels) for text in given] for given in (args.watch, args.ignore)
    )
    played = play_of(old, args.frames, args.replay, args.hold)
    return emit(args, first_difference(old, new, played, keeper, watched, ignored), request)


def _subject(
    args: argparse.Namespace, text: str, hack_of: "DiagnosticSet | None" = None
) -> "DiagnosticSet":
    from port.rig.diagnostic_input import subject_of

    with stdout_kept_clean():
        base = hack_of.rom if hack_of else None
        rom = load_argument(text, args.root, rom_options(args), hack_of=base)
    return subject_of(rom, args.mame, args.system)


def _keeper(args: argparse.Namespace) -> "DiagnosticWriter":
    from port.rig.diagnostic_files import DiagnosticWriter
    from port.workspace.names import find_root
    from port.workspace.port_toml import open_workspace

    return DiagnosticWriter(open_workspace(args.root).root if args.root else find_root(), args.out)


def _hold(text: str) -> tuple[str, Range]:
    name, _, frames = text.rpartition("=")
    first, _, end = frames.partition(":")
    plain = name and name.isascii() and name.isprintable() and first and end
    if not plain or parse_count(first) >= parse_count(end):
        raise ArgumentError(f"{text!r} is not an input and its frames", 'Try "P1 Right=20:50".')
    return name, Range(parse_count(first), parse_count(end))
