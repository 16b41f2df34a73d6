"""The RAM that a game touches in MAME, once it has booted."""

from collections.abc import Sequence

from port.core.masks import Ints
from port.core.ranges import Range
from port.rig.probes import Probe, tapped

BOOT_FRAMES = 20


def touched(written: Range, read: Sequence[Range]) -> Probe[Ints]:
    """The sorted address of each byte. Reads are slow to tap, so they have their own ranges."""
    taps = [("write", written), *(("read", span) for span in read)]
    rows = ",".join(f'{{"{kind}",{r.start & ~1},{(r.end - 1) | 1}}}' for kind, r in taps)
    lua = f"""
        local bus = space("program")
        local function note(address, _, mask) lanes[address] = (lanes[address] or 0) | mask end
        at({BOOT_FRAMES}, function()
          for number, tap in ipairs({{{rows}}}) do
            local name = output .. number
            taps[name] = bus["install_" .. tap[1] .. "_tap"](bus, tap[2], tap[3], name, note)
          end
        end)"""
    return tapped(lua, last_frame=BOOT_FRAMES)
