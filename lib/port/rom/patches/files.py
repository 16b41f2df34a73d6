"""Telling patches by their signatures, and finding the file of a set that each is for."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from port.core.errors import PatchError
from port.core.words import some
from port.rom.containers import SIZE_LIMIT as SET_LIMIT
from port.rom.containers import Container
from port.rom.identity import FileState
from port.rom.layout import file_stem
from port.rom.patches import bps, ips
from port.rom.patches.bps import Bps
from port.rom.patches.ips import Ips

Patch = Ips | Bps
SIZE_LIMIT = 64 << 20
BUNDLE_LIMIT = 256 << 20  # of all the patches in an archive or folder
_ENDINGS = (".ips", ".bps", ".ups", ".xdelta", ".vcdiff", ".ppf")


def _check_size(name: object, size: int, limit: int, what: str) -> None:
    if size > limit:
        raise PatchError(
            f"{name} has {size:,} bytes; the limit for {what} is {limit:,}",
            "Apply it with another patcher, and give the patched set.",
        )


def read_patch(data: bytes, name: str) -> Patch:
    _check_size(name, len(data), SIZE_LIMIT, "a patch")
    if data.startswith(ips.SIGNATURE):
        return ips.read_ips(data, name)
    if data.startswith(bps.SIGNATURE):
        return bps.read_bps(data, name)
    raise PatchError(
        f"{name} is neither an IPS nor a BPS patch",
        "Apply it with a patcher for its format, and give the patched set.",
    )


def holds_patches(container: Container) -> bool:
    """A lone file is told by its signature too; in a folder or archive, only endings count."""
    if any(member.name.endswith(_ENDINGS) for member in container.members):
        return True
    if not container.is_file or container.members[0].size > SIZE_LIMIT:
        return False
    return container.members[0].read().startswith((ips.SIGNATURE, bps.SIGNATURE))


def patches_in(container: Container, set_files: Sequence[FileState] = ()) -> list[Patch]:
    names = {file.name.lower() for file in set_files}
    members = [m for m in container.members if container.is_file or m.name.endswith(_ENDINGS)]
    if whole := [m.entry.path for m in container.members if m.name in names and m not in members]:
        raise PatchError(
            f"{container.given} holds both patches and ROM files: {some(whole)}",
            "Give a set without patches in it, or patches alone.",
        )
    for member in members:
        _check_size(member.label, member.size, SIZE_LIMIT, "a patch")
    _check_size(container.given, sum(m.size for m in members), BUNDLE_LIMIT, "a set of patches")
    found = zip(members, container.read(members), strict=True)
    patches = [read_patch(data, member.label) for member, data in found]
    made = sum(patch.reach if isinstance(patch, Ips) else patch.target[0] for patch in patches)
    if made > SET_LIMIT:
        raise PatchError(
            f"the patches in {container.given} make {made:,} bytes; the limit is {SET_LIMIT:,}",
            "Give the patches for one set.",
        )
    return patches


def file_for(patch: Patch, files: Sequence[FileState], set_name: str) -> FileState:
    """By a BPS patch's checksum; otherwise, and between equal files, by the patch's name."""
    present = [file for file in files if file.state != "missing"]
    fitting = present
    if isinstance(patch, Bps):
        fitting = [file for file in present if (file.size, file.crc32) == patch.source]
        if len(fitting) == 1:
            return fitting[0]
        if not fitting:
            made = [file.name for file in present if (file.size, file.crc32) == patch.target]
            why = f"; its {made[0]} is already patched" if made else ""
            raise PatchError(
                f"{patch.name} is for {bps.described(patch.source)}, and {set_name} has none{why}",
                "Use the clean revision that it was made for. If it was made for a whole archive "
                "or a joined program, apply it there and give the patched set.",
            )
    stem = PurePosixPath(patch.name.lower().replace("\\", "/")).stem
    if len(named := [file for file in fitting if _names(stem, file)]) == 1:
        return named[0]
    lacks = "an IPS patch has no checksum" if isinstance(patch, Ips) else "several fit its checksum"
    raise PatchError(
        f"nothing says which file of {set_name} {patch.name} is for: {lacks}, and its name is "
        f"not that of one of {some([file.name for file in fitting])}",
        f"Name it after its file, as in {fitting[0].name}{PurePosixPath(patch.name).suffix}.",
    )


def _names(stem: str, file: FileState) -> bool:
    """`mvc.05a`, `my-hack_mvc.05a` and the older `mvc.05` all name mvc.05a."""
    own = file.name.lower()
    names = (own, file_stem(own), PurePosixPath(file.found_as or own).name.lower())
    return any(re.search(rf"(?<![a-z0-9]){re.escape(name)}$", stem) for name in names)
