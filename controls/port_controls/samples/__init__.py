"""Two small sibling CPS-2 games that stand in for retail ones. See docs/sample-games.md.

    files(DONOR)                 # every file of the set, by name; needs no toolchain
    truth(HOST).id_tables        # what the linker knows; needs binutils, and is for controls only
    joystick(HOST).probes()      # inputs for port.rig.mame.run that put each fighter to work

Each name is imported on first use.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from port_controls.samples.cast import DONOR, HOST, REVISED_ROWS, SAMPLES, Sample
    from port_controls.samples.link import assemble
    from port_controls.samples.linker_truth import truth
    from port_controls.samples.play import attract, joystick
    from port_controls.samples.sets import files, files_with, graphics, program

__all__ = [
    "DONOR",
    "HOST",
    "REVISED_ROWS",
    "SAMPLES",
    "Sample",
    "assemble",
    "attract",
    "files",
    "files_with",
    "graphics",
    "joystick",
    "program",
    "truth",
]

_HOMES = {
    "cast": ("DONOR", "HOST", "REVISED_ROWS", "SAMPLES", "Sample"),
    "link": ("assemble",),
    "linker_truth": ("truth",),
    "play": ("attract", "joystick"),
    "sets": ("files", "files_with", "graphics", "program"),
}

if not TYPE_CHECKING:  # a type checker would take this to mean that every name exists

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
