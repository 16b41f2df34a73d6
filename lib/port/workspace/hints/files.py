"""Check a user's hints, and add the symbols and traces from their files."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from port.core.address import hex_address
from port.core.errors import ArgumentError
from port.core.read import open_given, read_given, stream_sha256
from port.core.result import Finding
from port.games.formats import borrowed_names
from port.games.hints import Hints
from port.games.records import Game
from port.rom.image import Program
from port.workspace.hints.numbers import is_marked, on_bus
from port.workspace.hints.symbols import FileSymbol, parse_symbols

SYMBOLS_LIMIT = 128 << 20
_SMALL = 0x100  # a constant this near to zero is an offset or a count


@attrs.frozen
class Gathered:
    hints: Hints
    hashes: Mapping[str, str]
    findings: tuple[Finding, ...]


def gather(
    hints: Hints, symbols: Sequence[Path], traces: Sequence[Path], program: Program
) -> Gathered:
    """A label in `hints` wins over a file's symbol of that name."""
    check_hints(hints, program)
    hashes: dict[str, str] = {}
    findings: list[Finding] = []
    kept: list[FileSymbol] = []
    executed = set(hints.executed)

    def record(path: Path, sha256: str, took: str, skipped: Mapping[str, int]) -> None:
        name = str(path) if path.name in hashes else path.name
        hashes[name] = sha256
        if left := ", ".join(f"{what} ({n:,})" for what, n in skipped.items() if n):
            message = f"{took}; skipped: {left}"
            findings.append(Finding("hints_skipped", "note", name, message, ""))

    for path in dict.fromkeys(symbols):
        file = read_given(path, SYMBOLS_LIMIT)
        judged = [(s, _why_not(s, program)) for s in dict.fromkeys(parse_symbols(file))]
        usable = [symbol for symbol, why in judged if why is None]
        kept += usable
        skipped = Counter(why for _, why in judged if why)
        record(path, file.sha256, f"symbols taken: {len(usable):,}", skipped)
    for path in dict.fromkeys(traces):
        from port.workspace.hints.traces import parse_trace  # and with it numpy

        with open_given(path) as stream:
            trace = parse_trace(str(path), stream, program)
            sha256 = stream_sha256(stream)
        executed |= trace.executed
        record(path, sha256, f"instructions taken: {len(trace.executed):,}", trace.skipped)

    starts = {on_bus(symbol.value) for symbol in kept if symbol.kind == "function"}
    entries = sorted(at for at in starts if at is not None and not at & 1 and program.holds(at, 2))
    named = {name: at for name, at in _labels(kept) if name not in hints.labels}
    hints = attrs.evolve(
        hints,
        entries=(*hints.entries, *entries),
        executed=tuple(sorted(executed)),
        labels={**hints.labels, **named},
    )
    return Gathered(hints, hashes, tuple(findings))


def _why_not(symbol: FileSymbol, program: Program) -> str | None:
    if symbol.kind == "expression":
        return "expressions"
    if is_marked(symbol.name) or symbol.name.isdecimal():
        return "names that read as numbers"
    if (address := on_bus(symbol.value)) is None:
        return "values beyond 24 bits"
    small = symbol.value < _SMALL or -symbol.value & 0xFFFFFFFF < _SMALL
    if symbol.kind == "local_constant" and program.holds(address):
        return "constants"
    return "constants" if small and symbol.kind in ("constant", "local_constant") else None


def _labels(symbols: Sequence[FileSymbol]) -> Iterator[tuple[str, int]]:
    """The best name for a place comes first. A name with several places gets each one's address."""
    places: dict[str, set[int]] = defaultdict(set)
    order = ("function", "place", "constant", "local_constant")
    for symbol in sorted(symbols, key=lambda s: (order.index(s.kind), s.name)):
        places[symbol.name].add(on_bus(symbol.value) or 0)
    for name, addresses in places.items():
        for address in sorted(addresses):
            yield (name if len(addresses) == 1 else f"{name}_{address:06x}"), address


_SHOWN = 5


def check_hints(hints: Hints, program: Program) -> None:
    """Refuse hints that cannot be true, which would otherwise be silently ignored."""
    if faults := list(_faults(hints, program)):
        more = f"; and {len(faults) - _SHOWN} more" if faults[_SHOWN:] else ""
        raise ArgumentError(
            f"hints: {'; '.join(faults[:_SHOWN])}{more}",
            f"Mend or remove them. The program spans {program.range}.",
        )


def check_formats(hints: Hints, game: Game | None) -> None:
    """A hinted format must be declared, and need no field of another record."""
    needs = borrowed_names(game.records) if game and hints.formats else {}
    for address, name in ((hex_address(hint.address), hint.format) for hint in hints.formats):
        if name not in needs:
            known = ", ".join(needs) or "none"
            cause = f"hints: the data at {address} has the format {name!r}, which is not declared"
            raise ArgumentError(cause, f"Declare it under game.records. Declared: {known}.")
        if needs[name]:
            cause = f"hints: the format {name!r} at {address} uses {needs[name][0]!r} unread"
            raise ArgumentError(cause, "Give the format of the record that holds that field.")


def _faults(hints: Hints, program: Program) -> Iterator[str]:
    for key, spans in (("code", hints.code), ("data", hints.data)):
        yield from (
            f"{key} {r} is not in the program" for r in spans if r.start not in program.range
        )
    for key, places in (("pointers", hints.pointers), ("not_pointers", hints.not_pointers)):
        outside = (at for at in places if not program.holds(at, 2))
        yield from (f"{key} {hex_address(at)} is not in the program" for at in outside)
    for at in (hint.address for hint in hints.formats if not program.holds(hint.address)):
        yield f"formats {hex_address(at)} is not in the program"
    for at in sorted({*hints.pointers} & {*hints.not_pointers}):
        yield f"{hex_address(at)} is in both pointers and not_pointers"
    for data in hints.data:
        yield from (f"code {r} overlaps data {data}" for r in hints.code if r.overlaps(data))
    for table in hints.tables:
        if table.count < 1:
            yield f"the table at {hex_address(table.address)} has a count of {table.count}"
        if table.site is not None and table.format is None:
            yield f"the table at {hex_address(table.address)} has a site but no format"
