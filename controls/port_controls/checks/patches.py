"""Our patches work in other people's patchers, and theirs in ours."""

import functools
import random
from collections.abc import Iterator

from port.build.patching import apply_patch, create_patch
from port_controls.control import Figure, Trial, control, holds, share
from port_controls.inputs import airstriker, patchers

_EOF = 0x454F46


def _hacks(rom: bytes) -> list[tuple[bytes, bytes]]:
    """Seeded edits of the kinds that hackers make: changes, moves, fills, growth and cuts."""
    chance, pairs = random.Random(68000), []
    for size in (len(rom), len(rom) + 5000, len(rom) - 3001):
        new = bytearray(rom.ljust(size, b"\0")[:size])
        for _ in range(30):
            length = chance.choice((1, 2, 7, 40, 900))
            at, other = (chance.randrange(min(size, len(rom)) - length) for _ in range(2))
            kinds = chance.randbytes(length), rom[other : other + length], b"\xff" * length
            new[at : at + length] = chance.choice(kinds)
        pairs.append((rom, bytes(new)))
    return pairs


def _round_the_terminator() -> list[tuple[bytes, bytes]]:
    old, chance = bytes(_EOF + 0x100), random.Random(1)
    noise = bytes(chance.randrange(1, 256) for _ in range(0x10001))
    edits = (
        (_EOF, b"\1"),
        (_EOF, b"\7" * 64),
        (_EOF - 0xFFFF, noise),
        (_EOF - 0xFFFF, b"\7" * 0x10020),
    )
    return [(old, old[:at] + data + old[at + len(data) :]) for at, data in edits]


@functools.cache
def _rom() -> bytes:
    return airstriker.rom().data[:0x8000]


def _spoiled(patch: bytes, trial: Trial) -> bytes:
    return patch[:12] + bytes([patch[12] ^ 1]) + patch[13:] if trial.damaged else patch


@control(
    tier="third_party",
    truth="ips-util, applying our patches to Airstriker and making its own",
    twin="the old file has its bytes inverted",
)
def ips(trial: Trial) -> Iterator[Figure]:
    trial.uses(airstriker.rom())
    trial.inputs[patchers.IPS.name] = patchers.IPS

    def given(old: bytes) -> bytes:
        return bytes(255 - byte for byte in old) if trial.damaged else old

    hacks = _hacks(_rom())
    for name, pairs in (
        ("hacks", hacks),
        ("edits at the offset that spells EOF", _round_the_terminator()),
    ):
        right = sum(patchers.apply_ips(given(a), create_patch(a, b, "ips")) == b for a, b in pairs)
        yield share(f"{name} that it rebuilds from our patch", right, len(pairs))
    right = sum(apply_patch(old, patchers.make_ips(old, new)) == new for old, new in hacks)
    yield share("hacks that we rebuild from its patch", right, len(hacks))


@control(
    tier="third_party",
    truth="python-bps, applying our patches to Airstriker and making its own",
    twin="one bit of each patch is flipped",
)
def bps(trial: Trial) -> Iterator[Figure]:
    trial.uses(airstriker.rom())
    trial.inputs[patchers.BPS.name] = patchers.BPS
    hacks = _hacks(_rom())
    ours = [create_patch(old, new) for old, new in hacks]
    right = sum(
        patchers.apply_bps(old, _spoiled(patch, trial)) == new
        for (old, new), patch in zip(hacks, ours, strict=True)
    )
    yield share("hacks that it rebuilds from our patch", right, len(hacks))
    theirs = [patchers.make_bps(old, new) for old, new in hacks]
    right = sum(
        apply_patch(old, patch) == new for (old, new), patch in zip(hacks, theirs, strict=True)
    )
    yield share("hacks that we rebuild from its patch", right, len(hacks))
    yield holds("our patches are no larger", sum(map(len, ours)) <= sum(map(len, theirs)))


CONTROLS = [ips, bps]
