from hypothesis import given, settings
from hypothesis import strategies as st

from port.core.ranges import Range, merged, total, without
from port.relocate.allocator import BlockRequest, allocate, place

SPANS = st.builds(lambda at, size: Range(at, at + size), st.integers(0, 40), st.integers(1, 11))


def exists(items, free):
    """Every address for every item."""
    if not items:
        return True
    size, align, within, phase, *_ = items[0]
    starts = (at for at in range(within.start, within.end - size + 1) if (at - phase) % align == 0)
    places = (set(range(at, at + size)) for at in starts)
    return any(exists(items[1:], free - place) for place in places if place <= free)


@settings(max_examples=300)
@given(
    st.lists(
        st.builds(
            BlockRequest,
            st.integers(1, 7),
            st.sampled_from([1, 2, 3, 4]),
            st.builds(Range, st.sampled_from([0, 9]), st.sampled_from([20, 64])),
            st.sampled_from([0, 1]),
            st.lists(SPANS, max_size=2).map(tuple),
            st.lists(SPANS, max_size=1).map(tuple),
            st.sampled_from([None, 0, 25]),
        ),
        min_size=1,
        max_size=4,
    ),
    st.lists(SPANS, max_size=4),
    st.lists(SPANS, max_size=2),
)
def test_the_answer_equals_brute_force(items, spans, promised):
    runs = merged(spans)
    packing = allocate(items, runs, promised)
    free = {at for run in runs for at in range(run.start, run.end)}
    assert packing.fits == ("yes" if exists(items, free) else "no")
    if packing.fits == "yes":
        placed = list(zip(items, packing.starts, strict=True))
        taken = [Range(at, at + item.size) for item, at in placed]
        assert total(merged(taken)) == total(taken)
        assert not without(taken, runs)
        assert all((at - item.phase) % item.align == 0 for item, at in placed)
        assert all(item.within.covers(Range(at, at + item.size)) for item, at in placed)


def test_the_search_finds_what_both_greedy_orders_miss():
    items = [BlockRequest(size, 1) for size in (5, 4, 3, 3, 3, 2)]
    runs = [Range(0, 10), Range(20, 30)]
    assert allocate(items, runs, budget=0).fits == "unknown"
    assert allocate(items, runs).fits == "yes"


def test_the_search_proves_what_no_bound_shows():
    packing = allocate(
        [BlockRequest(size, 1) for size in (8, 6, 4, 4)], [Range(0, 11), Range(20, 31)]
    )
    assert packing.fits == "no"
    assert "no arrangement" in packing.why


def test_a_block_that_has_grown_moves_and_evicts_none():
    grown, same = BlockRequest(12, held=(Range(0, 8),)), BlockRequest(8, held=(Range(8, 16),))
    assert allocate([grown, same], [Range(0, 40)]).starts == (16, 8)


def test_promised_space_is_taken_only_in_need():
    runs = [Range(0, 8), Range(20, 40)]
    assert place(BlockRequest(8), runs) == 0
    assert place(BlockRequest(8), runs, [Range(0, 8)]) == 20
    assert place(BlockRequest(8), runs, [Range(0, 8), Range(24, 36)]) == 0


def test_the_nearest_place_may_be_on_either_side():
    runs = [Range(0, 10), Range(20, 40)]
    assert [place(BlockRequest(4, near=at), runs) for at in (0, 12, 14, 24, 50)] == [
        0,
        6,
        20,
        24,
        36,
    ]


def test_those_that_fit_get_places_when_not_all_do():
    assert allocate([BlockRequest(30), BlockRequest(4)], [Range(0, 10)])[::2] == ("no", (None, 0))
