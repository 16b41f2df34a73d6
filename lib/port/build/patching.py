"""Creating and applying IPS and BPS patches, for one file or for the members of a set."""

import functools
import os
import tempfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from port.boards.contents import set_contents
from port.boards.cps2.reset import reset_findings
from port.boards.load import SET_BOARDS, load_image
from port.build.patch_audit import PACKAGE, Change, audit
from port.build.sets import zipped
from port.core.errors import ArgumentError, PatchError, PortError
from port.core.paths import real_path
from port.core.read import read_given
from port.core.result import Coverage, Finding, Gap, Result, conclude
from port.core.words import counted, some
from port.rom.containers import Container
from port.rom.identity import FileState
from port.rom.image import Image
from port.rom.layout import REGION_LIMIT, Crc
from port.rom.patches import files as patch_files
from port.rom.patches.bps import Bps
from port.rom.patches.make import make_bps, make_ips
from port.rom.patches.matches import Piece, pieces
from port.store.outputs import write_output
from port.workspace.files import candidate_sha256

Format = Literal["ips", "bps"]
_ALLOW = "For a patch that you will not publish, add --allow-game-bytes."


@attrs.frozen
class PatchedFile:
    name: str
    old_size: int
    old_crc32: Crc
    new_size: int
    new_crc32: Crc


@attrs.frozen
class Patching:
    out: str
    files: tuple[PatchedFile, ...]
    written: bool


def create_patch(old: bytes, new: bytes, format: Format = "bps") -> bytes:
    """A patch that turns `old` into `new`."""
    if format not in ("ips", "bps"):
        raise ArgumentError(f"{format!r} is not a patch format", 'Use "ips" or "bps".')
    return make_ips(old, new) if format == "ips" else make_bps(old, new, pieces(old, new))


def apply_patch(old: bytes, patch: bytes) -> bytes:
    """What an IPS or BPS patch makes of `old`."""
    return patch_files.read_patch(patch, "the patch").apply(old)


def create(
    old: Path,
    new: Path,
    out: Path,
    member: str | None = None,
    donors: Sequence[Path] = (),
    *,
    own_work: bool = False,
    allow_game_bytes: bool = False,
    force: bool = False,
) -> Result[Patching]:
    """An `out` named like hack.bps.zip gets one patch for each changed member of a set."""
    format, bundle = _format_of(out)
    first = _set(Container(old))
    second = _set(Container(new), first.image)
    before, after = _comparable(first, second)
    member = first.meant(member)
    changed = _changed(
        before, after, member, loose=Container(old).is_file or Container(new).is_file
    )
    if len(changed) > 1 and not bundle:
        raise PatchError(
            f"{counted(len(changed), 'file')} differ, and a patch is for one: {some([*changed])}",
            f"Name the output {out.name}.zip to get a patch for each, or give --member.",
        )
    made, changes = {}, []
    for name, (source, target) in changed.items():
        parts = list(pieces(source, target))
        patch = make_ips(source, target) if format == "ips" else make_bps(source, target, parts)
        if apply_patch(source, patch) != target:
            raise PatchError(f"the patch for {name} does not rebuild it", "Report this fault.")
        made[f"{name}.{format}"] = patch
        changes.append(Change(name, source, target, _spelled(target, parts, format)))
    images, places = (first.image, second.image), (Path(), old, new, out)
    findings = list(audit(old, new, images, changes, donors, places, own_work=own_work))
    hashes = {"old": candidate_sha256(before), "new": candidate_sha256(after)}
    blockers = [finding for finding in findings if finding.severity == "blocker"]
    if blockers and not allow_game_bytes:
        coverage = Coverage(f"making {out.name}; nothing was written")
        refusals = [attrs.evolve(one, next=f"{one.next} {_ALLOW}") for one in blockers]
        return conclude(_record(out, changed, written=False), refusals, coverage, hashes)
    findings = [attrs.evolve(finding, severity="warning") for finding in findings]
    if format == "ips" and not bundle and not Container(old).is_file:
        message = f"It is for {name}, and IPS has no checksum to say so."
        remedy = f"Share it as {name}.ips."
        findings.append(Finding("ips_is_for_one_file", "note", out.name, message, remedy))
    inputs = (*first.sources, *second.sources, *donors)
    data = zipped(out, made) if bundle else patch
    write_output(out, data, inputs, force=force, shareable=not blockers)
    coverage = Coverage(f"writing {out.name}, which was applied again and gave {new.name}")
    return conclude(_record(out, changed), findings, coverage, hashes)


def apply(
    old: Path,
    patch: Path,
    out: Path,
    member: str | None = None,
    *,
    board: str | None = None,
    force: bool = False,
) -> Result[Patching]:
    """To a set, each patch applies to the member that it is for, and `out` is a zip."""
    target, patches = Container(old), patch_files.patches_in(Container(patch))
    if not patches:
        raise PatchError(f"{patch} holds no IPS or BPS patch", "Check the path.")
    if (target.is_file or member) and len(patches) > 1:
        raise PatchError(f"{patch} holds {len(patches)} patches", "Give one, or a whole set.")
    if target.is_file and member:
        raise ArgumentError(f"{old} is a single file", "Leave out --member.")
    if target.is_file or (not member and _is_for_archive(patches[0], target)):
        before = {old.name: read_given(old, REGION_LIMIT).data}
        changed = {old.name: (before[old.name], patches[0].apply(before[old.name]))}
        data, inputs = changed[old.name][1], [old, patch]
        clean = functools.partial(bytes, before[old.name])
    else:
        given = _set(target)
        before, changed, member = given.files, {}, given.meant(member)
        kept_as = {name: theirs for theirs, name in given.names.items()}
        states = [_state(name, kept_as.get(name, name), data) for name, data in before.items()]
        for one in patches:
            name = (
                _member(before, member)
                if member
                else patch_files.file_for(one, states, old.name).name
            )
            if name in changed:
                raise PatchError(f"two patches change {name}", "Apply them one at a time.")
            changed[name] = before[name], one.apply(before[name])
        if out.suffix.lower() != ".zip":
            raise ArgumentError(f"{old} is a set, so the result is a zip", "End --out in .zip.")
        patched = before | {name: new for name, (_, new) in changed.items()}
        data, inputs = zipped(out, patched, given.image), [*given.sources, patch]
        clean = functools.partial(zipped, out, before, given.image)
    checksummed = all(isinstance(one, Bps) for one in patches)
    _check_loads(old, clean, data, board, checksummed=checksummed)
    write_output(out, data, inputs, force=force)
    blind = Gap("that the IPS patch is for this file", "IPS has no checksum", needed=False)
    gaps = () if checksummed else (blind,)
    coverage = Coverage(f"applying {patch.name} to {old.name}", (), gaps)
    return conclude(_record(out, changed), (), coverage, {"old": candidate_sha256(before)})


def _format_of(out: Path) -> tuple[Format, bool]:
    for format in ("ips", "bps"):
        if out.name.lower().removesuffix(".zip").endswith(f".{format}"):
            return format, out.suffix.lower() == ".zip"
    raise ArgumentError(f"{out.name} does not say which format to write", "End it in .bps or .ips.")


@attrs.frozen
class _Set:
    files: dict[str, bytes]
    sources: tuple[Path, ...]
    own: frozenset[str] = frozenset()  # the files that the catalogue lists
    names: Mapping[str, str] = attrs.field(factory=dict)
    image: Image | None = None

    def meant(self, member: str | None) -> str | None:
        return member and self.names.get(PurePosixPath(member.lower()).name, member)


def _set(container: Container, like: Image | None = None) -> _Set:
    """A known set's files get MAME's names, so a patch fits however either side keeps it."""
    if (known := set_contents(container, like)) is None:
        return _Set(_files(container), (container.given,))
    others = dict(zip(known.others, container.read([*known.others.values()]), strict=True))
    files, image = {**known.files, **others}, known.image
    return _Set(files, image.sources, frozenset(known.files), known.names, image)


def _comparable(first: _Set, second: _Set) -> tuple[dict[str, bytes], dict[str, bytes]]:
    """Between two known sets, a stray file that only one has is no difference."""
    if not (first.own and second.own):
        return first.files, second.files
    kept = first.own | second.own | (first.files.keys() & second.files.keys())
    old, new = ({n: d for n, d in one.files.items() if n in kept} for one in (first, second))
    return old, new


def _files(container: Container) -> dict[str, bytes]:
    names = [member.name for member in container.members]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise PatchError(
            f"{container.given} holds more than one {some(twice)}", "Give one set, or the file."
        )
    return dict(zip(names, container.read(container.members), strict=True))


def _member(files: Mapping[str, bytes], given: str) -> str:
    if (name := PurePosixPath(given.lower()).name) not in files:
        raise ArgumentError(f"the set has no file {given!r}", f"It has {some([*files], 30)}.")
    return name


def _changed(
    old: Mapping[str, bytes], new: Mapping[str, bytes], member: str | None, *, loose: bool
) -> dict[str, tuple[bytes, bytes]]:
    """The old and new bytes of each file to patch."""
    if loose and len(old) == len(new) == 1:
        [(name, before)], [after] = old.items(), new.values()
        return {name: (before, after)}
    if member:
        return {_member(old, member): (old[_member(old, member)], new[_member(new, member)])}
    if odd := sorted(old.keys() ^ new.keys()):
        raise PatchError(
            f"only one of the two has {some(odd)}, and a patch cannot add or remove a file",
            f"Give --member. {PACKAGE}",
        )
    if not (changed := {n: (old[n], new[n]) for n in sorted(old) if old[n] != new[n]}):
        raise PatchError("the two sets have the same files", "Check the paths.")
    return changed


def _spelled(new: bytes, parts: Sequence[Piece], format: Format) -> NDArray[np.bool_]:
    """Which bytes of `new` the patch holds. IPS cannot copy."""
    marks = np.zeros(len(new), np.bool_)
    for kind, start, size, _ in parts:
        marks[start : start + size] = kind != "kept" if format == "ips" else kind == "literal"
    return marks


def _check_loads(
    old: Path, clean: Callable[[], bytes], patched: bytes, board: str | None, *, checksummed: bool
) -> None:
    """What loaded before the patch must load after it.

    A checksum shows that a patch is for these files, so then any enlarged board will do.
    """

    def load(data: bytes, on: str | None) -> Image | str:
        """The image, or what is wrong with it."""
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, real_path(old).name or "set")).write_bytes(data)
            try:
                image = load_image(path, board=on)
            except ArgumentError:
                raise
            except PortError as error:
                return error.cause.replace(f"{folder}{os.sep}", "")
            return next((fault.message.rstrip(".") for fault in reset_findings(image)), image)

    if isinstance(fault := load(patched, board), Image):
        return
    if not isinstance(was := load(clean(), None), Image):
        return
    boards = SET_BOARDS if checksummed and was.board in SET_BOARDS else (was.board,)
    if board or not any(isinstance(load(patched, other), Image) for other in boards):
        raise PatchError(
            f"with the patch, {old.name} would no longer load: {fault}",
            "Nothing was written. The patch may be for another revision, or for joined or "
            "decrypted files, as Darksoft's are. If it enlarges the set, name the board with "
            "--board.",
        )


def _is_for_archive(patch: patch_files.Patch, target: Container) -> bool:
    if not (isinstance(patch, Bps) and target.is_archive):
        return False
    if patch.source[0] != target.path.stat().st_size:
        return False
    return patch.source[1] == zlib.crc32(read_given(target.path, REGION_LIMIT).data)


def _state(name: str, kept_as: str, data: bytes) -> FileState:
    return FileState(
        name, "program", "unlisted", len(data), None, kept_as, len(data), zlib.crc32(data)
    )


def _record(
    out: Path, changed: Mapping[str, tuple[bytes, bytes]], *, written: bool = True
) -> Patching:
    files = (
        PatchedFile(name, len(old), zlib.crc32(old), len(new), zlib.crc32(new))
        for name, (old, new) in changed.items()
    )
    return Patching(str(out), tuple(files), written)
