"""Whether a set's key fits its program, judged from the reset vectors alone."""

from collections.abc import Iterator

from port.core.address import BUS_MASK
from port.core.result import Finding
from port.rom.image import Image, Program, View

WRONG_KEY = "wrong_key"
RESET_VECTOR = "0x000004"  # the place of that finding where the set has no name, as in a survey


def reset_findings(image: Image) -> Iterator[Finding]:
    """Under a wrong key the vectors decrypt to noise, which seldom looks like a start."""
    program = image.program
    if image.key is None or not program.holds(0, 8) or _starts(program, "opcode"):
        return
    if program.limit is None:
        key, remedy = "the dead key", "If the program is encrypted, it needs its own key."
    elif _starts(program, "data"):
        key, remedy = "this key", "This set is already decrypted, and needs the dead key."
    else:
        key, remedy = "this key", "Use the key of exactly this set and revision."
    yield Finding(
        WRONG_KEY,
        "blocker",
        image.name,
        f"With {key} the reset vector reads {program.number(4, 4, 'opcode'):#010x}, where no "
        "code can be, so nothing measured from the program can be trusted.",
        f"{remedy} If the key is right, check the first program file and its byte order.",
    )


def _starts(program: Program, view: View) -> bool:
    stack, start = program.number(0, 4, view), program.number(4, 4, view)
    if start % 2 or not program.holds(start & BUS_MASK, 2):
        return False
    # The bus ignores the top byte, but one noise in eight gets this far: ask for one more sign.
    return start <= BUS_MASK or (stack - 1) & BUS_MASK in program.ram
