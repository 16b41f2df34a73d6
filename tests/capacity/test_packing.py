from hypothesis import given, settings
from hypothesis import strategies as st

from port.core.ranges import Range, merged, total, without
from port.space.packing import Item, pack

ANYWHERE = 1 << 24


def exists(items, free):
    """Every address for every item."""
    if not items:
        return True
    size, align, below, above, phase = items[0]
    starts = (at for at in range(above, min(below, 64) - size + 1) if (at - phase) % align == 0)
    places = (set(range(at, at + size)) for at in starts)
    return any(exists(items[1:], free - place) for place in places if place <= free)


@settings(max_examples=300)
@given(
    st.lists(
        st.builds(
            Item,
            st.integers(1, 7),
            st.sampled_from([1, 2, 3, 4]),
            st.sampled_from([20, 64]),
            st.sampled_from([0, 9]),
            st.sampled_from([0, 1]),
        ),
        min_size=1,
        max_size=4,
    ),
    st.lists(st.tuples(st.integers(0, 40), st.integers(1, 11)), max_size=4),
)
def test_the_answer_equals_brute_force(items, spans):
    runs = merged(Range(start, start + size) for start, size in spans)
    packing = pack(items, runs)
    free = {at for run in runs for at in range(run.start, run.end)}
    assert packing.fits == ("yes" if exists(items, free) else "no")
    if packing.fits == "yes":
        placed = list(zip(items, packing.starts, strict=True))
        taken = [Range(at, at + item.size) for item, at in placed]
        assert total(merged(taken)) == total(taken)
        assert not without(taken, runs)
        assert all((at - item.phase) % item.align == 0 for item, at in placed)
        assert all(item.above <= at <= item.below - item.size for item, at in placed)


def test_the_search_finds_what_both_greedy_orders_miss():
    items = [Item(size, 1, ANYWHERE) for size in (5, 4, 3, 3, 3, 2)]
    runs = [Range(0, 10), Range(20, 30)]
    assert pack(items, runs, budget=0).fits == "unknown"
    assert pack(items, runs).fits == "yes"


def test_the_search_proves_what_no_bound_shows():
    packing = pack(
        [Item(size, 1, ANYWHERE) for size in (8, 6, 4, 4)], [Range(0, 11), Range(20, 31)]
    )
    assert packing.fits == "no"
    assert "no arrangement" in packing.why
