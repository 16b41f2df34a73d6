"""A hack that is given as patches: the clean base with them applied, in memory."""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path

import attrs
import numpy as np

from port.core import masks
from port.core.address import BUS_MASK
from port.core.errors import PatchError
from port.core.ranges import Range
from port.core.words import some
from port.rom.containers import Container
from port.rom.image import Image
from port.rom.patches.files import Patch, file_for, holds_patches, patches_in
from port.rom.patches.ips import Ips


def load_patched(path: Path, base: Image | None) -> Image | None:
    """None if there are no patches at `path`. Each patch applies to the base, not to another."""
    if base is None and path.suffix.lower() not in (".ips", ".bps"):
        return None
    if not holds_patches(container := Container(path)):
        return None
    if base is None:
        raise PatchError(
            f"{path} is a patch, and nothing says what it applies to",
            "Name the clean set with --hack-of, or as its base in the workspace.",
        )
    if base.identity and base.files:
        image = _patched_set(base, patches_in(container, base.identity().files))
    elif base.identity or base.layout or base.program.opcodes != base.program.data:
        raise PatchError(
            f"{path} is a patch, and patches are not applied to a {base.board} set",
            "Apply it to its file, and give the patched set.",
        )
    else:
        image = _patched_file(base, patches_in(container))
    digest = hashlib.sha256(image.program.data).hexdigest()
    return attrs.evolve(image, name=container.name, sha256=digest, sources=(container.path,))


def _stacked(patches: Sequence[Patch], file: str) -> PatchError:
    return PatchError(
        f"{some([patch.name for patch in patches])} each change {file}",
        "Patches are never stacked: give each as a hack of its own.",
    )


def _patched_file(base: Image, patches: Sequence[Patch]) -> Image:
    if len(patches) > 1:
        raise _stacked(patches, base.name)
    if base.rearranged and isinstance(patches[0], Ips):
        # Such patches are made for the files as dumped, and IPS has no checksum to tell.
        raise PatchError(
            f"{patches[0].name} is an IPS patch, and {base.name} is stored word-swapped or in "
            "parts, so nothing shows which bytes its offsets mean",
            "Apply it to its file with `portkernel patch apply`, and give the patched set.",
        )
    data = patches[0].apply(base.program.data)
    if not data or base.program.base + len(data) > BUS_MASK + 1:
        raise PatchError(
            f"{patches[0].name} makes {base.name} {len(data):,} bytes long, which cannot load",
            "Check that the patch is for this image.",
        )
    program = attrs.evolve(base.program, data=data, opcodes=data)
    written = _marked(_marks(patches[0], len(data)), program.base)
    return attrs.evolve(base, program=program, written=written)


def _marks(patch: Patch | None, size: int) -> bytes:
    """1 for each byte that a record writes. A BPS patch's actions say nothing of what was meant."""
    marks = np.zeros(size, np.uint8)
    for offset, data, repeats in patch.records if isinstance(patch, Ips) else ():
        marks[offset : offset + len(data) * repeats] = 1
    return marks.tobytes()


def _marked(marks: bytes, base: int) -> tuple[Range, ...]:
    return masks.to_ranges(np.frombuffer(marks, np.uint8) == 1, base)


def _patched_set(base: Image, patches: Sequence[Patch]) -> Image:
    from port.boards.cps2.regions import SetGraphics, join_region
    from port.boards.cps2.sets import program_of

    assert base.identity and base.files
    layout, identity = base.files.layout, base.identity()
    chosen: dict[str, Patch] = {}
    for patch in patches:
        name = file_for(patch, identity.files, base.name).name
        if chosen.setdefault(name, patch) is not patch:
            raise _stacked([chosen[name], patch], name)
    sources = base.files.read(list(chosen))
    made = {name: _same_size(patch, name, sources[name]) for name, patch in chosen.items()}
    files = attrs.evolve(base.files, patched={**base.files.patched, **made})
    states = tuple(
        attrs.evolve(file, state="modified", crc32=zlib.crc32(made[file.name]), hashed="computed")
        if file.name in made and made[file.name] != sources[file.name]
        else file
        for file in identity.files
    )
    if states != identity.files and identity.match in ("exact", "incomplete"):
        identity = attrs.evolve(identity, match="modified")
    identity = attrs.evolve(identity, files=states)
    program, key = program_of(files)
    marks = {
        part.name: _marks(chosen.get(part.name), part.size) for part in layout.parts("program")
    }
    return attrs.evolve(
        base,
        program=program,
        key=key,
        graphics=SetGraphics(files) if made.keys() & layout.names("graphics") else base.graphics,
        identity=lambda: identity,
        files=files,
        written=_marked(join_region(layout, "program", marks), base.program.base),
    )


def _same_size(patch: Patch, name: str, source: bytes) -> bytes:
    if len(target := patch.apply(source)) != len(source):
        raise PatchError(
            f"{patch.name} changes the size of {name} from {len(source):,} to {len(target):,} "
            "bytes, which the set's layout has no place for",
            "If it is for this file, apply it and load the set with its enlarged board or layout.",
        )
    return target
