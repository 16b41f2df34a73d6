import re
from pathlib import Path


def test_no_field_case_has_lost_its_test():
    sources = b"".join(path.read_bytes() for path in Path(__file__).parents[1].rglob("test_*.py"))
    rows = {int(number) for number in re.findall(rb"\ndef test_row_(\d\d)_", sources)}
    assert rows == set(range(1, 32)) - {5}  # there is no case 5
