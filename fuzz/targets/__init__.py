"""Every target by name. Each is a function that makes it for a `World`."""

from collections.abc import Callable, Mapping

from fuzz.target import Target
from fuzz.targets import configs, ledgers, patches, server, sets
from fuzz.world import World

TARGETS: Mapping[str, Callable[[World], Target]] = {
    "zip": sets.zip_archive,
    "7z": sets.seven_zip,
    "members": sets.members,
    "file": sets.single_file,
    "key": sets.key,
    "ips": patches.ips,
    "bps": patches.bps,
    "package": patches.package,
    "workspace": configs.workspace,
    "hints": configs.hints,
    "build": configs.build,
    "symbols": configs.symbols,
    "trace": configs.trace,
    "object": configs.elf_object,
    "sheet": configs.sheet,
    "allocations": ledgers.allocations,
    "contract": ledgers.contract,
    "reviews": ledgers.reviews,
    "facts": ledgers.facts,
    "run_receipt": ledgers.run_receipt,
    "build_receipt": ledgers.build_receipt,
    "control_receipt": ledgers.control_receipt,
    "request": ledgers.request,
    "recording": ledgers.recording,
    "mcp": server.lines,
}
