"""Options that the commands of `portkernel rig` share."""

from pathlib import Path

from port.boards.cps2.catalogue import QSOUND_NAME
from port.cli.parser import Parser, option
from port.ops.support.arguments import parse_count


def add_mame(parser: Parser) -> None:
    parser.add_argument("--mame", type=Path, metavar="FILE", help="Default: mame, on PATH.")
    parser.add_argument("--system", metavar="NAME", help="That MAME's name for the set.")


def add_window(parser: Parser) -> None:
    parser.add_argument(
        "--seconds", type=option(parse_count), metavar="N", help="End then. Default: at Esc."
    )
    parser.add_argument("--video", action="store_true", help="Keep an uncompressed AVI too.")
    parser.add_argument(
        "--qsound", type=Path, metavar="FILE", help=f"{QSOUND_NAME}, or a zip that holds it."
    )


def add_keymap(parser: Parser) -> None:
    parser.add_argument(
        "--keymap",
        type=Path,
        metavar="FILE",
        help="Take the players' keys from this default.cfg.",
    )
