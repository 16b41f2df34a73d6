"""The retail controls' own controls, on a stand-in. They say nothing about any retail game."""

import functools
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

from port.analysis.rom import Rom
from port.boards.cps2.key import encode_key
from port.build.sets import write_folder
from port.core.errors import RomError
from port.dump_checks.model import DumpReport
from port.games.records import PublishedTable
from port.server.rom_cache import RomCache
from port_controls import samples, standin
from port_controls.control import Figure, Trial, control, holds, share
from port_controls.dumps import run_dumps

HOST = samples.HOST
_genuine = functools.cache(standin.files)


@attrs.frozen
class _Checked:
    report: DumpReport
    receipt: str
    served: Rom | None  # None if the server refuses it


@functools.cache
def _tables() -> tuple[PublishedTable, ...]:
    return tuple(
        PublishedTable(
            t.name, standin.NAME, t.address, ("linker",), t.stride, t.kind, t.view, reader=t.reader
        )
        for t in samples.truth(HOST).id_tables.values()
    )


def _check(changed: Mapping[str, bytes], tables: tuple[PublishedTable, ...]) -> _Checked:
    with tempfile.TemporaryDirectory() as scratch, standin.catalogued(standin.NAME, _genuine()):
        root, plugins = Path(scratch), standin.plugins(tables)
        write_folder(root / "roms" / standin.NAME, {**_genuine(), **changed})
        (run,) = run_dumps([root / "roms"], root, plugins=plugins).result.dumps
        try:
            served = RomCache(root, [], plugins).rom(standin.NAME)
        except RomError as error:
            if "is refused" not in error.cause:
                raise
            served = None
        receipt = (root / (run.receipt or "")).read_text(encoding="utf-8")
        return _Checked(run.report, receipt, served)


@functools.cache
def _sound() -> _Checked:
    return _check({}, _tables())


def _passed(checked: _Checked, *names: str) -> bool:
    verdicts: dict[str, str] = {check.name: check.verdict for check in checked.report.checks}
    return all(verdicts.get(name) == "pass" for name in names)


def _uses(trial: Trial) -> None:
    trial.uses_bytes("the sample host", samples.program(HOST))


@control(
    tier="sample",
    truth="a stand-in catalogue entry, made from the sample host's own files",
    twin="one bit of the last program file is flipped",
)
def checksums(trial: Trial) -> Iterator[Figure]:
    _uses(trial)
    last = _genuine()[name := f"{standin.NAME}.10"]
    flipped = {name: bytes([last[0] ^ 1]) + last[1:]}
    checked = _check(flipped, _tables()) if trial.damaged else _sound()
    yield holds("the server accepts the set", checked.served)
    yield holds("the files match", _passed(checked, "checksums"))
    key = _genuine()[standin.KEY].hex()
    secrets = (key, f"{HOST.key.master:016x}", str(HOST.key.master))
    yield holds("the receipt lacks the key", not any(s in checked.receipt for s in secrets))


@control(
    tier="sample",
    truth="the key that the sample host was encrypted with, under which MAME runs it",
    twin="the sample donor's key takes its place",
)
def key(trial: Trial) -> Iterator[Figure]:
    _uses(trial)
    wrong = {standin.KEY: encode_key(samples.DONOR.key)}
    checked = _check(wrong, _tables()) if trial.damaged else _sound()
    yield holds("reset vector and code are sane", _passed(checked, "reset_vector", "code"))
    yield holds("the survey has the published readers", _passed(checked, "readers"))


@control(
    tier="sample",
    truth="the id tables and their readers in the sample host's linker map",
    twin="one table is published 0x100 bytes from where it is",
)
def published_tables(trial: Trial) -> Iterator[Figure]:
    _uses(trial)
    first, *rest = tables = _tables()
    moved = (attrs.evolve(first, address=first.address + 0x100), *rest)
    checked = _check({}, moved) if trial.damaged else _sound()
    verdicts = [table.verdict for table in checked.report.tables]
    yield share(
        "tables not contradicted", len(tables) - verdicts.count("contradicted"), len(tables)
    )
    yield share("tables rediscovered at their readers", verdicts.count("confirmed"), len(tables))
    published = checked.served and checked.served.game and checked.served.game.published
    states = [table.state for table in published.own_tables] if published else []
    yield share("tables verified at the next load", states.count("verified"), len(tables))


CONTROLS = [checksums, key, published_tables]
