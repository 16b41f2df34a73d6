"""Does a module's receipt pass, and is it about the source that is installed?

Every answer carries this, so it only hashes the files that the receipt lists. No import can be
added without changing one of them.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from port.core.codec import check_format
from port.core.errors import FormatError, PortError
from port.core.read import TEXT_LIMIT, read_given
from port.core.result import Validation

RECEIPT_FORMAT = 1
RETAIL = "retail:"  # before a set's name, where `meta.controls` names a dump and not a module
PACKAGE = Path(__file__).parent.parent


def receipt_path(module: str, package: Path = PACKAGE) -> Path:
    """A wheel ships its receipts beside the package; a checkout reads its own."""
    shipped = package.parent / "port_receipts"
    return (shipped if shipped.is_dir() else package.parents[1] / "receipts") / f"{module}.json"


def hash_source(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def digest(sources: Mapping[str, str]) -> str:
    """One hash for a set of files, given each one's hash by path."""
    listing = "".join(f"{sources[name]}  {name}\n" for name in sorted(sources))
    return hashlib.sha256(listing.encode()).hexdigest()


def standing(module: str, package: Path = PACKAGE) -> Validation:
    """Whether `module` is validated and at which tier, or why not. Never raises."""

    def refuse(why: str) -> Validation:
        remedy = f"`portkernel controls {module} --update` reruns its controls"
        return Validation(module, False, why_not=f"{why}; {remedy}")

    path = receipt_path(module, package)
    if not path.exists():
        return refuse("it has no receipt")
    try:
        verdict, tier, sources = _read_claim(path, module)
    except PortError as error:
        return refuse(f"its receipt is unreadable ({error.cause})")
    if verdict != "pass":
        return refuse("its controls failed")
    if changed := [name for name in sources if not _matches(package / name, sources[name])]:
        more = f" and {len(changed) - 1} more" if changed[1:] else ""
        return refuse(f"port/{changed[0]}{more} changed after its controls ran")
    return Validation(module, True, tier, digest(sources))


def _read_claim(path: Path, module: str) -> tuple[str, str, Mapping[str, str]]:
    # Not receipts.parse_receipt: importing its validator would add 0.1 s to every command.
    data = read_given(path, TEXT_LIMIT).json()
    check_format(data, RECEIPT_FORMAT, path.name)
    match data:
        case {"verdict": str(verdict), "tier": str() | None as tier, "sources": dict(sources)} if (
            sources and data.get("module") == module and data.get("digest") == digest(sources)
        ):
            return verdict, str(tier), sources
    raise FormatError(f"{path.name} is incomplete or was edited")


def _matches(path: Path, expected: str) -> bool:
    try:
        return hash_source(path) == expected
    except (OSError, ValueError):
        return False
