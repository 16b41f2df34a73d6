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
    as_it_is,
    real_if,
)

_STAND_IN = "Abel"  # wherever the donor has no answer
_HOLDS_AN_ID = re.compile(r"\b(f_id|f_voice|f_variant|g_picks|g_select[12])\b")


def mask(q: Question) -> Grade:
    widen = "widen" in q.host.item_at(q.at).tags
    q.set("masks", hex_address(q.at), "widen" if widen else "leave")
    return real_if(widen)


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
    address = addresses_in(q.finding.message)[0]
    tags = q.host.item_at(address).tags
    if "id_row" not in tags:
        q.needs("skip = true")
        q.write(f"rows.{name}", "{ skip = true }")
        return "false_alarm"
    if any(tag.startswith("index=") for tag in tags):  # no row is right until that table grows
        return None
    right = q.pair.donor_table(address)
    if q.finding.sites:  # they have one cause
        q.files.lines["like"] = f'"{_STAND_IN}"'
        return real_if(right is None)
    twin = right and name.replace(f"{address:06x}", f"{right:06x}")
    q.write(f"rows.{name}", f'{{ donor = "{twin}" }}' if twin else f'{{ like = "{_STAND_IN}" }}')
    guess = re.search(r'donor = "(\w+)"', q.finding.next)
    return "misled" if guess and guess[1] != twin else real_if(right is None)


def table_possible(q: Question) -> Grade:
    """An id table is declared, in both games."""
    (address,) = addresses_in(q.finding.next)
    if "id_row" not in q.host.item_at(address).tags:
        return as_it_is(q)
    q.needs("declare the table")
    q.files.tables.append(q.host.label_at(address)[0])
    return "real"


def _leave(q: Question) -> Grade:
    q.set("tests", hex_address(q.at), "leave")
    return "false_alarm"


def id_lost(q: Question) -> Grade | None:
    """A theme's number indexes nothing of the 68000's."""
    return _leave(q) if q.host.label_at(q.at)[0] == "request_music" else None


def indirect_table(q: Question) -> Grade | None:
    """Left if the routine reads no id. No line that is offered would make a row."""
    routine = q.host.extent(q.host.label_at(q.at)[0])
    code = (item.text for item in q.host.items if item.address in routine)
    return None if any(map(_HOLDS_AN_ID.search, code)) else _leave(q)


def opponents(q: Question) -> Grade:
    q.write("opponents.others", f'"{_STAND_IN}"')
    return "real"


def donor_test(q: Question) -> Grade:
    """The engine's test needs a hook. One in a fighter whom the host has otherwise is left."""
    q.set("tests", f"donor:{hex_address(q.at)}", "leave")
    if q.donor.label_at(q.at)[0] == "donor_test":
        q.needs("hook")
        q.files.donor_test_hook = True
        return "real"
    owner = q.donor.item_at(q.at).owner
    return real_if(owner in REBALANCED or owner not in SHARED.values())


def donor_table(q: Question) -> Grade:
    """A table of a fighter who stays behind."""
    (name,) = re.findall(r'rows\."([^"]+)" = \{ skip', q.finding.next)
    q.write(f'rows."{name}"', "{ skip = true }")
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
    q.write(f'types."{key}"', str(number) if number < entries else entry)
    return "real"


def table_named_elsewhere(q: Question) -> Grade | None:
    """Accepted if the linker put no address at any of the places."""
    return None if q.host.pointers.keys() & q.sites else as_it_is(q)


ANSWERS: dict[str, Answer] = {
    "table_named_elsewhere": table_named_elsewhere,
    "id_mask": mask,
    "id_changed": _leave,  # a stepped id is put back at once
    "id_lost": id_lost,
    "id_indirect_table": indirect_table,
    "table_possible": table_possible,
    "id_bit_set": bit_set,
    "row_needed": row,
    "table_length_unknown": row,
    "opponents_needed": opponents,
    "donor_test": donor_test,
    "donor_table": donor_table,
    "type_needed": type_needed,
}
