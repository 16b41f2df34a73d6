"""Answers to the findings about the host's tables, masks and tests of the id."""

import re

from port.core.address import hex_address
from port_controls.second_engine.generator.cast import REBALANCED, SHARED
from port_controls.second_engine.generator.games import Game
from port_controls.second_engine.porter.question import (
    Answer,
    Grade,
    Question,
    addresses_in,
    real_if,
)

_STAND_IN = "Abel"  # wherever the donor has no answer


def mask(q: Question) -> Grade:
    q.set("masks", hex_address(q.at), "widen" if "widen" in q.host.item_at(q.at).tags else "leave")
    return "real"


def _set_tested_at(game: Game, test: int) -> int:
    """The instruction before the test loads it."""
    return int.from_bytes(game.plain[test - 4 : test])


def bit_set(q: Question) -> Grade:
    """Take the newcomer for a fighter who has the bit that the donor's twin gives it."""
    tests = q.donor.tagged("bit_test")
    twin = next((test.address for test in tests if q.pair.twin(test.address) == q.at), None)
    like = "leave"
    if twin is not None:
        wanted = _set_tested_at(q.pair.donor, twin) >> q.pair.donor_id & 1
        bits, cast = _set_tested_at(q.pair.host, q.at), q.pair.host.side.cast
        like = next((name for id, name in cast.items() if bits >> id & 1 == wanted), like)
    q.set("tests", hex_address(q.at), like)
    return real_if(twin is None)


def row(q: Question) -> Grade | None:
    name = q.finding.place.rpartition(".")[2]
    kind, _, digits = name.partition("_")
    address = int(digits, 16)
    if "id_row" not in q.host.item_at(address).tags:
        return None
    right = q.pair.donor_table(address)
    value = f'like = "{_STAND_IN}"' if right is None else f'donor = "{kind}_{right:06x}"'
    q.files.lines[f"rows.{name}"] = f"{{ {value} }}"
    guess = re.search(r'donor = "\w+_([0-9a-f]{6})"', q.finding.next)
    return "misled" if guess and int(guess[1], 16) != right else real_if(right is None)


def opponents(q: Question) -> Grade:
    q.files.lines["opponents.others"] = f'"{_STAND_IN}"'
    return "real"


def donor_test(q: Question) -> Grade:
    """The engine's test needs a hook. One in a fighter whom the host has otherwise is left."""
    q.set("tests", f"donor:{hex_address(q.at)}", "leave")
    if q.donor.label_at(q.at)[0] == "donor_test":
        q.files.donor_test_hook = True
        return "real"
    owner = q.donor.item_at(q.at).owner
    return real_if(owner in REBALANCED or owner not in SHARED.values())


def donor_table(q: Question) -> Grade:
    """A table of a fighter who stays behind."""
    (name,) = re.findall(r'rows\."([^"]+)" = \{ skip', q.finding.next)
    q.files.lines[f'rows."{name}"'] = "{ skip = true }"
    return "false_alarm"


def type_needed(q: Question) -> Grade | None:
    """The host's tables lack only what comes after their ends, so a handler needs a new entry."""
    key, entry = re.findall(r'types\."([^"]+)" = (\w+)', q.finding.next)[0]
    table, _ = q.donor.label_at(int(key.partition(":")[0], 16))
    if table == "fx_types":  # no fighter makes an effect
        q.set("types", key, "leave")
        return "false_alarm"
    if table not in ("shot_types", "classes"):
        return None
    host = q.host.extent(table)
    entries = host.size // q.host.item_at(host.start).size
    number = int(key.partition(":")[2], 16)
    q.files.lines[f'types."{key}"'] = str(number) if number < entries else entry
    return "real"


def table_named_elsewhere(q: Question) -> Grade | None:
    """Accepted if the linker put no address at any of the places."""
    places = addresses_in(q.finding.message)
    if " more" in q.finding.message or q.host.pointers.keys() & places:
        return None
    q.files.accepted += re.findall(r'"(\w+@[^"]+)" to accept', q.finding.next)
    return "false_alarm"


ANSWERS: dict[str, Answer] = {
    "table_named_elsewhere": table_named_elsewhere,
    "id_mask": mask,
    "id_bit_set": bit_set,
    "row_needed": row,
    "table_length_unknown": row,
    "opponents_needed": opponents,
    "donor_test": donor_test,
    "donor_table": donor_table,
    "type_needed": type_needed,
}
