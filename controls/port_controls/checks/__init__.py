"""The modules that have controls.

Each has a file here whose `CONTROLS` lists them, and names the kernel code that they vouch for.
A module's receipt lapses when that code, or anything it imports, changes.
"""

MODULES: dict[str, tuple[str, ...]] = {
    "games": ("port.ops.games",),
    "decoder": ("port.m68k",),
    "survey": ("port.ops.survey",),
    "capacity": ("port.ops.capacity",),
    "rebase": ("port.ops.rebase",),
    "directory": ("port.ops.directory",),
    "idtables": ("port.ops.idtables",),
    "tiles": ("port.ops.tiles",),
    "samples": ("port.boards.cps2",),
    "gate": ("port.records.gate",),
}
