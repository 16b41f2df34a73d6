"""Write a composed set, and verify it. It knows nothing of configs or ledgers."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import attrs

from port.build.built_set import Made
from port.build.packing import repacked, zip_pieces
from port.build.sets import check_names
from port.build.targets import fbneo, mame, mister
from port.build.targets.common import Described, Names, Unsupported
from port.build.verify import verify
from port.core.errors import ArgumentError, FileError, RomError
from port.core.progress import stage
from port.core.result import Finding, Gap
from port.core.threads import in_threads
from port.rom.image import Image
from port.store.outputs import check_output, is_ours
from port.store.transaction import Staging
from port.workspace.build_receipts import BuiltFile, Companion, CompanionKind
from port.workspace.source_index import digest


@attrs.frozen
class _Target:
    kind: CompanionKind
    ending: str
    what: str
    emulator: str
    describe: Callable[[Made, Names], Described]


_DRIVER = _Target("driver", ".inc", "ROM definition", "a fork of MAME", mame.rom_definition)
_TARGETS = (
    _Target("romdata", ".dat", "RomData file", "FBNeo", fbneo.romdata),
    _Target("mra", ".mra", "MRA", "MiSTer", mister.mra),
    _DRIVER,
)


@attrs.frozen
class Delivery:
    set: str | None  # its name in MAME
    candidate_sha256: str
    program_sha256: str
    files: tuple[BuiltFile, ...]
    companions: tuple[Companion, ...]
    launch: str | None  # a command, if a stock emulator can run it
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]


def stage_set(
    staging: Staging, root: Path, out: Path, host: Image, made: Made, name: str, title: str | None
) -> Delivery:
    """Stage the set and the files for other emulators, which look for a zip with `name` in it.

    `out` is from `root`, and so is each path in the answer.
    """
    path = root / out
    _check_ending(out, made)
    check_names(path, made.files)
    mame.refuse_rivals(path, made)
    image = _verified(staging, path, host, made)
    staging.vet(path, shareable=False)
    listed = tuple(in_threads(lambda file: _listed(made, file), sorted(made.files)))

    stem = made.known.name if made.known else out.stem
    names = Names(title or f"{stem} ({name})", f"{stem}_{name}")
    extras = list(_companions(staging, root, out, made, names)) if made.layout else []
    played = Gap("the game in play", "the set was read back, and no emulator ran it", needed=False)
    return Delivery(
        set=made.known.name if made.known else None,
        candidate_sha256=digest({file.name.lower(): file.sha256 for file in listed}),
        program_sha256=image.sha256,
        files=listed,
        companions=tuple(one for one in extras if isinstance(one, Companion)),
        launch=mame.launch(out, made),
        findings=(
            *made.findings,
            *mame.advice(out, made),
            *(one for one in extras if isinstance(one, Finding)),
        ),
        gaps=(
            *mame.unconverted(host.board, made),
            played,
            *(one for one in extras if isinstance(one, Gap)),
        ),
    )


def _verified(staging: Staging, path: Path, host: Image, made: Made) -> Image:
    def written(*pieces: bytes) -> Image:
        staged = staging.write(path, *pieces)
        stage("verifying the set")
        return verify(staged, host, made)

    stage("writing the set")
    if made.layout is None:
        return written(made.files[path.name])
    if path.exists():
        with contextlib.suppress(RomError):  # a member that was copied may be damaged or forged
            return written(*zip_pieces(repacked(made.files, host.files, path)))
    return written(*zip_pieces(repacked(made.files, host.files)))


def _check_ending(out: Path, made: Made) -> None:
    if made.layout and out.suffix != ".zip":
        raise ArgumentError(f"{out} is to be a zip", "End its name in .zip.")
    if not made.layout and out.suffix.lower() in (".zip", ".7z", ".smd"):
        raise ArgumentError(f"{out} is to be a plain image", "End its name in .bin or .md.")


def _listed(made: Made, name: str) -> BuiltFile:
    data, before = made.files[name], made.before
    return BuiltFile(
        name,
        len(data),
        made.crc32[name],
        hashlib.sha1(data).hexdigest(),
        hashlib.sha256(data).hexdigest(),
        "new" if name not in before else "unchanged" if before[name] == data else "changed",
    )


def _companions(
    staging: Staging, root: Path, out: Path, made: Made, names: Names
) -> Iterator[Companion | Finding | Gap]:
    for target in _TARGETS:
        path, described = out.with_suffix(target.ending), None
        try:
            if target is not _DRIVER or not mame.takes(made):
                described = target.describe(made, names)
        except Unsupported as reason:
            yield Gap(target.emulator, f"no {target.what} is written: {reason}", needed=False)
        if described is None:
            if is_ours(root / path):  # it describes an earlier set
                staging.remove(root / path)
            continue
        data = described.text.encode()
        if not staging.force and _holds_work(root / path, data):
            message = f"It is not as portkernel wrote it, so it is kept, and is no {target.what} "
            message += "of this set."
            remedy = "Move it away, or replace it with --force."
            yield Finding("companion_kept", "warning", path.name, message, remedy)
            continue
        staging.write(root / path, data)
        staging.vet(root / path, shareable=target.kind != "mra")
        sha256 = hashlib.sha256(data).hexdigest()
        use = f"{target.emulator}: {described.use}"
        yield Companion(target.kind, path.as_posix(), len(data), sha256, use)
        why = f"the {target.what} follows its source, and was not run"
        yield Gap(target.emulator, why, needed=False)


def _holds_work(path: Path, new: bytes) -> bool:
    try:
        check_output(path, hashlib.sha256(new).hexdigest(), shareable=True)
    except FileError:
        return True
    return False
