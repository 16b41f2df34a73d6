"""Report the lines of a fighter's entry that no step has used."""

import attrs

from port.plan.config.fighter import FighterEntry, own_map
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter

# They are about the bytes and tiles that come from a donor.
_OF_A_DONOR = (
    *("map", "bring", "fields", "ids", "pointers", "not_pointers", "watchdog", "tiles"),
    *("donor_bank", "host_bank", "bank_stores", "keep_sprites", "accept_formats"),
)


def report_unused_lines(newcomer: Newcomer, reporter: Reporter, *, has_donor: bool) -> None:
    entry, used = newcomer.entry, newcomer.used
    if has_donor:
        for place in own_map(entry):
            if ("map", newcomer.site(place)) not in used:
                reporter.unused("map", place, "is nothing that the fighter names and leaves behind")
        if entry.like is not None and ("like",) not in used:
            reporter.unused("like", str(entry.like), "settles no row and no test")
    else:
        given, plain = (attrs.asdict(each, recurse=False) for each in (entry, FighterEntry()))
        for key in (key for key in _OF_A_DONOR if given[key] != plain[key]):
            reporter.unused(key, "whatever is given", "has no use without a donor")
    if entry.opponents and ("opponents",) not in used:
        reporter.unused("opponents", "every line", "is idle: the fighter does nothing by opponent")
    if newcomer.replaces and entry.roster is not True:
        reporter.unused("roster", str(entry.roster).lower(), "does nothing for a replaced fighter")
