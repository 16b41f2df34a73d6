"""Forward dataflow. The source's labels say which instruction uses the value."""

import pytest

from port.analysis.dataflow.analyses import analyses_of
from port.analysis.dataflow.def_use import Chains
from port.analysis.dataflow.forward import Limits
from port.analysis.dataflow.forward_transfer import VALUE_OF, How, Start

pytestmark = pytest.mark.toolchain
LOAD = "start: lea data,a0;"
READ = "use: move.w 2(a1),d0; rts"
WAYS = {
    "a copy": f"movea.l a0,a1; {READ}",
    "exg": f"exg a0,d3; exg d3,a1; {READ}",
    "a push and a pop": f"move.l a0,-(sp); suba.l a0,a0; clr.w -(sp); movea.l 2(sp),a1; {READ}",
    "pushes and drops": "pea (a0); suba.l a0,a0; pea 4.w; move.b d0,-(sp); clr.l -(sp);"
    f"move.l 8(a6),-(sp); addq.w #8,sp; addq.l #2,sp; movea.l 4(sp),a1; {READ}",
    "movem": f"movem.l d0/a0,-(sp); suba.l a0,a0; movem.l (sp)+,d1/a1; {READ}",
    "an argument": f"pea (a0); bsr.w f; addq.l #4,sp; rts; f: movea.l 4(sp),a1; {READ}",
    "a frame": "pea (a0); bsr.w f; addq.l #4,sp; rts; f: link a6,#-8; move.l 8(a6),-4(a6);"
    f"movea.l -4(a6),a1; unlk a6; {READ}",
    "a frame that is passed by": "pea (a0); bsr.w f; addq.l #4,sp; rts; f: link a6,#-8;"
    f"movea.l 16(sp),a1; unlk a6; {READ}",
    "a result": f"bsr.w f; {READ}; f: movea.l a0,a1; rts",
    "inline data": f"bsr.w f; .word 0x4afc; movea.l a0,a1; {READ}; f: addq.l #2,(sp); rts",
}  # fmt: skip


def uses(build, source):
    made = build(f"{LOAD} {source}; data: .fill 8,2,0")
    return analyses_of(made.rom.survey).values.uses(Start(made.at["start"], VALUE_OF)), made.at


def reads(found):
    return {(u.at, u.offset, u.stride, u.down) for u in found if u.how is How.READ}


@pytest.mark.parametrize("way", WAYS)
def test_a_value_is_followed_to_its_use(build, way):
    found, at = uses(build, WAYS[way])
    assert [(use.how, use.at, use.offset) for use in found] == [(How.READ, at["use"], 2)]


def test_a_callee_returns_only_to_the_call_that_entered_it(build):
    found, at = uses(
        build,
        "bsr.w step; one: tst.w (a0); bsr.w step; two: tst.w (a0); movea.l 8(a6),a0; bsr.w step;"
        "tst.w (a0); rts; step: addq.l #6,a0; rts",
    )
    assert reads(found) == {(at["one"], 6, 0, False), (at["two"], 12, 0, False)}


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("use: tst.w (a0)+", (0, 2, False)),
        ("use: tst.w -(a0)", (-2, 2, True)),
        ("use: tst.w 4(a0); lea 10(a0),a0", (4, 10, False)),
    ],
)
def test_a_loop_gives_a_stride(build, loop, expected):
    found, at = uses(build, f"{loop}; bne.s use; rts")
    assert reads(found) == {(at["use"], *expected)}


@pytest.mark.parametrize(
    ("source", "how"),
    [
        ("movea.l 8(a6),a1; jsr (a1); rts", How.PASSED),
        ("pea (a0); suba.l d0,sp; rts", How.LOST),
        ("pea (a0); lea (sp),a1; rts", How.LOST),
        ("1: pea (a0); bne.s 1b; rts", How.LOST),
        ("bsr.w f; rts; f: tst.w (a0)+; beq.s 1f; bsr.w f; 1: rts", How.LOST),
        ("movem.l a0-a1,(a6); rts", How.LOST),
        ("pea (a0); link a6,#0; link a6,#0; jsr (a1); rts", How.LOST),
    ],
)
def test_a_walk_that_gives_up_says_so(build, source, how):
    assert how in {use.how for use in uses(build, source)[0]}


@pytest.mark.parametrize("limit", ["steps", "beyond", "found", "depth", "returns"])
def test_each_limit_is_reported_and_no_answer_depends_on_earlier_ones(build, limit):
    calls = "".join(f"f{n}: tst.w {2 * n}(a0); bsr.w f{n + 1}; rts;" for n in range(4))
    made = build(
        "start: bsr.w outer; tst.b (a0); rts; outer: bsr.w load; rts;"
        f"load: lea data,a0; bsr.w f0; bsr.w f2; tst.l (a0); rts; {calls} f4: rts; data: .word 0"
    )
    code, start = analyses_of(made.rom.survey).code, Start(made.at["load"], VALUE_OF)
    wide = Limits(steps=99, beyond=99, found=99, depth=9, returns=9, callers=9)
    assert {use.how for use in Chains(code, wide).of(start)} == {How.READ}
    fresh, asked = (Chains(code, wide._replace(**{limit: 1})) for _ in range(2))
    for label in ("f3", "f1", "f0"):
        asked.of(Start(made.at[label], 8))
    assert How.LOST in {use.how for use in fresh.of(start)}
    assert asked.of(start) == fresh.of(start)
