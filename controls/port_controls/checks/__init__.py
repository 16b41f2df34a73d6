"""The modules that have controls.

Each has a file here whose `CONTROLS` lists them, and names the kernel code that they vouch for.
A module's receipt lapses when that code, or anything it imports, changes.
What these files draw on is in `support`.
"""

_LOADER = "port.records.load"  # operations are handed a ROM, so they never import what loads it

MODULES: dict[str, tuple[str, ...]] = {
    "games": ("port.ops.games", _LOADER),
    "decoder": ("port.m68k",),
    "survey": ("port.ops.survey", _LOADER),
    "read": ("port.ops.read", "port.measure.read", _LOADER),
    "capacity": ("port.ops.capacity", _LOADER),
    "rebase": ("port.ops.rebase", _LOADER),
    "directory": ("port.ops.directory", _LOADER),
    "idtables": ("port.ops.idtables", _LOADER),
    "discovery": ("port.ops.discovery", _LOADER),
    "idsafety": ("port.ops.idsafety", _LOADER),
    "footprint": ("port.ops.footprint", "port.ops.fit", _LOADER),
    "tiles": ("port.ops.tiles", _LOADER),
    "match": ("port.ops.match", _LOADER),
    "merge": ("port.ops.merge", _LOADER),
    "facts": ("port.ops.facts", "port.store.facts", "port.store.rechecks", _LOADER),
    "acceptance": ("port.ops.acceptance", "port.store.reviews", "port.store.runs"),
    "context": ("port.ops.context", _LOADER),
    "ledger": ("port.ops.ledger", "port.build.claims", _LOADER),
    "build": ("port.ops.check", "port.build.package.create", "port.build.package.rebuild", _LOADER),
    "patches": ("port.build.patching",),
    "material": ("port.plan.material", "port.build.assemble", _LOADER),
    "samples": ("port.boards.cps2",),
    "retail": ("port.measure.retail", "port.records.retail", _LOADER),
    "gate": ("port.records.gate", "port.records.sources", "port.server.gate"),
}
