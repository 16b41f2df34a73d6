"""Answers to the findings about a fighter's code, data and tiles."""

import re

from port.core.address import hex_address
from port.core.ranges import parse_range
from port_controls.second_engine.generator.ram import A5
from port_controls.second_engine.generator.truth import ENGINE
from port_controls.second_engine.porter.question import (
    Answer,
    Grade,
    Question,
    addresses_in,
    real_if,
)


def _graded(guess: str, right: int) -> Grade:
    if guess.startswith("HOST_"):  # a placeholder
        return "real"
    return "false_alarm" if int(guess, 16) == right else "misled"


def pointer_or_number(q: Question) -> Grade:
    if table := re.search(r'"([^"]+:[^"]+)" to not_pointers', q.finding.next):
        span = parse_range(table[1])
        places = [at for at in q.donor.pointers if at in span]
        q.add("not_pointers", table[1])
    else:
        places = [q.at, *addresses_in(q.finding.message.partition(", at ")[2])]
    for at in places:
        q.add("pointers" if at in q.donor.pointers else "not_pointers", hex_address(at))
    return real_if(q.donor.pointers.keys() & places)


def field(q: Question) -> Grade | None:
    key, guess = q.offered("fields")[0]
    offset = int(key.partition("@")[0], 16)
    right = q.pair.field(offset) if offset >= 0 else 0
    if "(a5)" in q.donor.item_at(q.at).text:  # a global, taken for a field
        if (variable := q.pair.twin(A5 + offset)) is None:
            return None
        right = variable - A5
    q.set("fields", key, f"{right:#04x}")
    return _graded(guess, right)


def twin(q: Question) -> Grade:
    key, guess = q.offered("map")[0]
    if (right := q.pair.twin(q.at)) is not None:
        q.set("map", key, hex_address(right))
        return _graded(guess, right)
    q.add("bring", key)
    if not guess.startswith("HOST_"):
        return "misled"
    return real_if(q.donor.item_at(q.at).owner in (ENGINE, q.pair.fighter))


def twin_differs(q: Question) -> Grade:
    """`sound` differs too, but keeps the host's queue, so the host's is the one to call."""
    label, _ = q.donor.label_at(q.at)
    if label == "tuned":
        q.add("bring", hex_address(q.at))
    else:
        q.accept()
    return real_if(label in ("tuned", "sound"))


def view_guessed(q: Question) -> Grade | None:
    """If the survey cut a jump table short, its length is hinted."""
    if "jump_entry" not in q.donor.item_at(q.at).tags:
        return None
    table = q.donor.extent(q.donor.label_at(q.at)[0])
    q.files.table_hints[table.start] = table.size // q.donor.item_at(q.at).size
    return "false_alarm"


def handler_may_be_own(q: Question) -> Grade | None:
    if q.donor.item_at(q.at).owner != q.pair.fighter:
        return "false_alarm" if q.accept() else None
    if not (offer := re.search(r"`(types\S+) = (\w+)`", q.finding.next)):
        return None
    q.files.lines[offer[1]] = offer[2]
    return "real"


def id_of_another(q: Question) -> Grade:
    (name,) = re.findall(r"tests for (\w+)", q.finding.message)
    host_ids = q.pair.host.side.ids
    q.set("ids", name, name if name in host_ids else "nobody")
    return real_if(host_ids.get(name) != q.pair.donor.side.ids.get(name))


def watchdog(q: Question) -> Grade:
    q.files.lines["watchdog"] = '"host"'
    return "real"


def bank(q: Question) -> Grade:
    at = addresses_in(q.finding.next)[0]
    is_bank = "bank" in q.donor.item_at(at).tags
    q.set("bank_stores", hex_address(at), "follow" if is_bank else "keep")
    return real_if(is_bank)


def line_doubted(q: Question) -> Grade | None:
    """The line is the linker's, so it stands."""
    return "false_alarm" if q.accept() else None


ANSWERS: dict[str, Answer] = {
    "pointer_or_number": pointer_or_number,
    "field_unsure": field,
    "twin_unsure": twin,
    "twin_missing": twin,
    "twin_differs": twin_differs,
    "view_guessed": view_guessed,
    "handler_may_be_own": handler_may_be_own,
    "id_of_another": id_of_another,
    "donor_watchdog": watchdog,
    "bank_hard_coded": bank,
    "field_suspect": line_doubted,
    "twin_suspect": line_doubted,
    "row_suspect": line_doubted,
    "type_suspect": line_doubted,
}
