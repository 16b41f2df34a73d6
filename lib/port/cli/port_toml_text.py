"""Make the text of a new `port.toml`, and of the entries that are appended to one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from port.views.words import printable
from port.workspace.port_toml import WORKSPACE_FORMAT

HEADER = f"""\
# A portkernel workspace. Commands take a set's id in place of a path.
# sha256 pins the set's program, so that nothing here is applied to another revision.
format = {WORKSPACE_FORMAT}
"""


def table(name: str, values: Mapping[str, str], comment: str = "") -> str:
    lines = [f"# {printable(comment)}"] if comment else []
    lines.append(f"[{name}]")
    lines += (f"{key} = {quoted(value)}" for key, value in values.items())
    return "\n" + "\n".join(lines) + "\n"


def quoted(text: str) -> str:
    """A TOML string. In a path, a short escape would be read as a Windows folder: "a\\tb"."""
    escaped = re.sub(
        r"[\x00-\x1f\x7f]", lambda c: f"\\u{ord(c[0]):04x}", re.sub(r'["\\]', r"\\\g<0>", text)
    )
    return f'"{escaped}"'


def set_table(name: str, path: Path, root: Path, sha256: str, comment: str) -> str:
    values = {"path": _spelled(path, root), "sha256": sha256}
    return table(f"sets.{name}", values, comment)


def next_steps(donor: str, host: str) -> str:
    return f"""
# ---- Next steps. Remove the "# " and put in your own values: these are examples. ----
#
# A hack of a known game has none of that game's facts until you name the original. In the hack's
# own entry above, add the original's id, as in `base = "{host}"`.
# On the command line, that is --hack-of.
#
# A port moves a fighter of the donor, by id or name, to an id of the host.
# `portkernel measure` measures it.
#
# [ports.first]
# donor = "{donor}"
# host = "{host}"
# fighter = 0x02
# host_id = 0x2c
#
# If no plugin knows a game or its base, say what you know, for the host as for the donor.
# `portkernel rows {donor} --fighter 0x02` then reads these tables. A port pairs them by name.
#
# [sets.{donor}.game]
# id_step = 2                  # ids are even
# id_offset = 0x52             # of the id in the player struct
# fighters = {{ "0x02" = "First", "0x04" = "Second" }}
#
# [[sets.{donor}.game.tables]]
# name = "animations"
# address = 0x001000
# stride = 4                   # bytes from one row to the next
# kind = "data_pointer"        # or code_pointer, data_offset, code_offset, value, record
# view = "data"                # "opcode" if the game reads it relative to the PC
# count = 3                    # rows
#
# Hints settle what a measurement lists for review.
#
# [sets.{donor}.hints]
# entries = [0x000400]                 # code starts here
# reserved = ["0x003000:0x003100"]     # never offer this space
# labels = {{ main_loop = 0x000400 }}
"""


def _spelled(path: Path, root: Path) -> str:
    """A relative path where possible, so that the workspace works in another clone."""
    whole = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name it was given by)
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 (it never raises)
    if whole.is_relative_to(root):
        inner = whole.relative_to(root).as_posix()
        return f"./{inner}" if inner.startswith("~") else inner
    if whole.is_relative_to(home):
        return f"~/{whole.relative_to(home).as_posix()}"
    return whole.as_posix()
