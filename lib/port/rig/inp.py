"""Parse MAME's input recordings, which `-record` writes and `-playback` reads."""

import struct
import zlib
from itertools import pairwise

import attrs

from port.core.errors import FormatError
from port.core.read import Snapshot

INP_LIMIT = 64 << 20
RECORDED, PLAYED = "input.inp", "played.inp"  # their names in a run
_HEADER = struct.Struct("<8s8xB3x12s32s")  # signature, major version, system, MAME's version
_FRAME = struct.Struct("<iq4x")  # seconds, attoseconds, MAME's own idea of its speed; then ports
_SECOND = 10**18
_PERIODS = range(_SECOND // 75, _SECOND // 45)
_LONGEST_FRAME = 1024
_AGAIN = "Record it with `portkernel rig play`, and leave MAME with Esc."


@attrs.frozen
class InputRecording:
    system: str
    recorder: str  # as "MAME 0.251 (unknown)"
    period: float  # seconds from one frame to the next
    # The state of every port: before the first instruction, then at the end of each frame.
    ports: tuple[bytes, ...] = attrs.field(repr=False)

    @property
    def frames(self) -> int:
        return len(self.ports) - 1

    @property
    def seconds(self) -> float:
        return self.frames * self.period

    @property
    def changes(self) -> int:
        """At how many frames something was pressed or let go."""
        return sum(before != after for before, after in pairwise(self.ports))


def parse_input(file: Snapshot, system: str) -> InputRecording:
    """Refuses a recording of another system, and one whose time jumps, as after loading a state."""
    if len(file.data) < _HEADER.size or not file.data.startswith(b"MAMEINP\0"):
        raise FormatError(f"{file.name} is not a MAME input recording", _AGAIN)
    _, version, *texts = _HEADER.unpack_from(file.data)
    recorded, recorder = (text.partition(b"\0")[0].decode(errors="replace") for text in texts)
    if version != 3:
        raise FormatError(f"{file.name} is a recording of version {version}, not 3", _AGAIN)
    if recorded != system[:11]:  # the header has room for no more
        raise FormatError(f"{file.name} was recorded on {recorded}, not on {system}", _AGAIN)
    body = _unpacked(file)
    for size in range(_FRAME.size, min(_LONGEST_FRAME, len(body) // 3) + 1):
        if period := _even_period(body, size):
            ports = (body[at + _FRAME.size : at + size] for at in range(0, len(body), size))
            return InputRecording(system, recorder, period / _SECOND, tuple(ports))
    raise FormatError(f"{file.name} is not an unbroken run of frames from power-on", _AGAIN)


def _unpacked(file: Snapshot) -> bytes:
    stream = zlib.decompressobj()
    try:
        body = stream.decompress(file.data[_HEADER.size :], INP_LIMIT)
    except zlib.error:
        raise FormatError(f"{file.name} is damaged", _AGAIN) from None
    if not stream.eof:
        raise FormatError(f"{file.name} is cut short, or too long", _AGAIN)
    return body


def _even_period(body: bytes, size: int) -> int | None:
    """Find the size of a frame's record: the only one at which the times rise evenly."""

    def time(number: int) -> int:
        seconds, attoseconds = _FRAME.unpack_from(body, number * size)
        return int(seconds * _SECOND + attoseconds)

    if len(body) % size or time(0) or (period := time(2) - time(1)) not in _PERIODS:
        return None
    steps = (time(n + 1) - time(n) for n in range(1, len(body) // size - 1))
    even = 0 < time(1) < 2 * period and all(abs(step - period) < period // 100 for step in steps)
    return period if even else None
