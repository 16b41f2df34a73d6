"""Hash the inputs of a fact's measurement other than the program: hints, files, other sets."""

import re

from port.analysis.rom import Rom
from port.evidence.facts.model import FactProbe
from port.evidence.facts.read import BYTES
from port.workspace.build_receipts import entry_sha256, file_crcs
from port.workspace.port_toml import Workspace
from port.workspace.sealed import seal_of


def terms_sha256(workspace: Workspace, name: str, rom: Rom, probe: FactProbe | None) -> str | None:
    """The set's entry, hint files and other files, and the entries of the sets that it names.

    Only the files for a fact that has no probe, and None if its probe runs at every reading.
    """
    if probe is None:
        return seal_of({"files": sorted(file_crcs(rom).values())})
    if probe.command == BYTES:
        return None
    words = {word.lower() for given in probe.arguments for word in re.split("[=,]", given)}
    others = {
        other: [entry.sha256, entry_sha256(workspace, other)]
        for other, entry in workspace.sets.items()
        if other.lower() in words
    }
    files = sorted(file_crcs(rom).values()), sorted(rom.hint_files.values())
    return seal_of({"entry": entry_sha256(workspace, name), "files": files, "others": others})
