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
The manual now shows these, so they would become promises. If they are meant to be kept forever,
run `python tests/api/surface.py`, and commit tests/api/surface.txt."""
UNSHOWN = """\
The manual no longer shows these lines of tests/api/surface.txt. Document them again, or remove
those that were never released."""


@pytest.fixture(scope="module")
def surface():
    return API["surface"]()


def test_nothing_is_broken(surface):
    if gone := API["pinned"]() - surface:
        pytest.fail("\n".join((BROKEN, *sorted(gone))), pytrace=False)


def test_all_that_the_manual_shows_is_pinned(surface):
    if new := set(filter(API["is_documented"], surface)) - API["pinned"]():
        pytest.fail("\n".join((NEW, *sorted(new))), pytrace=False)


def test_nothing_else_is_pinned():
    if unshown := [line for line in API["pinned"]() if not API["is_documented"](line)]:
        pytest.fail("\n".join((UNSHOWN, *sorted(unshown))), pytrace=False)


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("result report: holds_art bool", True),
        ("result survey: holds_art bool", False),
        ("result report: inner.holds_art bool", False),
        ("result capacity: regions[].class_ may be seatable", True),
        ("result capacity: regions[].class_ may be purple", False),
        ("config port.toml: sets[].colour_scheme str", False),
    ],
)
def test_a_field_is_shown_only_on_a_page_about_its_command(line, shown):
    assert API["is_documented"](line) == shown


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
