"""The workspaces that operations.py times: two engines, each small and at a retail game's size."""

import shutil
from typing import NamedTuple

from _games import write_workspace
from build import vesper

from port.cli.demo_files import write_demo
from port_controls.second_engine.generator.recipe import Recipe
from port_controls.second_engine.pair import pair_of
from port_controls.second_engine.porter.port_files import BUILD, PortFiles
from port_controls.second_engine.porter.run import port

NAMES = ("samples", "samples-full", "second", "second-full")
_VESPER = '[ports.vesper]\ndonor = "donor"\nhost = "host"\nfighter = "Vesper"\nhost_id = 0x08\n'
_MADE_BY_BUILDS = ("out", "ledgers", "receipts", ".portkernel")


class Games(NamedTuple):
    donor: str
    host: str
    port: str  # its build has the same id
    spare_id: int  # of the host, and not the port's


def games_of(name):
    if name.startswith("samples"):
        return Games("donor", "host", "vesper", 0x0A)
    return Games("vsav2", "vsavj", BUILD, 0x16)


def write(name, seed, root):
    """With a config that builds, and nothing built."""
    if name == "samples":
        write_demo(root)
    elif name == "samples-full":
        (root / "builds").mkdir(parents=True)
        write_workspace(root)
        (root / "builds/vesper.toml").write_text(vesper(), encoding="utf-8")
        with (root / "port.toml").open("a", encoding="utf-8") as file:
            file.write(_VESPER)
    else:
        pair = pair_of(Recipe(seed, full_size=name == "second-full"))
        # At full size, so many longs seem to point into the padding that the census offers none.
        padding = (item.range for item in pair.host.truth.items if item.kind == "padding")
        free = tuple(span for span in padding if span.size > 0x10000 and pair.recipe.full_size)
        ported = port(PortFiles(pair, root, free=free))
        if ported.out is None:
            raise SystemExit(f"the scripted porter cannot build seed {seed}: {ported.left_open}")
        for folder in _MADE_BY_BUILDS:
            shutil.rmtree(root / folder)
