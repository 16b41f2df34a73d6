"""Rewrite the fighter ids that a ported fighter's code tests for or stores."""

from collections.abc import Collection

from port.analysis.rom import Rom
from port.core.address import hex_address
from port.fighters.lookup import fighter_id
from port.plan.config.fighter import NOBODY
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.relocate.blocks import BlockCopy
from port.study.fighter.model import FighterStudy, IdSite


def rewrite_ids(
    newcomer: Newcomer,
    host: Rom,
    everyone: Collection[Newcomer],
    study: FighterStudy,
    copy: BlockCopy,
    reporter: Reporter,
) -> None:
    along = {n.donor_id: n.host_id for n in everyone if n.entry.donor == newcomer.entry.donor}
    cast = {*(host.game.fighters if host.game else ()), *(n.host_id for n in everyone)}
    given = {
        (fighter_id(newcomer.donor, who), newcomer.site(at)): key
        for key in newcomer.entry.ids
        for who, _, at in [key.partition("@")]
    }
    names = newcomer.donor.game.fighters if newcomer.donor.game else {}
    gone = {n.host_id for n in everyone}
    by_name = {name: id for id, name in host.game.fighters.items()} if host.game else {}
    both = {id: by_name[name] for id, name in names.items() if name in by_name}
    known = {id: there for id, there in both.items() if there not in gone}
    known, used = {**known, **along, newcomer.donor_id: newcomer.host_id}, set()
    for site in study.ids:
        key = given.get((site.fighter, site.at))
        key = key or (given.get((site.fighter, None)) if site.sure else None)
        who = names.get(site.fighter, f"{site.fighter:#04x}")
        does = "stores the id of" if site.stores else "tests for"
        what = f"`{site.text}` {'reads the row of' if site.row else does} {who}"
        if key:
            used.add(key)
            said = newcomer.entry.ids[key]
            id = -1 if said == NOBODY else fighter_id(host, said)
            _put_id(site, id, what, copy, reporter)
            if id not in (-1, *cast):
                message = f"{what}, and is given {id:#04x}, which no fighter of the build has"
                reporter.ask("id_of_nobody", "review", site.at, message, "Correct it in `ids`")
        elif site.sure and site.fighter in known:
            _put_id(site, known[site.fighter], what, copy, reporter)
        elif site.sure:
            lines = [
                f'ids."{who}" = "HOST_FIGHTER"',
                *[f'ids."{who}" = "{NOBODY}"'] * (not site.stores),
            ]
            message = f"{what}, whom this build does not bring"
            reporter.say("id_of_another", "blocker", site.at, message, reporter.add(*lines))
        elif known.get(site.fighter) != site.fighter:
            new = f"{known[site.fighter]:#04x}" if site.fighter in known else NOBODY
            new = "HOST_FIGHTER" if new == NOBODY and site.stores else new
            line = reporter.add(f'ids."{who}@{hex_address(site.at)}" = "{new}"')
            advice = f"If what it reads is the plain id, {line}"
            reporter.ask("id_unsure", "blocker", site.at, f"Perhaps {what}", advice)
    for key in sorted(newcomer.entry.ids.keys() - used):
        reporter.unused("ids", key, "names no comparison")


def _put_id(site: IdSite, new: int, what: str, copy: BlockCopy, reporter: Reporter) -> None:
    """-1 fills the operand with ones, which is no fighter's id."""
    if new == site.fighter:
        return
    is_signed = site.text.startswith("moveq") or site.row is not None
    if site.row and new >= 0:
        new = site.row[0] + new * site.row[1]
    fits = site.operand and new < 1 << 8 * site.operand.size - is_signed
    if site.operand and fits and not (site.stores and new < 0):
        copy.put(site.operand.start, new.to_bytes(site.operand.size, signed=new < 0))
    else:
        message = f"{what}, in a form that cannot hold the new id"
        reporter.ask("id_not_rewritten", "blocker", site.at, message, "Replace it with a hook")
