"""Probes that watch or steer a MAME run. Pass them to `port.rig.mame.run`."""

import hashlib
import json
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Generic, Literal, TypeVar

import numpy as np
from attrs import frozen
from numpy.typing import NDArray

T_co = TypeVar("T_co", covariant=True)

# On CPS-2, `program` is the data view and `decrypted_opcodes` the opcode view.
# Machines without encryption have only `program`.
Space = Literal["program", "decrypted_opcodes"]
Picture = NDArray[np.uint8]
Addresses = NDArray[np.int64]


@frozen(eq=False)
class Probe(Generic[T_co]):
    """Lua that may use runtime.lua's helpers and write the file `output`, and its reader."""

    lua: str
    read: Callable[[Path], T_co]
    last_frame: int = 0
    debugger: bool = False
    overtime: int = 0  # the most frames that it needs after the run's last


def action(lua: str, *, last_frame: int = 0, debugger: bool = False) -> Probe[None]:
    """Lua that changes the run and reports nothing."""
    return Probe(lua, lambda _: None, last_frame, debugger)


def memory(
    cpu_address: int, size: int, *, frame: int = 0, space: Space = "program"
) -> Probe[bytes]:
    """ROM or RAM in 68000 byte order. ROM is ready at frame 0."""
    read = f'space("{space}"):read_range({cpu_address}, {cpu_address + size - 1}, 8)'
    return Probe(f"at({frame}, function() save(output, {read}) end)", Path.read_bytes, frame)


def opcode_view(size: int = 0x400000) -> Probe[bytes]:
    """A CPS-2 program as MAME decrypts it."""
    return memory(0, size, space="decrypted_opcodes")


def graphics() -> Probe[bytes]:
    """A CPS-2 graphics region after MAME's unshuffle."""
    lua = """
        local region, file = machine.memory.regions[":gfx"], assert(io.open(output, "wb"))
        for at = 0, region.size - 1, 32 do
          file:write(string.pack("<i8i8i8i8", region:read_i64(at), region:read_i64(at + 8),
            region:read_i64(at + 16), region:read_i64(at + 24)))
        end
        assert(file:close())"""
    return Probe(lua, Path.read_bytes)


def pictures(frames: Iterable[int]) -> Probe[dict[int, Picture]]:
    """The screen at each of these frames, as rows x columns x RGB."""
    return _screens(frames, lambda picture: picture.copy())


def picture_hashes(frames: Iterable[int]) -> Probe[dict[int, str]]:
    """The SHA-256 of the screen at each of these frames."""
    return _screens(frames, lambda picture: hashlib.sha256(picture.tobytes()).hexdigest())


def hold(button: str, frames: Iterable[int]) -> Probe[None]:
    """Hold an input at these frames and release it at all others. Use one probe per input.

    Names are MAME's: "P1 Left", "P1 Button 1", "1 Player Start", "Coin 1"; "P1 B" on a Mega Drive.
    """
    held = ",".join(f"[{frame}]=1" for frame in frames)
    return action(f"""
        local button, held = field({json.dumps(button)}), {{{held}}}
        each_frame(function(frame) button:set_value(held[frame] or 0) end)""")


def write(cpu_address: int, data: bytes, *, frame: int) -> Probe[None]:
    """Write through the CPU's bus, in whole words where aligned, as hardware registers need."""
    step, unpack = (1, "B") if (cpu_address | len(data)) & 1 else (2, ">I2")
    escaped = "".join(f"\\x{byte:02x}" for byte in data)
    lua = f"""
        at({frame}, function()
          local bus, data = space("program"), "{escaped}"
          for i = 1, #data, {step} do
            bus:write_u{8 * step}({cpu_address} + i - 1, (string.unpack("{unpack}", data, i)))
          end
        end)"""
    return action(lua, last_frame=frame)


def debugger(*commands: str) -> Probe[None]:
    """Give MAME's debugger these commands before the first instruction."""
    lines = [f"machine.debugger:command({json.dumps(command)})" for command in commands]
    return action("\n".join(lines), debugger=True)


def executed() -> Probe[Addresses]:
    """The sorted address of every instruction executed. Slow: it goes through a text trace."""
    lua = """
        machine.debugger:command("trace " .. output .. ",maincpu")
        finally(function() machine.debugger:command("trace off,maincpu") end)"""
    return Probe(lua, _read_trace, debugger=True)


def reads(
    start: int, end: int, *, space: Space = "program", fetches: bool = True
) -> Probe[Addresses]:
    """The sorted address of every byte of [start, end) that is read through `space`.

    Instruction fetches count, with the word that the 68000 prefetches past a jump, unless
    `fetches` is false; then a block read of code that has already run may be missed too.
    On CPS-2, fetches and pc-relative reads go through `decrypted_opcodes` and other reads through
    `program`, so watch both. The reads made by a `memory` probe and by the disassembler behind
    `executed` count too, so give those a run of their own.
    """
    # Asking MAME for the pc is slow, so it is asked once for each path of three reads.
    skip_fetches = """
            path = path << 24 | address
            if fetch[path] == nil then fetch[path] = address == pc.value end
            if fetch[path] then return end"""
    probe = tapped(f"""
        local fetch, path, pc = {{}}, 0, cpu.state["PC"]
        taps[output] = space("{space}"):install_read_tap({start & ~1}, {(end - 1) | 1}, output,
          function(address, _, mask) {"" if fetches else skip_fetches}
            lanes[address] = (lanes[address] or 0) | mask
          end)""")

    def read(path: Path) -> Addresses:
        found = probe.read(path)
        return found[(found >= start) & (found < end)]

    return Probe(probe.lua, read)


def tapped(install: str, *, last_frame: int = 0) -> Probe[Addresses]:
    """The sorted address of every byte that bus taps saw.

    `install` is Lua whose taps OR each access's mask into `lanes[address]`.
    """
    lua = f"""
        local lanes = {{}}
        {install}
        finally(function()
          local bytes = {{}}
          for address, mask in pairs(lanes) do
            if mask & 0xff00 ~= 0 then bytes[#bytes + 1] = string.pack("<I4", address) end
            if mask & 0x00ff ~= 0 then bytes[#bytes + 1] = string.pack("<I4", address + 1) end
          end
          save(output, table.concat(bytes))
        end)"""
    return Probe(lua, lambda path: np.sort(np.fromfile(path, "<u4")).astype(np.int64), last_frame)


def _screens(frames: Iterable[int], keep: Callable[[Picture], T_co]) -> Probe[dict[int, T_co]]:
    wanted = sorted(set(frames))
    lua = f"""
        local file = assert(io.open(output, "wb"))
        local function capture(frame)
          local pixels, width, height = screen():pixels()
          assert(file:write(string.pack("<I4I4I4", frame, width, height), pixels))
        end
        for _, frame in ipairs({{{",".join(map(str, wanted))}}}) do at(frame, capture) end
        finally(function() assert(file:close()) end)"""
    return Probe(
        lua,
        lambda path: {frame: keep(picture) for frame, picture in _iter_pictures(path)},
        max(wanted, default=0),
    )


def _iter_pictures(path: Path) -> Iterator[tuple[int, Picture]]:
    with path.open("rb") as file:
        while header := file.read(12):
            frame, width, height = struct.unpack("<III", header)
            bgra = np.frombuffer(file.read(width * height * 4), np.uint8)
            yield frame, bgra.reshape(height, width, 4)[:, :, 2::-1]


def _read_trace(path: Path) -> Addresses:
    with path.open("rb") as file:
        # Instruction lines read "00F990: move.w ..."; notes about loops are indented.
        starts = {line.partition(b": ")[0] for line in file if line[:1].isalnum()}
    return np.array(sorted(int(start, 16) for start in starts), np.int64)
