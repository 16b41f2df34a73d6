"""Draft an acceptance contract with the lanes that most ports of a fighter need."""

from collections.abc import Mapping

from port.cli.port_toml_text import quoted
from port.core.errors import PortError
from port.core.read import Snapshot
from port.evidence.acceptance.model import CONTRACT_FORMAT
from port.workspace.files import Files
from port.workspace.names import BUILDS, new_id, spell_fighter
from port.workspace.port_toml import Workspace

_LANES = {
    "boot": "The set boots from clean NVRAM and reaches the attract loop.",
    "select": "Either player can pick the fighter, and its name and portrait are right.",
    "movement": "It stands, walks, jumps and crouches with the donor's animation, on both sides.",
    "attacks": "Each of its attacks comes out, hits and can be blocked.",
    "projectiles": "Its projectiles are drawn whole, travel, hit and disappear.",
    "throws": "It throws an opponent, and both are drawn in the right place throughout.",
    "damage": "It is hit, thrown and knocked out with the right frames.",
    "colours": "It has the donor's colours, and no other sprite or layer changes colour.",
    "mirror": "Two of it fight each other without glitches.",
    "sound": "Its voice and effects are right, and the music goes on.",
    "full-match": "A whole match ends, and the game goes on to the next.",
    "cast": "The host's own fighters look and play as before.",
}
_HEAD = """\
# What must be seen working in MAME before {port} is done. Edit it before the first evidence run:
# a change to anything but comments and spacing reopens every lane.
format = {format}
mission = {mission}
constraints = []
{candidate}
"""
_NO_CANDIDATE = """\
# By default, the set that the build {port} wrote. Or a set's id, a build's id or a path:
# candidate = "out/mvsc.zip"\
"""


def draft_contract(workspace: Workspace, port: str, candidate: str | None) -> str:
    entry = workspace.ports.get(port)
    mission = f"The build {port} plays as intended."
    if entry:
        mission = (
            f"The fighter {spell_fighter(entry.fighter)} of {entry.donor} plays in {entry.host}."
        )
    lanes = dict(_LANES)
    # A throw reads the victim's rows, so it can work on one opponent and crash on the next.
    for name in dict.fromkeys(_cast(workspace, port).values()):
        lanes[new_id(f"versus-{name}", lanes)] = f"It hits and throws {name}, who does the same."
    named = f"candidate = {quoted(candidate)}" if candidate else _NO_CANDIDATE.format(port=port)
    text = _HEAD.format(port=port, format=CONTRACT_FORMAT, mission=quoted(mission), candidate=named)
    tables = (f"\n[[lanes]]\nid = {quoted(n)}\nexpect = {quoted(e)}\n" for n, e in lanes.items())
    return text + "".join(tables)


def _cast(workspace: Workspace, port: str) -> Mapping[int, str]:
    """The host's fighters, if its set is here and someone has declared them."""
    try:
        if port in workspace.ports:
            host = workspace.ports[port].host
        else:
            config = Files(workspace.root).parsed(f"{BUILDS}/{port}.toml", Snapshot.toml)
            host = config.get("host", "")
        game = workspace.rom(str(host)).game
    except PortError:
        return {}
    return game.fighters if game else {}
