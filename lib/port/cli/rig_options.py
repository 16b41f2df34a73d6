"""Options that the commands of `portkernel rig` share."""

from port.boards.cps2.catalogue import QSOUND_NAME
from port.cli.parser import count, file, flag, options, value

MAME = options(
    file("--mame", "Default: mame, on PATH."),
    value("--system", "NAME", "That MAME's name for the set."),
)
WINDOW = options(
    count("--seconds", "End then. Default: at Esc."),
    flag("--video", "Keep an uncompressed AVI too."),
    file("--qsound", f"{QSOUND_NAME}, or a zip that holds it."),
)
KEYMAP = file("--keymap", "Take the players' keys from this default.cfg.")
REPLAY = file("--replay", "Play this .inp back.")
