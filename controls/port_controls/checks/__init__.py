"""The modules that have controls.

Each has a file here whose `CONTROLS` lists them, and names the kernel code that they vouch for,
with every command that cites their receipt.
A module's receipt lapses when that code, or anything it imports, changes.
What these files draw on is in `support`.
"""

# What every answer passes through, and no operation imports: loading, and the front ends.
_FRONT = (
    *("port.__init__", "port.workspace.load", "port.server"),
    *("port.cli.process", "port.cli.help_overview"),
    *("port.cli.main", "port.cli.operations", "port.cli.progress", "port.store.protected_paths"),
)

MODULES: dict[str, tuple[str, ...]] = {
    "games": ("port.ops.identify", "port.cli.dump", "port.cli.plugins", *_FRONT),
    "decoder": ("port.m68k",),
    "survey": ("port.ops.survey", *_FRONT),
    "read": ("port.ops.read", "port.analysis.listing", "port.cli.labels", *_FRONT),
    "capacity": ("port.ops.capacity", "port.views.pictures", *_FRONT),
    "rebase": ("port.ops.rebase", "port.cli.rebase", *_FRONT),
    "directory": ("port.ops.rows", *_FRONT),
    "idtables": ("port.ops.idtables", *_FRONT),
    "discovery": ("port.ops.discover", *_FRONT),
    "idsafety": ("port.ops.idsafety", *_FRONT),
    "footprint": ("port.ops.footprint", "port.ops.measure", "port.cli.measure", *_FRONT),
    "layouts": ("port.ops.layouts", "port.cli.layouts", *_FRONT),
    "tiles": ("port.ops.tiles", "port.cli.picture", *_FRONT),
    "match": ("port.ops.match", *_FRONT),
    "merge": ("port.ops.merge", *_FRONT),
    "facts": (
        "port.ops.facts",
        "port.store.facts",
        "port.cli.facts",
        *_FRONT,
    ),
    "acceptance": (
        "port.ops.context.acceptance",
        "port.store.reviews",
        "port.store.runs",
        "port.cli.acceptance",
        "port.cli.report",
        *_FRONT,
    ),
    "context": ("port.ops.context", "port.cli.status", *_FRONT),
    "ledger": ("port.ops.ledger", "port.build.claims", "port.cli.ledger", *_FRONT),
    "build": (
        "port.ops.check",
        "port.build.package.create",
        "port.build.package.rebuild",
        "port.cli.check",
        "port.cli.build",
        "port.cli.package",
        *_FRONT,
    ),
    "patches": ("port.build.patching", "port.cli.patch", *_FRONT),
    "material": ("port.plan.material", "port.build.assemble", *_FRONT),
    "samples": ("port.boards.cps2",),
    "retail": (
        "port.dump_checks",
        "port.workspace.retail_receipts",
        "port.cli.controls",
        *_FRONT,
    ),
    "gate": ("port.workspace.gate", "port.workspace.source_files", "port.server.gate"),
}
