"""Findings for a build whose tile numbers need bit 18."""

import functools
from collections.abc import Iterator

from port.boards.cps2.profiles import Y_BIT_15, Profile
from port.boards.cps2.sprites import BANK_TILES, STOCK_TILES
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.result import Finding, Gap
from port.core.words import some
from port.fighters.contents.banks import STOCK_BITS, BankField
from port.plan.draft import Draft


def needs_its_board(key: str, board: Profile) -> Finding:
    stock = "ends the sprite list at them" if board.bit_18 == Y_BIT_15 else "draws other tiles"
    return Finding(
        "needs_enlarged_board",
        "warning",
        key,
        f"Its tiles need bit 18, which only a {board.title} board has. No emulator that portkernel "
        f"drives can run this build, so it was never seen to work: stock MAME {stock}.",
        f"Run it only in an emulator or core made for {board.title}.",
    )


def report(draft: Draft, key: str, board: Profile, field: BankField | None, bank: int) -> None:
    draft.report(needs_its_board(key, board))
    if board.bit_18 == Y_BIT_15:
        message = (
            f"On {board.title} only X = Y = 0x8000 ends the sprite list. How the host ends its "
            "list was not examined."
        )
        step = "Patch the host's end marker if it sets only Y."
        draft.report(Finding("list_end_differs", "review", key, message, step))
    if bank * BANK_TILES >= STOCK_TILES:
        # Later steps may patch the masks.
        draft.last_steps.append(functools.partial(_check_masks, key, board, field))


def _check_masks(key: str, board: Profile, field: BankField | None, draft: Draft) -> None:
    bit = f"Y bit {board.bit_18.bit_length() - 1}"
    what = f"{key}: whether the host's sprite code carries {bit}"
    paths = (*field.loads, *field.draws) if field else ()
    found = list(dict.fromkeys(_dropped(key, bit, board, field, draft))) if field else []
    draft.report_all(found)
    if not field or not field.draws:
        draft.gaps.append(Gap(what, "no read of a bank from the host's bank table was followed"))
    elif lost := [hex_address(path.read) for path in paths if path.end == "lost"]:
        draft.gaps.append(Gap(what, f"the bank was lost from sight after {some(lost)}"))
    elif not found:
        reads = some(list(dict.fromkeys(hex_address(path.read) for path in paths)))
        draft.examined.append(
            f"{key}: no mask drops {bit} between the reads at {reads} and a store"
        )
        why = "the bank was followed only as far as its first stores, and nothing was run"
        draft.gaps.append(Gap(f"{what} on other paths", why, needed=False))


def _dropped(
    key: str, bit: str, board: Profile, field: BankField, draft: Draft
) -> Iterator[Finding]:
    for path in (*field.loads, *field.draws):
        for address, kept, text in path.masks:
            # A mask that drops the stock bank too is about something else at that offset.
            if kept & board.bit_18 or not kept & STOCK_BITS:
                continue
            place = hex_address(address)
            if draft.edits.under(Range(address, address + 4)):
                message = f"`{text}` at {place} dropped {bit}. This build changes it, unchecked."
                yield Finding("bank_mask_changed", "warning", key, message, "")
            else:
                yield Finding(
                    "bank_bit_dropped",
                    "blocker",
                    key,
                    f"The host's `{text}` at {place} drops {bit}, which is tile bit 18.",
                    f'Replace it, with at = "{place}" under [patches.bank_mask] or a hook. Clip '
                    "the coordinate first, or a negative one will set that bit.",
                )
