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
    as_it_is,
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
        places = [q.at, *(q.finding.sites or addresses_in(q.finding.message.partition(", at ")[2]))]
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
    if q.donor.label_at(q.at)[0] == "tuned" and ". It has " in q.finding.message:
        return twin_differs(q)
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
    """Dead code is right in any view. Live code is named as an entry."""
    item = q.donor.item_at(q.at)
    if "dead" in item.tags:
        return as_it_is(q)
    if item.kind != "instruction":
        return None
    q.needs("hints.entries")
    q.files.entries.append(item.address)
    return "real"


def offsets_in_data(q: Question) -> Grade:
    """The linker marks each word of the fighter's data that is an offset in the struct."""
    q.needs('fields."OFFSET@ADDRESS"')
    words = q.donor.tagged("field", q.pair.fighter)
    q.accept()
    for word in words:
        offset = int.from_bytes(q.pair.donor.plain[word.address : word.range.end])
        key = f'fields."{offset:#04x}@{hex_address(word.address)}"'
        q.files.lines[key] = f'"{q.pair.field(offset):#04x}"'
    return real_if(words)


def handler_may_be_own(q: Question) -> Grade | None:
    if q.donor.item_at(q.at).owner != q.pair.fighter:
        return as_it_is(q)
    if not (offer := re.search(r"`(types\S+) = (\w+)`", q.finding.next)):
        return None
    q.write(offer[1], offer[2])
    return "real"


def id_of_another(q: Question) -> Grade:
    (name,) = re.findall(r"tests for (\w+)", q.finding.message)
    host_ids = q.pair.host.side.ids
    q.set("ids", name, name if name in host_ids else "nobody")
    return real_if(host_ids.get(name) != q.pair.donor.side.ids.get(name))


def watchdog(q: Question) -> Grade:
    q.write("watchdog", '"host"')
    return "real"


def bank(q: Question) -> Grade:
    at = addresses_in(q.finding.next)[0]
    is_bank = "bank" in q.donor.item_at(at).tags
    q.set("bank_stores", hex_address(at), "follow" if is_bank else "keep")
    return real_if(is_bank)


def tiles_do_not_fit(q: Question) -> Grade | None:
    """The host has no blank tile in the portraits' bank, and the port does without a portrait."""
    bank = q.donor.tiles[f"{q.pair.fighter} portrait"][0] >> 16
    offer = re.search(r"keep_sprites = (\[[^]]+\])", q.finding.next)
    if not offer or not re.search(rf"\bbank {bank}\b", q.finding.message):
        return None
    q.write("keep_sprites", offer[1])
    return "real"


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
    "tiles_do_not_fit": tiles_do_not_fit,
    "offsets_in_data": offsets_in_data,
    "palette_differs": as_it_is,  # both games load palettes alike
    # The lines that these doubt are the linker's.
    "field_suspect": as_it_is,
    "twin_suspect": as_it_is,
    "row_suspect": as_it_is,
    "type_suspect": as_it_is,
}
