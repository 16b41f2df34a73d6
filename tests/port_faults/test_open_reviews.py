"""A review that nobody has answered stops a build, and leaves the last good set in place."""

import re

import pytest

import port
from port.cli.main import main
from port.core.result import Finding
from port.plan.accepts import Accepts

pytestmark = pytest.mark.toolchain

SOURCE = """
START; CODE; jsr heal:l; bra.s start; ROWS code; PLAIN
heal: addq.w #3,0x60(a6); not.w 0x62(a6); neg.w 0x64(a6); addq.w #1,0x66(a6); rts
.if DONOR; C_code: jmp heal:l; .endif
"""


def test_a_mistyped_twin_does_not_replace_the_good_set(pair, capsys):
    games = pair(SOURCE)
    good = games.port(f'map."{games.donor.at["heal"]:#x}" = "%(heal)#x"')
    assert port.build_set(port.open_workspace(games.root), "c").status == "pass"
    [written] = (games.root / "out").glob("*.bin")
    before = written.read_bytes()

    heal = games.host.at["heal"]
    typo = good.lines.replace(f'= "{heal:#x}"', f'= "{heal + 4:#x}"')
    for more in ("", '\naccept = ["twin_suspect"]'):
        assert games.plan(typo + more).codes == ["twin_suspect"]
        built = port.build_set(port.open_workspace(games.root), "c")
        assert built.status != "pass"
        assert "twin_suspect" in [finding.code for finding in built.findings]
        assert written.read_bytes() == before

    root = "--root", str(games.root)
    assert main(["build", "c", *root]) == 1
    assert "1 open review stops it" in " ".join(capsys.readouterr().out.split())
    first = port.blocker_summary(port.open_workspace(games.root), "c").result.blockers[0]
    assert (first.code, first.message[:12]) == ("twin_suspect", "Open review:")
    assert main(["report", "c", *root]) == 1
    assert "Open review:" in (games.root / "out/c.html").read_text()


def test_a_review_with_no_line_of_its_own_offers_one_that_covers_only_its_place():
    first, later = (Finding("odd", "review", "code.x", f"At +{n}.", "Look.") for n in (2, 8))
    [asked] = Accepts([]).settle([first])
    item = re.search(r'add "(.+)" to accept', asked.next)[1]
    assert [f.severity for f in Accepts([item]).settle([first, later])] == ["note", "review"]
    assert [f.code for f in Accepts([item]).settle([later])] == ["odd", "setting_unused"]
