import pytest

from port.core.words import counted
from port.views.words import sentence


def test_only_one_is_singular():
    assert [counted(n, "jump") for n in (0, 1, 1024)] == ["0 jumps", "1 jump", "1,024 jumps"]
    assert [counted(n, "entry", "entries") for n in (1, 2)] == ["1 entry", "2 entries"]


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("the table is full", "The table is full."),
        ("It is full.", "It is full."),
        ("animations has no twin", "animations has no twin."),
        ("a.zip changes nothing.", "a.zip changes nothing."),
    ],
)
def test_a_message_is_shown_as_a_sentence_and_names_keep_their_case(message, shown):
    assert sentence(message) == shown
