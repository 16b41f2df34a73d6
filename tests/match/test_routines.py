import pytest

pytestmark = pytest.mark.toolchain

FREEZE = "move.b #{},0x84(a4); clr.w 6(a4); tst.b 3(a6); sne 9(a4); addq.w #1,8(a6); neg.w d0; rts"
MOTION = "lea {}(pc),a0; move.b (a0)+,d0; and.b 4(a6),d0; move.b (a0),d1; or.b d1,d0; not.b d0; rts"


def backwards(routines):
    return dict(reversed(routines.items()))


def differences(made, name):
    return [(d.kind, d.in_donor, d.in_host) for d in made.match.differences_in(made.old[name])]


def test_identical_routines_are_told_apart_by_their_callers(siblings):
    engine = {
        "one": "clr.w d0; rts",
        "two": "clr.w d0; rts",
        "main": "...; bsr one; nop; bsr two; rts",
    }
    made = siblings(engine, backwards(engine))
    assert [made.answer(name) for name in engine] == [(name, "sure") for name in engine]


def test_identical_routines_with_nothing_to_tell_them_apart_are_ambiguous(siblings):
    copies = {name: FREEZE.format(3) for name in ("one", "two", "three")}
    made = siblings(copies, backwards(copies))
    twin = made.match.twin(made.old["one"])
    assert (twin.confidence, twin.settled) == ("ambiguous", None)
    assert {twin.host, *(rival.host for rival in twin.rivals)} == {made.new[n] for n in copies}


def test_a_unique_routine_with_no_context_is_not_sure(siblings):
    made = siblings({"lone": "...; rts"}, {"other": "...; rts", "lone": "...; rts"})
    assert made.answer("lone") == ("lone", "likely")


def test_near_twins_keep_their_constants_when_a_caller_changes_sides(siblings):
    hits = {"light": FREEZE.format(3), "heavy": FREEZE.format(8)}
    made = siblings(
        {"jab": "...; bsr light; rts", **hits}, {"jab": "...; bsr heavy; rts", **backwards(hits)}
    )
    assert [made.match.twin(made.old[name]).host for name in hits] == [made.new[n] for n in hits]
    assert [kind for kind, *_ in differences(made, "jab")] == ["target"]


def test_callers_outrank_a_constant_that_now_belongs_to_the_other_twin(siblings):
    callers = {"jab": "...; bsr light; rts", "kick": "...; bsr heavy; rts"}
    made = siblings(
        {"light": FREEZE.format(3), "heavy": FREEZE.format(8), **callers},
        {"heavy": FREEZE.format(12), "light": FREEZE.format(8), **callers},
    )
    assert made.answer("heavy")[0] == "heavy"
    assert differences(made, "light") == [("constant", "move.b #3,$84(a4)", "move.b #8,$84(a4)")]


def test_near_twins_are_told_apart_late_in_the_tables_that_they_load(siblings):
    engine = {
        "quarter": MOTION.format("quarters"),
        "quarters": ".byte 9,2,3,1,0,0,7,7, 7,7,1,0",
        "half": MOTION.format("halves"),
        "halves": ".byte 9,2,3,1,0,0,7,7, 7,7,6,4",
    }
    made = siblings(engine, {name: engine[name] for name in ("half", "halves", *engine)})
    for name in engine:
        assert made.match.twin(made.old[name]).settled == made.new[name]


def test_a_changed_table_is_a_difference(siblings):
    engine = {"main": "...; bsr motion; rts", "motion": MOTION.format("steps")}
    made = siblings(engine | {"steps": ".byte 1,2,3,4"}, engine | {"steps": ".byte 1,2,5,4"})
    [(kind, ours, theirs)] = differences(made, "motion")
    assert (kind, ours[-10:], theirs[-10:]) == ("table", "+0x2: 0304", "+0x2: 0504")


def test_equal_short_strings_are_no_difference_whatever_follows_them(siblings):
    engine = {"main": "...; pea mode; bsr open; rts", "open": "...; rts"}
    made = siblings(
        engine | {"mode": '.asciz "r", "first"'}, engine | {"mode": '.asciz "r", "other"'}
    )
    assert differences(made, "main") == []


def test_a_private_copy_is_not_the_engines_routine(siblings):
    callers = {"jab": "...; bsr hit; rts", "kick": "...; bsr hit; rts"}
    made = siblings(
        {**callers, "hit": "swap d1;" + FREEZE.format(3)},
        {"copy": "swap d1;" + FREEZE.format(3), **callers, "hit": "ext.l d1;" + FREEZE.format(3)},
    )
    twin = made.match.twin(made.old["hit"])
    assert twin.settled == made.new["hit"]
    assert [rival.host for rival in twin.rivals] == [made.new["copy"]]


def test_the_donors_private_copy_gets_no_twin(siblings):
    engine = {"jab": "...; bsr hit; rts", "hit": FREEZE.format(3)}
    made = siblings({"copy": FREEZE.format(3), **engine}, engine)
    assert made.answer("hit") == ("hit", "sure")
    twin = made.match.twin(made.old["copy"])
    assert (twin.host, [rival.host for rival in twin.rivals]) == (None, [made.new["hit"]])


def test_the_same_row_of_a_table_need_not_be_the_same_fighter(siblings):
    def game(*frames):
        fighters = {f"fighter{n}": FREEZE.format(n) for n in frames}
        reader = "...; andi.w #12,d0; movea.l rows(pc,d0.w),a0; jsr (a0); rts"
        return {"main": reader, "rows": f".long {','.join(fighters)}", **fighters}

    made = siblings(game(1, 2, 3, 4), game(5, 6, 7, 8))
    assert made.match.twin(made.old["rows"]).settled == made.new["rows"]
    assert [made.match.twin(made.old[f"fighter{n}"]).settled for n in (1, 2, 3, 4)] == [None] * 4


def test_the_size_of_a_call_or_branch_does_not_count(siblings):
    made = siblings(
        {"main": "...; beq.s 1f; bsr.s leaf; 1: rts", "leaf": "...; rts"},
        {"leaf": "...; rts", "main": "...; beq.w 1f; jsr (leaf).l; 1: rts"},
    )
    assert made.answer("main") == ("main", "sure")
    assert list(made.match.differences) == []


def test_instructions_are_placed_around_an_edit(siblings):
    made = siblings(
        {"main": "...; gone: st 4(a6); ...; kept: bsr leaf; rts", "leaf": "...; rts"},
        {"main": "...; swap d0; swap d1; ...; kept: bsr leaf; rts", "leaf": "...; rts"},
    )
    assert made.match.twin(made.old["kept"]).settled == made.new["kept"]
    assert made.match.twin(made.old["kept"] + 1).host == made.new["kept"] + 1
    assert made.answer("gone") == (None, "unmatched")
    assert [kind for kind, *_ in differences(made, "main")] == ["code"]


def test_a_changed_instruction_is_shown(siblings):
    body = "...; tst.b 11(a6); {} d0; ...; rts"
    made = siblings({"main": body.format("neg.w")}, {"main": body.format("not.w")})
    assert differences(made, "main") == [("code", "neg.w d0", "not.w d0")]


def test_a_row_does_not_make_a_pair_sure_when_another_is_as_like(siblings):
    def game(order, extra):
        shared = "bsr leaf; swap d0; ext.l d1; neg.w d2; not.w d3; bsr leaf; rts"
        return {
            "main": "...; andi.w #12,d0; lea rows,a0; movea.l (a0,d0.w),a0; jsr (a0); rts",
            "leaf": "...; rts",
            **{f"f{n}": f"addq.w #{n + 1},4(a6);" * (n + 1 + extra) + shared for n in range(4)},
            "rows": ".long " + ",".join(f"f{n}" for n in order),
        }

    made = siblings(game((0, 1, 2, 3), 0), game((0, 2, 1, 3), 5))
    for name in ("f1", "f2"):
        twin = made.match.twin(made.old[name])
        assert twin.settled in (None, made.new[name])
        assert made.new[name] in (twin.host, *(rival.host for rival in twin.rivals))


def test_stubs_that_differ_only_in_their_text_are_paired_by_it(siblings):
    def game(names):
        table = "move.w 0xff0002,d0; lsl.w #2,d0; lea rows,a0; movea.l (a0,d0.w),a0; jmp (a0)"
        return {
            "main": f"{table}; rows: .long {','.join(names)}; rts",
            **{name: f"move.l #{name}_text,0xff0040; rts" for name in names},
            **{f"{name}_text": f'.asciz "It says {name}"' for name in names},
        }

    names = ["hello", "closed", "step", "bananas"]
    made = siblings(game(names), game(["later", "step", "hello", "who", "bananas", "closed"]))
    assert [made.answer(name)[0] for name in names] == names
    assert all(made.match.twin(made.old[name]).settled for name in names)


def test_accessors_of_a_shuffled_link_are_told_apart_by_their_fields(siblings):
    fields = "; ".join(f"tst.w {2 * n}(a6)" for n in range(1, 12))
    parts = {"main": f"...; {fields}; bsr other; rts", "other": "...; rts"}
    setters = {
        f"set{n}": f"movea.l 4(sp),a0; move.l 8(sp),{0x40 + 4 * n}(a0); rts" for n in range(5)
    }
    made = siblings(parts | setters, dict(reversed(setters.items())) | parts)
    assert [made.answer(name) for name in setters] == [(name, "likely") for name in setters]
