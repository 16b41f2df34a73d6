"""Findings and gaps about a fighter's tiles, formats and banks."""

from collections.abc import Iterator

from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.sprites import BANK_TILES, Block
from port.core.address import hex_address
from port.core.ranges import merged, total, without
from port.core.result import Finding, Gap
from port.core.words import counted, some
from port.fighters.contents.banks import BankStore
from port.graphics.census import lazy_graphics
from port.graphics.demand import Sprite, spell_range
from port.graphics.hazards import of_blocks
from port.plan.model import Blocked, unused_line
from port.plan.newcomer import Newcomer
from port.study.graphics.art import Art, SpriteGroup


def findings(newcomer: Newcomer, art: Art) -> Iterator[Finding]:
    yield from _sources(newcomer, art)
    yield from _formats(newcomer, art)
    yield from _groups(newcomer, art)
    yield from _hard_coded(newcomer, art)
    yield from _palettes(newcomer, art)
    yield from _unused(newcomer, art)
    shapes = {(w.code, w.attributes & 0xFF00): w for group in art.sprites for w in group.words}
    blocks = [Block(w.code, w.attributes) for w in shapes.values()]
    if not any(block.crosses_column for block in blocks):
        return
    sprites = [Sprite(block, w.address) for block, w in zip(blocks, shapes.values(), strict=True)]
    # The donor draws such blocks in the same way, and no piece is seated across a bank's end.
    for found in of_blocks(sprites, blocks):
        if found.code == "crosses_column":
            place = f"{newcomer.key} {found.place}"
            yield Finding(found.code, found.severity, place, found.message, found.next)


def gaps(newcomer: Newcomer, art: Art) -> Iterator[Gap]:
    key = newcomer.key
    if art.sprites:
        why = f"only declared records were followed; list other tiles as tiles under [{key}]"
        yield Gap(f"{key}: sprites that its code draws", why, needed=False)
    if unread := [d.format for d in art.differences if not d.blocks]:
        why = "the host declares no such format, so it is taken to read them as the donor does"
        yield Gap(f"{key}: the layout of {some(unread)}", why, needed=False)
    if not art.palettes:
        why = "no format has palettes = true; they come along only if its rows lead to them"
        yield Gap(f"{key}: its palettes", why, needed=False)
    if not (art.donor_field and any(path.field is not None for path in art.donor_field.loads)):
        why = "the struct field that holds the donor's bank was not found"
        yield Gap(f"{key}: banks that its code sets", why, needed=False)


def own_bank(newcomer: Newcomer, art: Art) -> int:
    """In the donor: as declared, or given, or else that of the first range given."""
    if art.bank_word is not None:
        return (art.bank_word >> 13 & 3) | (4 if art.bank_word & 0x9000 else 0)
    entry = newcomer.entry
    first = entry.tiles[0].start // BANK_TILES if entry.tiles else 0
    return first if entry.donor_bank is None else entry.donor_bank


def bank_stores(newcomer: Newcomer, art: Art) -> list[BankStore]:
    stores = art.donor_field.stores if art.donor_field else ()
    return [store for store in stores if newcomer.moved(store.address) is not None]


def can_do_without(newcomer: Newcomer, group: SpriteGroup) -> bool:
    """So they stay as they are if their bank has no room."""
    return group.is_portrait and "portraits" in newcomer.entry.without


def kept(newcomer: Newcomer, group: SpriteGroup) -> Finding:
    records = counted(len(group.words), f"{group.format} record")
    message = f"The codes of {records} stay as they are, and draw the host's tiles."
    return Finding("sprites_kept", "warning", newcomer.key, message, "")


def keep_line(newcomer: Newcomer, *names: str) -> str:
    return f"{_line('keep_sprites', *newcomer.entry.keep_sprites, *names)} under [{newcomer.key}]"


def keep_advice(newcomer: Newcomer, name: str) -> str:
    return f"To leave such records as they are, write {keep_line(newcomer, name)}."


def left_behind(newcomer: Newcomer, what: str, address: int) -> Blocked:
    return Blocked(
        "art_left_behind",
        newcomer.key,
        f"It draws with {what} that are not among the bytes it brings, the first at "
        f"{hex_address(address)} of the donor.",
        f"Add them to bring under [{newcomer.key}].",
    )


def _line(key: str, *given: str) -> str:
    names = ", ".join(f'"{each}"' for each in dict.fromkeys(given))
    return f"{key} = [{names}]"


def _sources(newcomer: Newcomer, art: Art) -> Iterator[Finding]:
    entry, key = newcomer.entry, newcomer.key
    if not art.sprites and entry.tiles is None:
        why = (
            "Its rows lead to no sprite record" if art.declared else "No sprite format is declared"
        )
        failed = f" No format was inferred for {some(art.not_inferred)}." * bool(art.not_inferred)
        yield Finding(
            "tiles_unknown",
            "blocker",
            key,
            f"{why}, so its tiles are not known.{failed}",
            f'Add tiles = ["START:END"] under [{key}], or tiles = [] to copy none. `portkernel '
            "tiles --object-ram DUMP --list ranges` reads them from the running donor. "
            f"`portkernel layouts {entry.donor}` shows where each reader was lost.",
        )
    elif entry.tiles:
        shift = entry.tile_shift
        where = f"lie {shift:#x} past their codes in the donor" if shift else "keep their codes"
        yield Finding(
            "tile_codes_not_rewritten",
            "warning",
            key,
            f"The {counted(total(merged(entry.tiles)), 'tile')} given by range {where}. No code "
            "that names them was rewritten, and no difference in bias was allowed for.",
            "If the host adds another bias than the donor, give the host's less the donor's as "
            f"tile_shift under [{key}]. Look at the result in an emulator.",
        )
    elif not art.sprites:
        message = "No tile was copied: it draws whatever the host has at its codes."
        yield Finding("no_tiles_copied", "warning", key, message, "")


def _formats(newcomer: Newcomer, art: Art) -> Iterator[Finding]:
    key, accepted = newcomer.key, newcomer.entry.accept_formats
    troubles = [("formats_differ", d.format, d.how) for d in art.differences if d.blocks]
    for name in dict.fromkeys(
        stop.format for stop in art.stops if stop.format not in (None, "code")
    ):
        first, *rest = (stop for stop in art.stops if stop.format == name)
        more = f" and {counted(len(rest), 'other place')}" if rest else ""
        how = (
            f"could not be read at {hex_address(first.at)} ({first.reason}){more}, so tile codes "
            "that lie beyond were not rewritten"
        )
        troubles.append(("records_unread", name or "", how))
    for code, name, how in troubles:
        step = (
            "Correct the declaration if it is wrong. To copy such records all the same, write "
            f"{_line('accept_formats', *accepted, name)} under [{key}]."
        )
        if name in accepted:
            message = f"The format {name} {how}. The config accepts that; nothing was converted."
            yield Finding(code, "warning", key, message, "")
        else:
            yield Finding(code, "blocker", key, f"The format {name} {how}.", step)


def _groups(newcomer: Newcomer, art: Art) -> Iterator[Finding]:
    entry, key = newcomer.entry, newcomer.key
    for group in art.sprites:
        records = counted(len(group.words), f"{group.format} record")
        if group.format in entry.keep_sprites:
            yield kept(newcomer, group)
        elif group.narrow:
            message = f"The codes of {records} are bytes, which cannot name moved tiles."
            yield Finding(
                "narrow_codes", "blocker", key, message, keep_advice(newcomer, group.format)
            )
        elif group.bank is None and entry.donor_bank is None:
            yield Finding(
                "bank_unknown",
                "blocker",
                key,
                f"Nothing says from which bank the donor draws {records}.",
                f"Add donor_bank = N under [{key}], or declare the donor's bank_table.",
            )
    used = {group.format for group in art.sprites}
    if unknown := [name for name in entry.keep_sprites if name not in used]:
        message = f"keep_sprites names {some(unknown)}, which the fighter does not draw with."
        step = f"Its sprite formats: {some(sorted(used)) or 'none'}."
        yield Finding("unknown_format", "blocker", key, message, step)


def _hard_coded(newcomer: Newcomer, art: Art) -> Iterator[Finding]:
    key, settled = newcomer.key, newcomer.entry.bank_stores
    stores = bank_stores(newcomer, art)
    for store in stores:
        choice = settled.get(store.address)
        if choice == "keep" or (choice == "follow" and store.operand):
            continue
        own = store.value == art.bank_word
        follow = '"follow" if it draws its own tiles, or ' if store.operand else ""
        line = f'"{hex_address(store.address)}" = "{"follow" if own and follow else "keep"}"'
        yield Finding(
            "bank_hard_coded",
            "blocker",
            key,
            f"`{store.text}` at {hex_address(store.address)} of the donor sets a tile bank, "
            f"{'the' if own else 'not the'} fighter's own.",
            f'Add {line} under [{key}.bank_stores]: {follow}"keep" to draw from that bank of the '
            "host.",
        )
    for address in sorted(set(settled) - {store.address for store in stores}):
        message = f"bank_stores names {hex_address(address)}, where no moved code sets a bank."
        yield Finding("unknown_bank_store", "blocker", key, message, "Drop that line.")


def _unused(newcomer: Newcomer, art: Art) -> Iterator[Finding]:
    entry = newcomer.entry
    troubled = {d.format for d in art.differences if d.blocks} | {stop.format for stop in art.stops}
    for name in (name for name in entry.accept_formats if name not in troubled):
        yield unused_line(newcomer.key, "accept_formats", name, "is no format that blocks")
    asked = any(g.bank is None for g in art.sprites) or (entry.tiles and art.bank_word is None)
    if entry.donor_bank is not None and not asked:
        overruled = art.sprites or entry.tiles
        why = "is overruled by the bank that the donor declares" if overruled else "moves no tile"
        yield unused_line(newcomer.key, "donor_bank", str(entry.donor_bank), why)
    for span in entry.tiles or ():
        drawn = lazy_graphics(newcomer.donor)[span.start * TILE_SIZE : span.end * TILE_SIZE]
        if drawn and not drawn.strip(b"\xff"):
            yield unused_line(newcomer.key, "tiles", spell_range(span), "is blank in the donor")


def _palettes(newcomer: Newcomer, art: Art) -> Iterator[Finding]:
    if left := without(art.palettes, (move.range for move in newcomer.moves)):
        if newcomer.resolve(left[0].start) is None:
            yield left_behind(newcomer, "palettes", left[0].start).finding
        else:
            message = f"Its palettes at {hex_address(left[0].start)} of the donor are the host's."
            step = f"To keep the donor's colours, add them to bring under [{newcomer.key}]."
            yield Finding("palettes_shared", "warning", newcomer.key, message, step)
