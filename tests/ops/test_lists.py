import json

import attrs
import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from port import Coverage, Finding, Listing, PortError, Range
from port.core.address import Address
from port.core.result import conclude
from port.ops.support.paging import PageRequest, result_schema, to_json
from port.server.reply import fitted


@attrs.frozen
class Item:
    from_: Address
    span: Range
    by: Address | None


@attrs.frozen
class Part:
    size: int
    things: Listing[Item]


@attrs.frozen
class Whole:
    part: Part | None
    names: tuple[str, ...]


def answer(count, names=(), findings=()):
    things = Listing(count, lambda n: Item(n, Range(n, n + 2), n or None))
    return conclude(Whole(Part(7, things), names), findings, Coverage("a test"), {})


def test_lists_are_counted_and_only_the_one_asked_for_is_made():
    assert to_json(answer(10**9))["result"] == {
        "part": {"size": 7},
        "names": [],
        "lists": {"part.things": 10**9},
    }
    data = to_json(answer(10**9), PageRequest("part.things", 2))
    assert data["result"]["items"] == [
        {"from": "0x000000", "span": "0x000000:0x000002", "by": None},
        {"from": "0x000001", "span": "0x000001:0x000003", "by": "0x000001"},
    ]
    jsonschema.validate(data, result_schema([Whole]))


def test_a_part_that_is_absent_has_empty_lists():
    data = to_json(conclude(Whole(None, ()), (), Coverage(""), {}), PageRequest("part.things"))
    assert (data["result"]["items"], data["result"]["page"]["total"]) == ([], 0)
    jsonschema.validate(data, result_schema([Whole]))


@given(st.integers(0, 60), st.integers(0, 70))
def test_pages_join_without_a_gap(count, limit):
    request, found = PageRequest("part.things", limit), []
    while True:
        body = to_json(answer(count), request)["result"]
        found += [int(item["from"], 16) for item in body["items"]]
        if body["page"]["next_cursor"] is None:
            break
        request = attrs.evolve(request, cursor=body["page"]["next_cursor"])
    assert found == list(range(count))


def test_a_cursor_from_another_answer_is_refused():
    cursor = to_json(answer(9), PageRequest("part.things", 2))["result"]["page"]["next_cursor"]
    for wrong in (cursor, "2", ""):
        with pytest.raises(PortError, match="cursor"):
            to_json(answer(8), PageRequest("part.things", 2, wrong))


def test_a_reply_that_is_cut_keeps_its_blocker_and_says_what_it_lacks():
    findings = [Finding("doubt", "review", str(n), "Look.", "") for n in range(500)]
    findings.append(Finding("stop", "blocker", "", "No.", ""))
    data = fitted(
        answer(999, ("name",) * 3000, findings), PageRequest("part.things"), whole_page=False
    )
    text = json.dumps(data, separators=(",", ":"))
    assert len(text + json.dumps(text)) < 8000
    assert data["findings"][0]["code"] == "stop"
    assert "of 501" in data["findings"][-1]["message"]
    assert f"names {len(data['result']['names'])} of 3000" in data["findings"][-1]["message"]
    assert data["result"]["page"]["next_cursor"].startswith(f"{len(data['result']['items'])}-")


def test_a_reply_over_8_mib_is_refused():
    with pytest.raises(PortError, match="8 MiB"):
        fitted(answer(0, ("x" * 5000,) * 1000), PageRequest("names", 1000), whole_page=True)
