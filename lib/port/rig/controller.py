"""Make a MAME controller file with the player's keys, and none that could tamper with a run."""

import re
from pathlib import Path
from xml.etree import ElementTree

from port.core.errors import FormatError
from port.core.read import TEXT_LIMIT, read_given

# Esc and the snapshot key stay. A MAME ignores the names that it does not have.
LOCKED = (
    *("UI_CONFIGURE", "UI_MENU", "UI_ON_SCREEN_DISPLAY", "UI_DEBUG_BREAK", "UI_SHOW_GFX"),
    *("UI_THROTTLE", "UI_FAST_FORWARD", "UI_FRAMESKIP_DEC", "UI_FRAMESKIP_INC"),
    *("UI_PAUSE", "UI_PAUSE_SINGLE", "UI_REWIND_SINGLE", "UI_RESET_MACHINE", "UI_SOFT_RESET"),
    *("UI_SAVE_STATE", "UI_LOAD_STATE", "UI_SAVE_STATE_QUICK", "UI_LOAD_STATE_QUICK"),
    *("UI_TOGGLE_CHEAT", "UI_PASTE", "UI_RECORD_AVI", "UI_RECORD_MNG", "TOGGLE_FULLSCREEN"),
)
_PLAYERS = re.compile(r"P\d+_\w+|(START|COIN|SERVICE)\d+")


def controller_file(own: Path | None = None) -> bytes:
    """`own` is a default.cfg or a controller file, of which only the players' keys are taken."""
    config = ElementTree.Element("mameconfig", version="10")
    inputs = ElementTree.SubElement(
        ElementTree.SubElement(config, "system", name="default"), "input"
    )
    for name, keys in {**(_bindings(own) if own else {}), **dict.fromkeys(LOCKED, "NONE")}.items():
        port = ElementTree.SubElement(inputs, "port", type=name)
        ElementTree.SubElement(port, "newseq", type="standard").text = keys
    ElementTree.indent(config)
    return bytes(ElementTree.tostring(config, "utf-8", xml_declaration=True))


def _bindings(path: Path) -> dict[str, str]:
    remedy = "Give the default.cfg in which your own MAME keeps its general inputs."
    try:
        config = ElementTree.fromstring(read_given(path, TEXT_LIMIT).data)
    except ElementTree.ParseError as error:
        raise FormatError(f"{path} is not XML: {error}", remedy) from None
    except (LookupError, ValueError):  # expat reads few of the encodings that XML may declare
        raise FormatError(f"{path} declares an encoding that is not read", "Use UTF-8.") from None
    found = {
        port.attrib["type"]: keys.strip()
        for port in config.iterfind("system/input/port[@type]")
        if _PLAYERS.fullmatch(port.attrib["type"])
        and (keys := port.findtext("newseq[@type='standard']"))
    }
    if not found:
        raise FormatError(f"{path} sets no key of any player", remedy)
    return found
