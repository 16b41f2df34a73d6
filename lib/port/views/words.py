"""Format values as safe terminal text. It imports no rich, so errors print quickly."""

import re
from typing import Any

# A message may also open with the name of a file, table or label, whose case must stay.
_OPENERS = re.compile(
    r"(the|an?|its?|this|these|no|only|most|both|each|field|pointers|code|has|indexes) "
)


def printable(text: str) -> str:
    """Text from ROMs, files and plugins must not move the cursor or recolour the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def printable_config(text: str) -> str:
    """The same for JSON or TOML, in whose strings an escape leaves the value as it was."""

    def escape(c: str) -> str:
        return f"\\u{ord(c):04x}" if ord(c) <= 0xFFFF else f"\\U{ord(c):08x}"

    return "".join(c if c.isprintable() or c == "\n" else escape(c) for c in text)


def spell(value: Any) -> str:
    """Plain data on one line."""
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, dict) and value:
        given = ((key, item) for key, item in value.items() if item not in (None, "", []))
        return ", ".join(f"{label(key)} {spell(item)}" for key, item in given)
    if isinstance(value, list) and value:
        return ("; " if isinstance(value[0], dict) else ", ").join(map(spell, value))
    return "-"


def label(key: str) -> str:
    return printable(key.replace("_", " "))


def sentence(message: str) -> str:
    """A finding's message with a capital and a full stop."""
    if _OPENERS.match(message):
        message = message[0].upper() + message[1:]
    return message if not message or message.endswith((".", "?")) else f"{message}."
