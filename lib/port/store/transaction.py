"""Replace several files together: write them all aside, then rename them all."""

import contextlib
import os
import secrets
import shutil
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path

import attrs

from port.core.errors import FileError
from port.core.read import file_sha256
from port.store.atomic import replace, spare_inputs, write_errors
from port.store.ignore import IGNORE
from port.store.outputs import check_output, claim_output

_ENDING = ".staged"


@attrs.frozen
class _Change:
    target: Path
    folder: Path  # beside the target, so that a rename never crosses file systems
    removes: bool

    @property
    def new(self) -> Path:
        """Under its final name, and with no neighbour that a loader could take for a parent."""
        return self.folder / "new" / self.target.name

    @property
    def old(self) -> Path:
        return self.folder / "old"


class Staging:
    """Whatever needs space happens in `write`, so a full disk changes nothing."""

    def __init__(self, inputs: Iterable[Path], *, force: bool) -> None:
        self.force = force  # an output may replace a file that portkernel did not write
        self._inputs = tuple(inputs)
        self._changes: list[_Change] = []
        self._outputs: list[tuple[Path, str, bool]] = []

    def write(self, path: Path, *pieces: bytes) -> Path:
        """Returns where it lies meanwhile. A second write of one path replaces the first."""
        with write_errors(path):
            earlier = next((change for change in self._changes if change.target == path), None)
            change = earlier or self._begin(path, removes=False)
            with change.new.open("wb") as file:
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
        return change.new

    def vet(self, path: Path, *, shareable: bool) -> None:
        """Hold what was written for `path` to the rules of `store.outputs`."""
        sha256 = file_sha256(next(one.new for one in self._changes if one.target == path))
        check_output(path, sha256, force=self.force, shareable=shareable)
        self._outputs.append((path, sha256, shareable))

    def remove(self, path: Path) -> None:
        with write_errors(path):
            self._begin(path, removes=True)

    def commit(self) -> None:
        """In the order of staging. If one rename fails, the earlier ones are undone."""
        for path, sha256, shareable in self._outputs:
            claim_output(path, sha256, shareable=shareable)
        done: list[_Change] = []
        with _signals_held():
            try:
                for change in self._changes:
                    with write_errors(change.target):
                        if change.removes:
                            change.target.unlink(missing_ok=True)
                        else:
                            replace(change.new, change.target)
                    done.append(change)
            except BaseException:
                for change in reversed(done):
                    _undo(change)
                raise

    def discard(self) -> None:
        for change in self._changes:
            shutil.rmtree(change.folder, ignore_errors=True)

    def _begin(self, path: Path, *, removes: bool) -> _Change:
        spare_inputs(path, self._inputs)
        change = _Change(path, path.parent / f".{secrets.token_hex(6)}{_ENDING}", removes)
        self._changes.append(change)
        change.new.parent.mkdir(parents=True)
        (change.folder / IGNORE).write_bytes(b"*\n")  # in case a kill leaves it behind
        if path.exists():
            try:
                os.link(path, change.old)
            except OSError:  # no hard links, as on FAT
                shutil.copyfile(path, change.old)
        return change


@contextlib.contextmanager
def together(inputs: Iterable[Path] = (), *, force: bool = False) -> Iterator[Staging]:
    """What the block stages is committed if it ends without an error. No input is replaced."""
    staging = Staging(inputs, force=force)
    try:
        yield staging
        staging.commit()
    finally:
        staging.discard()


def sweep(folder: Path) -> None:
    """Remove what a killed writer left. Only for one who holds the lock that its writers take."""
    for left in folder.glob(f".{'[0-9a-f]' * 12}{_ENDING}"):
        shutil.rmtree(left, ignore_errors=True)


def _undo(change: _Change) -> None:
    try:
        if change.old.exists():
            change.old.replace(change.target)
        else:
            change.target.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(
            f"a write failed, and {change.target} could not be put back: {error.strerror}",
            "Each file is whole, but they are from two builds. Build again.",
        ) from None


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Delay Ctrl-C and SIGTERM until the last rename."""
    polite = [one for one in signal.Signals if one.name in ("SIGINT", "SIGTERM", "SIGHUP")]
    caught: list[int] = []
    try:
        before = {one: signal.signal(one, lambda n, _: caught.append(n)) for one in polite}
    except ValueError:  # only the main thread may set them
        before = {}
    try:
        yield
    finally:
        for one, handler in before.items():
            signal.signal(one, signal.SIG_DFL if handler is None else handler)
        for number in caught:
            signal.raise_signal(number)
