"""Print any result: its record, a page of a list, its findings and its verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from port.core.result import Finding, Result, Validation
from port.core.words import counted
from port.views.facts import show_facts
from port.views.read import show_reading
from port.views.screen import Screen, colour, verdict
from port.views.words import label, sentence
from port.workspace.receipts import Tier

_ROWS = 80
_LONG_VALUE = 12  # items of a list that is shown on one line
# Columns that a summary leaves to --list and --json, so that its tables fit a terminal.
_ONLY_IN_FULL = {
    "files": ("expected_size", "hashed", "shadowed_by"),
    "rows": ("target", "whose", "host"),
    "tables": ("room", "first_row", "declared", "readers", "evidence"),
}
# Fields whose bare name would read as a count of findings.
_CLEARER = {"blockers": "blocking_sites"}


def show_result(screen: Screen, result: Result[Any], body: Mapping[str, Any]) -> None:
    """`body` is `result.result` as JSON. With a page in it, that takes the summary's place."""
    if "page" in body:
        show_page(screen, body)
        if "view_from" in body or body["page"]["list"] == "facts":  # never shown without a page
            show_findings(screen, result.findings)
            show_gaps(screen, result)
        elif result.findings and body["page"]["list"] != "findings":
            counts = Counter(finding.severity for finding in result.findings)
            found = ", ".join(counted(number, severity) for severity, number in counts.items())
            screen.say(f"Findings: {found}. Run without --list to read them.")
    else:
        show_record(screen, {key: value for key, value in body.items() if key != "lists"})
        show_lists(screen, body["lists"])
        show_findings(screen, result.findings)
    show_verdict(screen, result, gaps="page" not in body)


def show_record(
    screen: Screen, record: Mapping[str, Any], prefix: str = "", most: int = _ROWS
) -> None:
    """`most` is the most rows that a table gets."""

    def is_table(value: Any) -> bool:
        if not (isinstance(value, list) and value and isinstance(value[0], dict)):
            return False
        # The JSON of an artifact may hold anything.
        return all(isinstance(row, dict) and row.keys() == value[0].keys() for row in value[:most])

    def in_all(key: str, items: Sequence[Any]) -> str:
        return f"{len(items):,} in all: {screen.how_to_list.format(prefix + key)}"

    def brief(key: str, value: Any) -> Any:
        if isinstance(value, list) and len(value) > _LONG_VALUE:
            return [*value[:_LONG_VALUE], f"... ({in_all(key, value)})"]
        return value

    given = {key: value for key, value in record.items() if value not in (None, "", [], {})}
    inner = {key: v for key, v in given.items() if isinstance(v, dict) or is_table(v)}
    if flat := [key for key in given if key not in inner]:
        screen.pairs([(label(_CLEARER.get(key, key)), brief(key, given[key])) for key in flat])
    for key, value in inner.items():
        screen.heading(label(prefix + key).replace(".", ": ").capitalize())
        if isinstance(value, dict):
            show_record(screen, value, f"{prefix}{key}.", most)
            continue
        left_out = _ONLY_IN_FULL.get(prefix + key, ())
        screen.table([{k: v for k, v in row.items() if k not in left_out} for row in value[:most]])
        if len(value) > most:
            screen.say(f"... {in_all(key, value)}", indent=2)


def show_lists(screen: Screen, lists: Mapping[str, int]) -> None:
    if lists:
        screen.heading("Lists (--list NAME)")
        screen.say(", ".join(f"{name} {total:,}" for name, total in lists.items()), indent=2)


def show_page(screen: Screen, body: Mapping[str, Any]) -> None:
    page, items = body["page"], body["items"]
    if not items:
        screen.say(f"No {label(page['list'])}.")
        return
    if "view_from" in body and page["list"] in ("lines", "values"):
        show_reading(screen, items, body["type"])
    elif page["list"] == "facts":
        show_facts(screen, items)
    else:
        screen.columns(items)
    screen.line()
    more = f" Next: --cursor {page['next_cursor']}. All: --limit 0." if page["next_cursor"] else ""
    first, last = page["start"] + 1, page["start"] + len(items)
    screen.line(f"{page['list']} {first:,} to {last:,} of {page['total']:,}.{more}")


def show_findings(
    screen: Screen, findings: Sequence[Finding], each: int = 5, title: str = "Findings"
) -> None:
    """Findings of one kind stand together, and advice that they share is given once."""
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        kinds.setdefault((finding.severity, finding.code), []).append(finding)
    if kinds and title:
        screen.heading(title)
    for (severity, code), group in kinds.items():
        screen.say((severity, f"bold {colour(severity)}"), f" {code}", indent=2)
        shown = group[:each]
        for finding, following in zip(shown, [*shown[1:], None], strict=True):
            place = f"{finding.place}: " if finding.place else ""
            screen.say(place, sentence(finding.message), indent=4)
            if finding.next and (following is None or following.next != finding.next):
                screen.say(("Next: ", "dim"), finding.next, indent=4)
        if len(group) > len(shown):
            how = screen.how_to_list.format("findings")
            screen.say(f"... and {len(group) - len(shown):,} more: {how}", indent=4)


def show_gaps(screen: Screen, result: Result[Any]) -> None:
    if gaps := result.coverage.not_examined:
        screen.heading("Not examined")
        for gap in gaps:
            screen.say(f"{gap.what}: {gap.why}", (" (needed)" * gap.needed, "yellow"), indent=2)


def show_verdict(screen: Screen, result: Result[Any], *, gaps: bool = True) -> None:
    if gaps:
        show_gaps(screen, result)
    screen.line()
    say_verdict(screen, result)
    if lapsed := [control for control in result.meta.controls if not control.validated]:
        screen.say(f"{lapsed[0].module}: {lapsed[0].why_not}.", indent=2)


def say_verdict(screen: Screen, result: Result[Any], indent: int = 0) -> None:
    screen.say(
        verdict(result.status),
        f" for {result.coverage.scope} ({evidence(result.meta.controls)}).",
        indent=indent,
    )


def evidence(controls: Sequence[Validation]) -> str:
    """An answer is as strong as the weakest module behind it."""
    if lapsed := [control.module for control in controls if not control.validated]:
        return f"UNVALIDATED: {', '.join(lapsed)}"
    tiers = {control.tier for control in controls}
    return f"evidence tier: {next((t for t in get_args(Tier) if t in tiers), 'none')}"
