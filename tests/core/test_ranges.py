import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from port.core import masks
from port.core.address import parse_address
from port.core.errors import ArgumentError
from port.core.ranges import Range, merged, parse_range, without

RANGES = st.lists(st.builds(lambda a, n: Range(a, a + n), st.integers(0, 60), st.integers(0, 12)))


def members(ranges):
    return {address for r in ranges for address in range(r.start, r.end)}


@given(RANGES, RANGES)
def test_range_arithmetic_agrees_with_sets(ranges, holes):
    assert members(merged(ranges)) == members(ranges)
    assert members(without(ranges, holes)) == members(ranges) - members(holes)


@given(RANGES)
def test_masks_agree_with_sets(ranges):
    window = Range(10, 50)
    mask = masks.from_ranges(ranges, window)
    assert members(masks.to_ranges(mask, 10)) == members(ranges) & members([window])
    starts, ends = np.array([r.start for r in ranges]), np.array([r.end for r in ranges])
    assert (masks.from_spans(starts, ends, window) == mask).all()


@pytest.mark.parametrize("spelling", ["0x1000", "0X1000", "$1000", 4096, "start"])
def test_spellings_of_one_address(spelling):
    assert parse_address(spelling, {"start": 0x1000}) == 0x1000


@pytest.mark.parametrize("spelling", ["1000", -1, True, "", "0x", "0x1000001", 1.0])
def test_ambiguous_addresses_are_refused(spelling):
    with pytest.raises(ArgumentError):
        parse_address(spelling)


@pytest.mark.parametrize("spelling", ["0x20:0x10", "0x10", "0x10:"])
def test_bad_ranges_are_refused(spelling):
    with pytest.raises(ArgumentError):
        parse_range(spelling)
