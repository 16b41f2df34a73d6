"""Fitting answers that no real workspace of a test's size would give."""

import attrs
import pytest

from port.core.result import Coverage, Finding, Gap, conclude
from port.ops.support.paging import PageRequest
from port.server.reply import fitted, wire_size


@attrs.frozen
class Record:
    text: str = ""


@pytest.mark.parametrize(
    "result",
    [
        conclude(Record("\U0001f600" * 9000), (), Coverage("all"), {}),
        conclude(Record(), [Finding("long", "blocker", "a", '"' * 9000, "")], Coverage("all"), {}),
        conclude(Record(), (), Coverage("all", (), (Gap("this", "that"),) * 900), {}),
        conclude(Record(), (), Coverage("all"), {f"file-{n}": "0" * 64 for n in range(900)}),
    ],
    ids=["text", "finding", "gaps", "inputs"],
)
def test_whatever_is_too_long_is_clipped_and_says_so(result):
    short = fitted(result, PageRequest(), whole_page=False)
    assert wire_size(short) <= 8000
    assert (short["status"], short["findings"][-1]["code"]) == (result.status, "clipped")
    assert wire_size(fitted(result, PageRequest(), whole_page=True)) > 8000
