"""Whose bytes a patch would hold."""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray

from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.regions import join_region
from port.boards.load import load_image
from port.build.leak_search import (
    RUN,
    Haystack,
    Sample,
    Search,
    files_of,
    workspace_games,
)
from port.core.errors import PatchError, PortError
from port.core.paths import real_path
from port.core.result import Finding
from port.rom.containers import Container
from port.rom.image import Image
from port.rom.patches.matches import changed_runs
from port.store.ignore import workspace_around
from port.workspace.build_receipts import readable_receipts
from port.workspace.names import WORKSPACE_FILE
from port.workspace.port_toml import Workspace, open_workspace

PACKAGE = "Share a port package: `portkernel package create`."
_MANY = 256  # bytes. A hook or a longer table repeats fewer of the patched game's own.
_Marks = NDArray[np.bool_]


@attrs.frozen
class Change:
    name: str
    old: bytes
    new: bytes
    spelled: _Marks  # the bytes of `new` that the patch holds


@attrs.frozen
class _Span:
    sample: Sample
    spelled: _Marks
    form: str  # the same bytes are searched as files, and in each view


def audit(
    old: Path,
    new: Path,
    images: tuple[Image | None, Image | None],
    changes: Sequence[Change],
    donors: Sequence[Path],
    places: Iterable[Path],
    *,
    own_work: bool,
) -> Iterator[Finding]:
    """Blockers for a game's bytes. `places` are paths whose workspaces' sets are searched too.

    `images` are `old` and `new`, where they are loaded already.
    """
    before, after = images[0] or _loaded(old), images[1] or _loaded(new)
    decoded = list(_decoded(before, after, changes))
    # A graphics file interleaves distant tiles, so its runs match by chance. Search the tiles.
    parts = after.layout.parts("graphics") if before and after and after.layout else ()
    spans = [
        span
        for c in changes
        if c.name not in {part.name for part in parts}
        for span in _spans("files", c.old, c.new, c.spelled, any_order=not decoded)
    ]
    if not (before and after):  # the files may be dumps of graphics
        spans += (span for c in changes for span in _tile_spans("tiles", c.old, c.new, c.spelled))
    if not (spans := spans + decoded):
        return
    search, place = Search([span.sample for span in spans]), new.name
    moved = search.marks(Haystack.of(old.name, before, [change.old for change in changes]))
    is_game = bool(before and before.identity)
    searched = bool(donors)
    if after and after.identity and after.identity().match == "exact":
        yield _foreign(place, f"The patch holds what makes {new.name}, a released game.")

    def judged(game: Haystack) -> Iterator[Finding]:
        marks = [found & ~ours for found, ours in zip(search.marks(game), moved, strict=True)]
        if (size := _count(spans, marks)) >= RUN:
            yield _foreign(place, f"The patch holds at least {size:,} bytes of {game.name}.")

    for donor in donors:
        name, container = "the donor" + f" {donor.name}" * (len(donors) > 1), Container(donor)
        yield from judged(Haystack.of(name, _loaded(donor), [*container.read(container.members)]))
    for workspace in _workspaces(places):
        yield from _unsearchable(workspace, changes, decoded=bool(decoded))
        try:
            for name, image in workspace_games(workspace):
                path = real_path(workspace.recipe(name).path)
                if path == real_path(old):
                    is_game = True
                    continue
                is_hack, files = bool(workspace.sets[name].base), files_of(image)
                game = Haystack.of(f"the set {name}", image, files, named=False, is_hack=is_hack)
                if all(c.old in game.regions for c in changes):
                    is_game = True
                elif path != real_path(new) and not all(c.new in game.regions for c in changes):
                    searched = True
                    yield from judged(game)
        except PatchError as error:
            remedy = error.remedy.removeprefix("Nothing was written. ")
            yield Finding("set_not_searched", "blocker", place, f"{error.cause}.", remedy)
    yield from _own_bytes(old, _count(spans, moved), is_game=is_game)
    fresh = _count(spans, [~marks for marks in moved])
    if fresh >= _MANY and not searched and not own_work:
        yield Finding(
            "patch_may_hold_donor_bytes",
            "blocker" if is_game else "warning",
            place,
            f"The patch holds {fresh:,} new bytes, and no other game is known to search for them.",
            f"If any came from one, name it with --donor. If none did, add --own-work. {PACKAGE}",
        )


def _foreign(place: str, message: str) -> Finding:
    return Finding("patch_holds_donor_bytes", "blocker", place, message, PACKAGE)


def _own_bytes(old: Path, size: int, *, is_game: bool) -> Iterator[Finding]:
    """Whoever can apply the patch has these already, so only many of a known game's block it."""
    if size:
        yield Finding(
            "patch_holds_game_bytes",
            "blocker" if is_game and size >= _MANY else "warning",
            old.name,
            f"The patch holds {size:,} bytes that moved or were redrawn within {old.name}. IPS "
            "cannot copy, and BPS copies only what is stored unchanged in the same file.",
            f"Make a BPS patch if this was IPS. {PACKAGE}",
        )


def _count(spans: Sequence[_Span], marks: Sequence[_Marks]) -> int:
    sizes = dict.fromkeys(("files", "tiles", "data", "opcode", "gfx"), 0)
    for span, marked in zip(spans, marks, strict=True):
        sizes[span.form] += int((marked & span.spelled).sum())
    return max(sizes["files"], sizes["tiles"], max(sizes["data"], sizes["opcode"]) + sizes["gfx"])


def _spans(
    form: str, old: bytes, new: bytes, spelled: _Marks, *, any_order: bool = True
) -> Iterator[_Span]:
    for start, end in changed_runs(old, new, gap=4 * RUN):
        if end - start >= RUN and spelled[start:end].any():
            sample = Sample(new[start:end], start, any_order=any_order)
            yield _Span(sample, spelled[start:end], form)


def _tile_spans(form: str, old: bytes, new: bytes, spelled: _Marks) -> Iterator[_Span]:
    for first, last in changed_runs(old, new, gap=2 * TILE_SIZE):
        start = first - first % TILE_SIZE
        end = min(last + -last % TILE_SIZE, len(new) - len(new) % TILE_SIZE)
        if (held := spelled[start:end].copy()).any():
            yield _Span(Sample(new[start:end], start, held), held, form)


def _decoded(old: Image | None, new: Image | None, changes: Sequence[Change]) -> Iterator[_Span]:
    """Moved code is encrypted anew and moved tiles are interleaved anew, so files show neither."""
    if not (old and new and (layout := new.layout)):
        return
    held = {change.name: change.spelled.tobytes() for change in changes}
    marks = {part.name: held.get(part.name) or bytes(part.size) for part in layout.files}
    if held.keys() & layout.names("program"):
        spelled = np.frombuffer(join_region(layout, "program", marks), np.uint8) == 1
        yield from _spans("data", old.program.data, new.program.data, spelled)
        yield from _spans("opcode", old.program.opcodes, new.program.opcodes, spelled)
    if held.keys() & layout.names("graphics"):
        spelled = np.frombuffer(join_region(layout, "graphics", marks), np.bool_)
        yield from _tile_spans("gfx", old.dump("gfx"), new.dump("gfx"), spelled)


def _unsearchable(
    workspace: Workspace, changes: Sequence[Change], *, decoded: bool
) -> Iterator[Finding]:
    """A build's receipt names its donors, even where a search cannot find their bytes."""
    hashes = {hashlib.sha256(c.new).hexdigest() for c in changes if c.spelled.sum() >= RUN}
    for build, receipt in readable_receipts(workspace.files()).items():
        if not any(file.state != "unchanged" and file.sha256 in hashes for file in receipt.files):
            continue
        for name in sorted(receipt.sets.keys() - {receipt.host}):
            entry = workspace.sets.get(name)
            if entry is None or not (decoded or entry.base):
                yield _foreign(build, f"The build {build} made this with bytes of the set {name}.")


def _loaded(path: Path) -> Image | None:
    with contextlib.suppress(PortError):
        return load_image(path)
    return None


def _workspaces(places: Iterable[Path]) -> Iterator[Workspace]:
    roots = (workspace_around(real_path(place) / WORKSPACE_FILE) for place in places)
    return (open_workspace(root) for root in dict.fromkeys(roots) if root)
