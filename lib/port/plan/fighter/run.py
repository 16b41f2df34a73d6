"""The step that ports `[fighters.NAME]` entries: it applies the config to each one's study."""

from collections.abc import Sequence

import attrs

from port.core.address import hex_address, parse_address
from port.core.errors import ArgumentError
from port.core.progress import tracked
from port.core.result import Gap, Severity
from port.core.words import counted
from port.fighters.contents.run import with_cast_routines, with_script_routines
from port.fighters.lookup import fighter_id
from port.plan.config.fighter import FighterEntry
from port.plan.draft import Draft
from port.plan.fighter.comparisons import rewrite_ids
from port.plan.fighter.fields import rewrite_fields
from port.plan.fighter.relocate import host_places, relocate_fighter
from port.plan.fighter.stand_ins import from_host, lend_banks, standing_in
from port.plan.fighter.targets import settle_targets
from port.plan.fighter.unused import report_unused_lines
from port.plan.fighter.watchdog import feed_host, swap_watchdogs
from port.plan.lookups import looked_up, to_bring
from port.plan.model import Blocked, SoundCall
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.relocate.blocks import BlockCopy
from port.relocate.layout import lay_out
from port.study.fighter.model import FighterStudy
from port.study.fighter.relocated import Relocated
from port.study.fighter.run import study_of

_LEFT_OUT = {
    "sound": ("sound", "No sample or sound number is moved, so the host's of that number plays."),
    "portraits": ("portraits", "Only the tiles that its animations draw are moved."),
    "cpu_opponents": ("place among CPU opponents", "No such list is changed."),
}


def port_fighters(draft: Draft) -> None:
    newcomers, own = place_fighters(draft), list[Newcomer]()
    for name, entry in draft.config.fighters.items():
        if not entry.donor:
            with draft.step(f"fighters.{name}"):
                if sound := looked_up(draft, f"fighters.{name}", entry):
                    own.append(standing_in(draft, _named(draft, name, from_host(draft, sound))))
    if not newcomers and not own:
        return
    from port.plan.finish.whole import check_last
    from port.plan.graphics.run import plan_graphics
    from port.plan.tables.run import plan_tables

    with draft.step("fighters"):
        if tables := plan_tables(draft, [*newcomers, *own]):
            check_last(draft, tables)
    lend_banks(draft, own)
    with draft.step("fighters"):
        plan_graphics(draft, newcomers)
    for newcomer in (*newcomers, *own):
        draft.accepts.planned(newcomer)
        report_unused_lines(newcomer, Reporter(draft, newcomer), has_donor=newcomer in newcomers)


def place_fighters(draft: Draft) -> list[Newcomer]:
    """Move each fighter's own bytes. The host does not know of them yet."""
    named, placed = list[Newcomer](), list[Newcomer]()
    for name, entry in draft.config.fighters.items():
        if entry.donor:
            with draft.step(f"fighters.{name}"):
                if sound := looked_up(draft, f"fighters.{name}", entry):
                    named.append(_named(draft, name, sound))
    for newcomer in tracked("placing fighters", named):
        with draft.step(newcomer.key):
            if found := place_fighter(draft, newcomer, named):
                placed.append(found)
    return placed


def _named(draft: Draft, name: str, entry: FighterEntry) -> Newcomer:
    donor, game = draft.rom(entry.donor), draft.host.game
    wanted = entry.id if entry.replace is None else entry.replace
    if wanted is None:
        raise ArgumentError("neither id nor replace is given")
    host_id = fighter_id(draft.host, wanted)
    newcomer = Newcomer(name, entry, donor, fighter_id(donor, entry.fighter), host_id)
    key, cast = newcomer.key, game.cast if game else frozenset()
    if game and host_id % game.id_step:
        message = f"The host's ids are {game.id_step} apart, so {host_id:#04x} is none."
        raise Blocked("id_invalid", key, message, f"Give a multiple of {game.id_step}.")
    if game and host_id in cast and not newcomer.replaces:
        who = game.fighters[host_id]
        remedy = f'Give a free id. Or under [{key}], put replace = "{who}" in place of id.'
        raise Blocked("id_taken", key, f"Id {host_id:#04x} is {who}'s.", remedy)
    if game and cast and host_id not in game.fighters and newcomer.replaces:
        remedy = f'Under [{key}], put id = "{host_id:#04x}" in place of replace.'
        raise Blocked("id_invalid", key, f"No fighter has the id {host_id:#04x}.", remedy)
    draft.claim_id(key, host_id)
    if entry.like != draft.config.fighters[name].like:
        newcomer.used.add(("like",))  # it stands in for a misspelt name, and is no line to drop
    donor = with_script_routines(donor, newcomer.donor_id)
    # The host's scripts have a format only once the routines that they call are known as code.
    draft.host, draft.base = with_cast_routines(draft.host), with_cast_routines(draft.base)
    return attrs.evolve(newcomer, donor=donor)


def place_fighter(
    draft: Draft, newcomer: Newcomer, everyone: Sequence[Newcomer]
) -> Newcomer | None:
    donor, host, reporter = newcomer.donor, draft.host, Reporter(draft, newcomer)
    handlers = _handlers(draft, newcomer)
    bring = sorted({to_bring(donor, item) for item in (*newcomer.entry.bring, *handlers)})
    pointers = sorted({parse_address(place, donor.labels) for place in newcomer.entry.pointers})
    study = study_of(donor, newcomer.donor_id, host, tuple(bring), tuple(pointers))
    for doubt in study.doubts:
        severity: Severity = "blocker" if doubt.blocks else "review"
        reporter.ask(doubt.code, severity, doubt.at, doubt.message, doubt.advice)

    copy = BlockCopy(donor.program, study.blocks, study.decrypted)
    swapped = list(swap_watchdogs(newcomer, host, study, reporter))
    links = (k for k in study.links if not any(k.operand in span for span in swapped))
    targets = settle_targets(
        draft, newcomer, attrs.evolve(study, links=tuple(links)), copy, reporter
    )
    rewrite_fields(newcomer, study, targets.twins, copy, reporter)
    rewrite_ids(newcomer, host, everyone, study, copy, reporter)
    for at in (at for at in study.idle if at not in handlers):
        reporter.unused("bring", hex_address(at), "adds nothing that the fighter names")

    places = host_places(draft, targets.twins, list(study.host_tables.values()))
    layout = lay_out(copy, targets.links, places)
    linked = relocate_fighter(draft, newcomer, layout, targets.pointers, reporter)
    draft.relocated[newcomer.name] = Relocated(donor, study, targets.twins, layout, linked)
    if linked is None:
        return None
    newcomer = attrs.evolve(newcomer, moves=linked.moves, twins=targets.twins, roots=study.roots)
    newcomer = attrs.evolve(newcomer, displaced=linked.displaced)
    for span in swapped:
        feed_host(draft, newcomer, span)
    _account(draft, newcomer, study, layout.size, len(targets.pointers) + len(targets.links))
    return newcomer


def _handlers(draft: Draft, newcomer: Newcomer) -> set[int]:
    from port.plan.tables.renumber import handlers_to_bring

    return set(handlers_to_bring(newcomer, draft.base))


def _account(
    draft: Draft, newcomer: Newcomer, study: FighterStudy, size: int, references: int
) -> None:
    """Say what was done, and what a port needs that no build does."""
    key, name = newcomer.key, study.name
    draft.examined.append(
        f"{key}: {size:,} bytes of {name} in {counted(len(study.blocks), 'block')}, "
        f"with {counted(references, 'reference')} and {counted(len(study.fields), 'field operand')}"
    )
    draft.gaps += study.gaps
    for site in study.sounds or ():
        draft.sound_calls.append(SoundCall(key, site.at, newcomer.moved(site.at), site.number))
    for part, (what, why) in _LEFT_OUT.items():
        if part == "sound" and study.sounds is None:
            why += (
                " No call is listed: give the donor's sound routines labels with `sound` in them."
            )
        elif part == "sound":
            why += f" It makes {counted(len(study.sounds or ()), 'sound call')}."
        if needed := part not in newcomer.entry.without:
            why += f' To do without, add "{part}" to without = [...] under [{key}].'
        draft.gaps.append(Gap(f"{name}'s {what}", why, needed))
