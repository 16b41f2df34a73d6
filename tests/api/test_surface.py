"""What a release has promised stays as it is."""

import runpy
from pathlib import Path

import pytest

import port

API = runpy.run_path(str(Path(__file__).with_name("surface.py")))
BROKEN = """\
These lines of tests/api/surface.txt are no longer true, so a user's program would break.
Put back what they describe. Never edit or remove a line that has been released."""
NEW = """\
These would become public. If they are meant to be kept forever, document them, run
`python tests/api/surface.py`, and commit tests/api/surface.txt. If not, make them private."""


@pytest.fixture(scope="module")
def surface():
    return API["surface"]()


def test_nothing_is_broken(surface):
    if gone := API["pinned"]() - surface:
        pytest.fail("\n".join((BROKEN, *sorted(gone))), pytrace=False)


def test_nothing_is_public_by_accident(surface):
    if new := surface - API["pinned"]():
        pytest.fail("\n".join((NEW, *sorted(new))), pytrace=False)


def test_the_record_of_every_command_is_pinned():
    parsers = API["parsers"]().items()
    with_json = {name for name, parser in parsers if "--json" in parser._option_string_actions}
    assert with_json - {*API["records"](), *API["SAME_RECORD"]} == set()


def test_an_optional_keyword_only_adds_a_line_and_any_other_change_takes_one_away():
    def lines(function):
        return set(API["_signature"]("f", function))

    before = lines(lambda rom, at=None, *, count=1: None)
    assert before < lines(lambda rom, at=None, *, view=None, count=1: None)
    for broken in (
        lambda game, at=None, *, count=1: None,
        lambda rom, at=None, *, count=2: None,
        lambda rom, at=None, *, count=1, view: None,
        lambda rom, view=None, at=None, *, count=1: None,
        lambda rom, *, at=None, count=1: None,
    ):
        assert before - lines(broken)


def test_a_member_that_the_manual_invents_is_noticed():
    for owner in (port.Draft, port.Rom):
        with pytest.raises((AssertionError, KeyError)):
            API["_member"](owner, "colour")
