"""Detect a crash or a freeze during a headless run. crashes.lua does the watching."""

from collections.abc import Mapping
from importlib import resources
from pathlib import Path

import attrs

from port.core.address import hex_address
from port.core.result import Finding
from port.rig.probes import Probe

PATIENCE = 1800  # frames after the run, for a game that stands still to show that it is alive
_NEAR = 0x200  # the furthest that an address is named after a label before it
_MOST_CALLERS = 4
_EXCEPTIONS = {
    2: "a bus error",
    3: "an address error",
    4: "an illegal instruction",
    5: "a division by zero",
    6: "a failed chk",
    7: "a trapv",
    8: "a privilege violation",
    9: "a trace exception",
    10: "an illegal instruction (line A)",
    11: "an illegal instruction (line F)",
}


@attrs.frozen
class Crash:
    kind: str  # exception, vectors, outside, reset or frozen
    vector: int  # of an exception
    frame: int
    pc: int
    accessed: int | None  # by a bus or address error
    callers: tuple[int, ...]  # longs on the stack that follow a call, innermost first


def crash_findings(crash: Crash | None, name: str, labels: Mapping[str, int]) -> list[Finding]:
    """The blocker for the set `name`, if it crashed."""
    if crash is None:
        return []
    message = f"{name} {_cause(crash, _named(crash.pc, labels))}."
    if callers := [_named(address, labels) for address in crash.callers[:_MOST_CALLERS]]:
        message += f" Return addresses on the stack: {', '.join(callers)}."
    code = "game_frozen" if crash.kind == "frozen" else "game_crashed"
    remedy = "Read the code at these addresses with `portkernel read`, fix it, and build again."
    return [Finding(code, "blocker", hex_address(crash.pc), message, remedy)]


def _cause(crash: Crash, place: str) -> str:
    if crash.kind == "frozen":
        return (
            f"froze by frame {crash.frame:,}, running at {place}: it stood still for "
            f"{PATIENCE:,} frames after the run, whatever was pressed"
        )
    if crash.kind == "exception":
        what = (
            _EXCEPTIONS.get(crash.vector, f"an unused trap #{crash.vector - 32}") + f" at {place}"
        )
        if crash.accessed is not None:
            what += f", accessing {hex_address(crash.accessed)}"
    else:
        what = {
            "vectors": f"it ran in the exception vectors, at {place}",
            "outside": f"it ran outside the program, at {place}",
            "reset": f"it reset, and started again at {place}",
        }[crash.kind]
    return f"crashed in frame {crash.frame:,}: {what}"


def _named(address: int, labels: Mapping[str, int]) -> str:
    near = [(address - at, name) for name, at in labels.items() if 0 <= address - at < _NEAR]
    if not near:
        return hex_address(address)
    offset, name = min(near)
    return f"{hex_address(address)} ({f'{offset:#x} past {name}' if offset else name})"


def _read(path: Path) -> Crash | None:
    if not (words := path.read_text(encoding="ascii").split()):
        return None
    vector, frame, pc, accessed, *callers = map(int, words[1:])
    return Crash(words[0], vector, frame, pc, None if accessed < 0 else accessed, tuple(callers))


_LUA = resources.files("port.rig").joinpath("crashes.lua").read_text(encoding="utf-8")
CRASH = Probe(f"local patience = {PATIENCE}\n{_LUA}", _read, overtime=PATIENCE)
