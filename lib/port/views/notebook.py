"""Display a result, listing, ROM or workspace in a notebook. See core/display.py."""

from collections.abc import Sequence
from typing import Any

from port.analysis.listing.model import ReadReport
from port.analysis.rom import Rom
from port.core.codec import plain
from port.core.ranges import Range
from port.core.result import Finding, Gap, Listing, Result
from port.core.words import counted
from port.fighters.layouts.model import GameLayouts
from port.ops.support.paging import PageRequest, item_types, items_of, to_json
from port.study.fit import PortFit
from port.views.illustrations import illustrate
from port.views.layouts import show_layouts
from port.views.notebook_screens import HtmlPage, TextPage
from port.views.port import show_port
from port.views.read import show_reading
from port.views.result import say_verdict, show_findings, show_record
from port.views.rows import to_rows
from port.workspace.names import spell_fighter
from port.workspace.port_toml import Workspace

__all__ = ["bundle", "to_rows"]

_ROWS = 10  # of a list; tables of a result's own record get twice as many
_LINES = 60  # of a disassembly
_KINDS = 4  # of finding, before the rest are folded away. A blocker never is.


def bundle(value: object) -> dict[str, str]:
    pages = {"text/plain": TextPage(), "text/html": HtmlPage()}
    picture = illustrate(value) if isinstance(value, Result) else None
    for page in pages.values():
        match value:
            case Result():
                _show_result(page, value, picture)
            case Listing():
                _show_listing(page, value)
            case Rom():
                _show_rom(page, value)
            case Workspace():
                _show_workspace(page, value)
    return {kind: page.content() for kind, page in pages.items()}


def _show_result(page: TextPage, result: Result[Any], picture: tuple[bytes, str] | None) -> None:
    say_verdict(page, result)
    _show_findings(page, result.findings)
    gaps = result.coverage.not_examined
    if needed := [gap for gap in gaps if gap.needed]:  # they are why it is not a pass
        page.heading("Needed, and not examined")
        _show_gaps(page, needed)
    if picture:
        page.picture(*picture)
    shown = _show_summary(page, result)
    for name in item_types(type(result.result)):
        if name not in shown and (total := len(items_of(result, name))):
            with page.folded(f"{name} ({total:,})"):
                _show_items(page, _first(result, name, _ROWS))
                _say_rest(page, total, _ROWS, page.how_to_list.format(name))
    if others := [gap for gap in gaps if not gap.needed]:
        with page.folded(f"Not examined ({len(others):,})"):
            _show_gaps(page, others)


def _show_gaps(page: TextPage, gaps: Sequence[Gap]) -> None:
    for gap in gaps[:_ROWS]:
        page.say(f"{gap.what}: {gap.why}", indent=2)
    _say_rest(page, len(gaps), _ROWS, "coverage.not_examined")


def _show_findings(page: TextPage, findings: Sequence[Finding]) -> None:
    every = dict.fromkeys((f.severity, f.code) for f in findings)
    kinds = [kind for n, kind in enumerate(every) if n < _KINDS or kind[0] == "blocker"]
    show_findings(page, [f for f in findings if (f.severity, f.code) in kinds], each=2)
    if rest := [f for f in findings if (f.severity, f.code) not in kinds]:
        with page.folded(counted(len(rest), "more finding")):
            show_findings(page, rest, each=2, title="")


def _show_summary(page: TextPage, result: Result[Any]) -> set[str]:
    """Gives the names of the lists that need no more showing."""
    record = result.result
    if isinstance(record, PortFit):
        show_port(page, "", record)
        return {"findings", "tables_lacking"}
    if isinstance(record, GameLayouts):
        show_layouts(page, record)
        return {"findings", "formats", "fields", "records"}
    if isinstance(record, ReadReport) and record.type and (record.lines or record.values):
        name = "lines" if record.lines else "values"
        page.heading(f"Reading {record.range}")
        show_reading(page, _first(result, name, _LINES), record.type)
        _say_rest(page, len(items_of(result, name)), _LINES, page.how_to_list.format(name))
        return {"findings", name}
    body = to_json(result)["result"]
    long = body.pop("lists")
    body.pop("png", None)
    if any(not isinstance(value, dict | list | None) for value in body.values()):
        page.heading("Summary")
    show_record(page, body, most=2 * _ROWS)
    return {name for name in item_types(type(record)) if name not in long}


def _first(result: Result[Any], name: str, count: int) -> list[Any]:
    items: list[Any] = to_json(result, PageRequest(name, count))["result"]["items"]
    return items


def _show_items(page: TextPage, items: Sequence[Any]) -> None:
    page.table([item if isinstance(item, dict) else {"value": item} for item in items])


def _say_rest(page: TextPage, total: int, shown: int, where: str) -> None:
    if total > shown:
        page.say((f"... {total:,} in all: {where}", "dim"), indent=2)


def _show_listing(page: TextPage, listing: Listing[Any]) -> None:
    page.say((counted(len(listing), "item"), "bold"))
    if listing:
        _show_items(page, plain(listing[: 2 * _ROWS]))
        _say_rest(page, len(listing), 2 * _ROWS, "to_rows()")


def _show_rom(page: TextPage, rom: Rom) -> None:
    """Only what loading found: showing a ROM must not survey it or read its graphics."""
    image, program, game = rom.image, rom.program, rom.game
    page.say((image.name, "bold"), f": {game.title}" if game else ": no plugin knows this game")
    fighters = sorted(game.fighters.items()) if game else ()
    facts = {
        "board": image.board,
        "program": f"{program.range}, {counted(len(program.data), 'byte')}",
        "encrypted": program.limit and str(Range(program.base, program.limit)),
        "sha256": image.sha256,
        "plugin": game and game.name,
        "fighters": [f"{id:#04x} {name}" for id, name in fighters],
        "declared tables": game and [table.name for table in game.tables],
        "labels": len(rom.labels),
    }
    page.pairs((name, value) for name, value in facts.items() if value)
    _show_findings(page, rom.findings)


def _show_workspace(page: TextPage, workspace: Workspace) -> None:
    page.say(("Workspace", "bold"), f" in {workspace.root}")
    sets = [
        {"id": id, "path": s.path, "board": s.board, "base": s.base, "pinned": bool(s.sha256)}
        for id, s in workspace.sets.items()
    ]
    ports = [
        {"id": id, "donor": p.donor, "fighter": spell_fighter(p.fighter), "host": p.host}
        | {"host_id": spell_fighter(p.host_id), "board": p.board}
        for id, p in workspace.ports.items()
    ]
    for name, rows in (("sets", sets), ("ports", ports)):
        page.heading(f"{name.capitalize()} ({len(rows):,})")
        if rows:
            page.table(rows[: 2 * _ROWS])
            _say_rest(page, len(rows), 2 * _ROWS, name)
