"""Rewriting what is no address: struct fields, ids and the watchdog instruction."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from port.core.address import hex_address, parse_address
from port.core.ranges import Range
from port.core.words import some
from port.m68k.decode import decode
from port.m68k.forms import Mode
from port.m68k.text import text
from port.measure.fighters import fighter_id
from port.measure.rom import Rom
from port.plan.fighter.assumptions import watchdog_of
from port.plan.fighter.config import parse_offset
from port.plan.fighter.copy import Copy
from port.plan.fighter.model import FieldSite, IdSite, Study
from port.plan.fighter.newcomer import Newcomer
from port.plan.fighter.voice import Voice

NOBODY = "nobody"
NOP = bytes.fromhex("4e71")
_ONLY_FLAGS = ("cmp", "cmpi", "cmpa", "tst", "btst")


def rewrite_fields(newcomer: Newcomer, study: Study, copy: Copy, voice: Voice) -> None:
    """A bare offset settles the operands that are not sure. With an address it overrules."""
    given = {
        (parse_offset(offset), _site(newcomer, at)): (key, parse_offset(new))
        for key, new in newcomer.entry.fields.items()
        for offset, _, at in [key.partition("@")]
    }
    used: set[str] = set()
    open_sites: dict[tuple[int, int | None], list[FieldSite]] = defaultdict(list)
    for site in study.fields:
        sure = site.host if site.confidence == "sure" else None
        found = given.get((site.offset, site.at)) or given.get((site.offset, None))
        key, new = found or ("", sure)
        used.add(key)
        if sure is not None and new != sure and "@" not in key:
            line = f'fields."{_offset(site.offset)}@{hex_address(site.at)}" = "{_offset(new or 0)}"'
            message = f"Field {key} is surely the host's {_offset(sure)} here, and stays so"
            voice.say(
                "field_kept", "warning", site.at, message, f"to overrule it, {voice.add(line)}"
            )
            new = sure
        if new is None:
            open_sites[site.offset, site.host].append(site)
        elif new != site.offset:
            _put_field(site, new, copy, voice)
    for (offset, host), sites in open_sites.items():
        split = sum(other == offset for other, _ in open_sites) > 1
        for group in [[site] for site in sites] if split else [sites]:
            key = _offset(offset) + f"@{hex_address(group[0].at)}" * split
            guess = "HOST_OFFSET" if host is None else _offset(host)
            verdict = f"may be the host's {guess} ({group[0].confidence})"
            message = f"Field {_offset(offset)}, at {some([hex_address(s.at) for s in group], 4)}, "
            message += "has no known twin" if host is None else verdict
            line = voice.add(f'fields."{key}" = "{guess}"')
            remedy = f"read how the host uses it, or find it a free offset. Then, {line}"
            voice.say("field_unsure", "blocker", group[0].at, message, remedy)
    for key in sorted(newcomer.entry.fields.keys() - used):
        voice.unused("fields", key, "names no operand")


def _put_field(site: FieldSite, new: int, copy: Copy, voice: Voice) -> None:
    if site.width and -(1 << 8 * site.width - 1) <= new < 1 << 8 * site.width - 1:
        copy.put(site.operand, new.to_bytes(site.width, signed=True))
    else:
        message = (
            f"Field {_offset(site.offset)} becomes {_offset(new)}, which this form cannot hold"
        )
        voice.ask("field_out_of_reach", "blocker", site.at, message, "Replace it with a hook")


def rewrite_ids(
    newcomer: Newcomer, host: Rom, along: Mapping[int, int], study: Study, copy: Copy, voice: Voice
) -> None:
    """`along` has the new id of each fighter that this build takes from the same donor."""
    given = {
        (fighter_id(newcomer.donor, who), _site(newcomer, at)): key
        for key in newcomer.entry.ids
        for who, _, at in [key.partition("@")]
    }
    names = newcomer.donor.game.fighters if newcomer.donor.game else {}
    known, used = {**along, newcomer.donor_id: newcomer.host_id}, set()
    for site in study.ids:
        key = given.get((site.fighter, site.at))
        key = key or (given.get((site.fighter, None)) if site.sure else None)
        who = names.get(site.fighter, f"{site.fighter:#04x}")
        what = f"`{site.text}` {'stores the id of' if site.stores else 'tests for'} {who}"
        if key:
            used.add(key)
            new = newcomer.entry.ids[key]
            _put_id(site, -1 if new == NOBODY else fighter_id(host, new), what, copy, voice)
        elif site.sure and site.fighter in known:
            _put_id(site, known[site.fighter], what, copy, voice)
        elif site.sure:
            lines = [
                f'ids."{who}" = "HOST_FIGHTER"',
                *[f'ids."{who}" = "{NOBODY}"'] * (not site.stores),
            ]
            message = f"{what}, whom this build does not bring"
            voice.say("id_of_another", "blocker", site.at, message, voice.add(*lines))
        elif known.get(site.fighter) != site.fighter:
            new = f"{known[site.fighter]:#04x}" if site.fighter in known else NOBODY
            line = voice.add(f'ids."{who}@{hex_address(site.at)}" = "{new}"')
            advice = f"If what it reads is the plain id, {line}"
            voice.ask("id_unsure", "blocker", site.at, f"Perhaps {what}", advice)
    for key in sorted(newcomer.entry.ids.keys() - used):
        voice.unused("ids", key, "names no comparison")


def _put_id(site: IdSite, new: int, what: str, copy: Copy, voice: Voice) -> None:
    """-1 fills the operand with ones, which is no fighter's id."""
    if new == site.fighter:
        return
    if site.operand and new < 1 << 8 * site.operand.size and not (site.stores and new < 0):
        copy.put(site.operand.start, new.to_bytes(site.operand.size, signed=new < 0))
    else:
        message = f"{what}, in a form that cannot hold the new id"
        voice.ask("id_not_rewritten", "blocker", site.at, message, "Replace it with a hook")


def swap_watchdogs(newcomer: Newcomer, host: Rom, study: Study, voice: Voice) -> Iterator[Range]:
    """The donor's watchdog instructions that are to give way to the host's."""
    ours, theirs = watchdog_of(newcomer.donor), watchdog_of(host)
    harmless = len(theirs) <= len(ours) and all(map(_sets_only_flags, (ours, theirs or ours)))
    for at in study.watchdogs if ours != theirs else ():
        instruction = decode(ours + bytes(8), at, at)
        message = f"`{text(instruction) if instruction else ours.hex()}` is the donor's watchdog "
        message += "instruction, which does not feed the host's. No emulator shows the difference"
        lines = ['watchdog = "host"'] * harmless + ['watchdog = "keep"']
        if newcomer.entry.watchdog is None:
            voice.say("donor_watchdog", "review", at, message, voice.add(*lines))
        elif newcomer.entry.watchdog == "keep":
            voice.say("donor_watchdog", "note", at, message, "")
        elif harmless:
            yield Range(at, at + len(ours))
        else:
            message = "The host's watchdog instruction is longer than the donor's, or one of them "
            message += "changes more than the flags"
            remedy = 'use a hook, and set watchdog = "keep"'
            voice.say("watchdog_not_swapped", "blocker", at, message, remedy)


def _sets_only_flags(code: bytes) -> bool:
    found = decode(code, 0)
    if found is None or found.length != len(code) or found.name not in _ONLY_FLAGS:
        return False
    return not any(operand.mode in (Mode.POSTINC, Mode.PREDEC) for operand in found.operands)


def _site(newcomer: Newcomer, place: str) -> int | None:
    return parse_address(place, newcomer.donor.labels) if place else None


def _offset(offset: int) -> str:
    return f"{'-' * (offset < 0)}{abs(offset):#04x}"
