"""`python -m port_controls.samples`: run it in a checkout after changing a source or the art.

It rewrites the shipped programs, and the hashes and addresses in the two plugins.
"""

import argparse
import hashlib
import lzma
from importlib import resources
from pathlib import Path
from typing import Any

import tomlkit

from port_controls.samples.cast import SAMPLES, Sample
from port_controls.samples.link import assemble
from port_controls.samples.linker_truth import truth
from port_controls.samples.sets import shipped_path


def plugin_path(sample: Sample) -> Path:
    return Path(str(resources.files("port_plugins"))) / sample.plugin / "game.toml"


def refreshed_plugin(sample: Sample) -> str:
    """The plugin's text with its facts brought up to date. It gains no new ones."""
    game: Any = tomlkit.parse(plugin_path(sample).read_text(encoding="utf-8"))
    known = truth(sample)
    game["revisions"]["sample"] = hashlib.sha256(assemble(sample).program).hexdigest()
    for table in game["tables"]:
        for key in table.keys() & {"address", "reader"}:
            table[key] = f"{getattr(known.id_tables[table['name']], key):#08x}"
    for label in game["labels"]:
        game["labels"][label] = f"{known.symbols[label]:#08x}"
    return tomlkit.dumps(game)


def main() -> None:
    argparse.ArgumentParser(
        prog="python -m port_controls.samples", description=__doc__
    ).parse_args()
    for sample in SAMPLES:
        shipped_path(sample).write_bytes(lzma.compress(assemble(sample).program))
        plugin_path(sample).write_text(refreshed_plugin(sample), encoding="utf-8")
        print(f"Wrote {shipped_path(sample)} and {plugin_path(sample)}")


if __name__ == "__main__":
    main()
