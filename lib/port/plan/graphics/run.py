"""Move each newcomer's tiles, and rewrite the codes and the bank that name them."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.boards.cps2.sprites import BANK_TILES, STOCK_TILES, Block
from port.core.address import hex_address
from port.core.ranges import Range, merged
from port.core.result import Finding
from port.core.words import counted
from port.fighters.discovery.run import known_game
from port.games.records import IdTable
from port.graphics.census import lazy_graphics
from port.graphics.demand import spell, spell_range
from port.graphics.model import TileMove
from port.graphics.seating import Group, Piece, cut, destinations, joined_blocks, moved
from port.plan.draft import Draft
from port.plan.graphics import doubts, enlarged
from port.plan.graphics.seat import Room, Seated, Share, no_room, seat_shares
from port.plan.model import Blocked, CopiedFrom, TileEdit
from port.plan.newcomer import Newcomer
from port.study.graphics.art import Art, SpriteGroup, art_of

_BANK_BITS = 0xF000  # of a Y word, on any board


def plan_graphics(draft: Draft, newcomers: Sequence[Newcomer]) -> None:
    for newcomer in newcomers:
        with draft.step(newcomer.key):
            art = art_of(newcomer.donor, newcomer.donor_id, draft.host, newcomer.roots)
            _move(draft, newcomer, art)


def _move(draft: Draft, newcomer: Newcomer, art: Art) -> None:
    entry, key = newcomer.entry, newcomer.key
    draft.report_all(doubts.findings(newcomer, art))
    draft.gaps += doubts.gaps(newcomer, art)
    drawn = [group for group in art.sprites if group.format not in entry.keep_sprites]
    if any(_home(newcomer, group) is None for group in drawn) or not (drawn or entry.tiles):
        return
    staying = [group for group in drawn if _host_has(draft.host, newcomer, group)]
    room = Room.of(draft, f"{key}.tiles")
    banks = None if entry.host_bank is None else [entry.host_bank]
    groups, shares, seated = _seat(room, newcomer, art, [g for g in drawn if g not in staying])
    spared = [g for g in drawn if g not in staying and doubts.can_do_without(newcomer, g)]
    if seated is None and spared:
        drawn = [group for group in drawn if group not in spared]
        groups, shares, seated = _seat(room, newcomer, art, [g for g in drawn if g not in staying])
        draft.report_all(doubts.kept(newcomer, group) for group in spared)
    if seated is None:
        fixed = [g.format for bank, members in groups.items() if bank is not None for g in members]
        keep = (
            f"write {doubts.keep_line(newcomer, *fixed)} to leave those of a fixed bank as they are"
        )
        raise no_room(room, key, shares, banks, *([keep] if fixed else []))
    _copy(room, newcomer, seated.all)
    places = [(group, _in_place) for group in staying]
    for members, moves in zip(groups.values(), seated.moves, strict=False):
        places += [(group, functools.partial(moved, moves)) for group in members]
    codes = _codes(newcomer, places)
    if any(share.bank is None for share in shares):
        codes |= _bank_stores(room, newcomer, art, seated.bank)
        _bank_row(room, newcomer, art, seated.bank)
    draft.edits.amend(_in_build(newcomer, codes))
    draft.examined.append(_summary(key, seated, sum(len(group.words) for group in drawn)))
    if any(move.to >= STOCK_TILES for move in seated.all):
        enlarged.report(draft, key, room.board, art.host_field, seated.bank)


def _seat(
    room: Room, newcomer: Newcomer, art: Art, moving: Iterable[SpriteGroup]
) -> tuple[dict[int | None, list[SpriteGroup]], list[Share], Seated | None]:
    groups, bank = _by_host_bank(moving), newcomer.entry.host_bank
    shares = [Share(home, _pieces(newcomer, members)) for home, members in groups.items()]
    shares += _given(newcomer, art)
    banks = None if bank is None else [bank]
    return groups, shares, room.choose(lambda free: seat_shares(shares, free, banks))


def _in_place(tile: int) -> int:
    return tile


def _home(newcomer: Newcomer, group: SpriteGroup) -> int | None:
    """The donor's bank of these sprites."""
    return newcomer.entry.donor_bank if group.bank is None else group.bank


def _base(newcomer: Newcomer, group: SpriteGroup) -> int:
    return (_home(newcomer, group) or 0) * BANK_TILES


def _host_has(host: Rom, newcomer: Newcomer, group: SpriteGroup) -> bool:
    """Siblings often keep the same effects at the same numbers of a fixed bank."""
    if group.host_bank is None or group.host_bank != group.bank:
        return False
    base = _base(newcomer, group)
    spans = [slice((base + r.start) * TILE_SIZE, (base + r.end) * TILE_SIZE) for r in group.tiles]
    theirs, ours = lazy_graphics(host), lazy_graphics(newcomer.donor)
    painted = any(ours[span].strip(b"\xff") for span in spans)  # blank tiles may be seated on
    return painted and all(theirs[span] == ours[span] for span in spans)


def _by_host_bank(groups: Iterable[SpriteGroup]) -> dict[int | None, list[SpriteGroup]]:
    """Fixed banks first, since they have no choice."""
    found: dict[int | None, list[SpriteGroup]] = {}
    for group in sorted(groups, key=lambda group: group.host_bank is None):
        found.setdefault(group.host_bank, []).append(group)
    return found


def _pieces(newcomer: Newcomer, groups: Sequence[SpriteGroup]) -> Group:
    """By their full numbers in the donor."""
    pieces: list[Piece] = []
    for group in groups:
        base = _base(newcomer, group)
        pieces += (tuple(Range(r.start + base, r.end + base) for r in p) for p in group.pieces)
    if len(groups) > 1:  # records of several formats may draw the same tiles
        pieces = joined_blocks({t for r in p for t in range(r.start, r.end)} for p in pieces)
    return Group(pieces)


def _given(newcomer: Newcomer, art: Art) -> Iterator[Share]:
    """The config's ranges. Those in the fighter's bank follow it; the others keep their bank."""
    entry = newcomer.entry
    if not entry.tiles:
        return
    own = doubts.own_bank(newcomer, art)
    shares: dict[int, list[TileMove]] = {}
    for tiles in cut(merged(entry.tiles), BANK_TILES):
        bank, code = divmod(tiles.start, BANK_TILES)
        code = (code + entry.tile_shift * (bank == own)) % BANK_TILES
        if code + tiles.size > BANK_TILES:
            message = f"tile_shift moves {spell_range(tiles)} across the end of its bank."
            raise Blocked("bad_tile_shift", newcomer.key, message, "Split the range there.")
        shares.setdefault(bank, []).append(TileMove(tiles.start, tiles.end, code))
    for bank, moves in shares.items():
        yield Share(None if bank == own else bank, Group(), tuple(moves))


def _copy(room: Room, newcomer: Newcomer, moves: Sequence[TileMove]) -> None:
    tiles = lazy_graphics(newcomer.donor)
    if beyond := [move for move in moves if move.end * TILE_SIZE > tiles.size]:
        raise Blocked(
            "tiles_absent",
            newcomer.key,
            f"It draws tiles up to {spell(beyond[0].end - 1)}, and the graphics of "
            f"{newcomer.entry.donor} end at {spell(tiles.size // TILE_SIZE)}.",
            f"Check tiles and donor_bank under [{newcomer.key}], and the donor's bank table.",
        )
    room.claim(moves)
    for move in moves:
        data = tiles[move.start * TILE_SIZE : move.end * TILE_SIZE]
        source = CopiedFrom(newcomer.entry.donor, move.start)
        room.draft.tile_edits.append(TileEdit(move.to, data, room.purpose, source))


def _codes(
    newcomer: Newcomer, places: Iterable[tuple[SpriteGroup, Callable[[int], int]]]
) -> dict[int, bytes]:
    """The word to store, by its place in the donor. The engine adds its bias in 16 bits."""
    codes: dict[int, bytes] = {}
    for group, place in places:
        base = _base(newcomer, group)
        new = {code: place(base + code) for code in {word.code for word in group.words}}
        for address, code, _ in () if group.narrow else group.words:
            stored = (new[code] - group.host_bias & 0xFFFF).to_bytes(2)
            if codes.setdefault(address, stored) != stored:
                raise Blocked(
                    "tile_code_shared",
                    newcomer.key,
                    f"The tile code at {hex_address(address)} is drawn with two biases or from "
                    "two banks, and one word cannot follow both tiles.",
                    doubts.keep_advice(newcomer, group.format),
                )
    return codes


def _in_build(newcomer: Newcomer, codes: dict[int, bytes]) -> dict[int, bytes]:
    placed, shift, block = {}, 0, Range(0, 0)
    for address in sorted(codes):
        if address not in block:
            if not (move := next((m for m in newcomer.moves if address in m.range), None)):
                raise doubts.left_behind(newcomer, "sprite records", address)
            shift, block = move.shift, move.range
        placed[newcomer.displaced.get(address, address + shift)] = codes[address]
    return placed


def _bank_word(room: Room, bank: int) -> int:
    return room.board.entry(Block(bank * BANK_TILES)).y


def _bank_stores(room: Room, newcomer: Newcomer, art: Art, bank: int) -> dict[int, bytes]:
    """The top byte of each constant that the config says is the fighter's own bank."""
    return {
        store.operand: bytes([(store.value & ~_BANK_BITS | _bank_word(room, bank)) >> 8 & 0xFF])
        for store in doubts.bank_stores(newcomer, art)
        if store.operand and newcomer.entry.bank_stores.get(store.address) == "follow"
    }


def _bank_row(room: Room, newcomer: Newcomer, art: Art, bank: int) -> None:
    draft, key, game = room.draft, newcomer.key, known_game(room.draft.host)
    word = (art.bank_word or 0) & ~_BANK_BITS | _bank_word(room, bank)
    tables: Sequence[IdTable] = game.tables if game else ()
    table = next((t for t in tables if game and t.name == game.bank_table), None)
    if game and table:
        row = draft.labels.get(table.name, table.address) + table.stride * (
            newcomer.host_id // game.id_step
        )
        draft.patch(f"{key}.bank", row, word.to_bytes(2)[: table.row_size], table.view)
    elif newcomer.entry.host_bank is None:
        raise Blocked(
            "no_bank_table",
            key,
            f"Its tiles fit bank {bank}, but the host declares no bank table to say so in.",
            f"Declare bank_table under [sets.{draft.config.host}.game] in port.toml, or add "
            f"host_bank = {bank} under [{key}] and make the host use that bank yourself.",
        )
    else:
        message = f"Its tiles are in bank {bank}, and nothing was written to make the host use it."
        step = f"See that its sprites get the bits {word:#06x} in their Y word."
        draft.report(Finding("bank_not_written", "warning", key, message, step))


def _summary(key: str, seated: Seated, words: int) -> str:
    tiles = merged(destinations(seated.all))
    count = counted(sum(span.size for span in tiles), "tile")
    span = f" within {spell_range(Range(tiles[0].start, tiles[-1].end))}" if tiles else ""
    return f"{key}: {count} copied{span}, and {counted(words, 'tile code')} rewritten"
