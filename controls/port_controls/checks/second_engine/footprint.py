"""The footprint of a newcomer of the second engine, and its whole port as measured."""

from collections.abc import Iterator

import port
from port.core.ranges import Range, total, without
from port_controls.checks.second_engine.games import loaded, padding
from port_controls.checks.support.first_day import bytes_of
from port_controls.control import Figure, Trial, control, none_of, share
from port_controls.second_engine.generator.cast import NEWCOMERS


@control(
    tier="sample",
    truth="the source's owner of every statement",
    twin="another fighter is asked for",
)
def second_engine_footprints(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    truth = games.pair.donor.truth
    for name in NEWCOMERS.values():
        pieces = port.footprint(
            games.donor, fighter="Abel" if trial.damaged else name
        ).result.pieces
        own = bytes_of(item.range for item in truth.owned_by(name))
        found = bytes_of(piece.range for piece in pieces)
        yield share(f"{name}: bytes found", len(own & found), len(own))
        private = bytes_of(piece.range for piece in pieces if not piece.shared_with)
        used = bytes_of(item.range for item in truth.items if name in item.owners)
        yield share(
            f"{name}: private bytes that it uses", len(private & used), len(private), floor=0.95
        )


@control(
    tier="sample",
    truth="the two links' relocations, labels and padding",
    twin="the donor stands in for the host",
)
def second_engine_port(trial: Trial) -> Iterator[Figure]:
    games = loaded(trial)
    pair, truth = games.pair, games.pair.donor.truth
    host = games.donor if trial.damaged else games.host
    fit = port.measure_port(
        donor=games.donor,
        host=host,
        fighter=pair.fighter,
        host_id=None if trial.damaged else pair.host_id,
    ).result
    derived = [twin for twin in fit.twins if twin.source == "derived"]
    right = sum(twin.host == pair.twin(twin.donor) for twin in derived)
    yield share("twins used unasked that are right", right, len(derived))
    known = sum(pair.twin(twin.donor) is not None for twin in fit.twins)
    yield share("twins sure enough to be used", right, known, floor=0.8, target=1)
    seats = [Range(seat.start, seat.end) for seat in fit.placements]
    taken = total(without(seats, padding(pair.host)))
    yield none_of("bytes seated in the host's padding", taken, total(seats))
    longs = [
        site.address
        for site in fit.sites
        if site.action == "rewrite" and len(site.old) == 4 and site.target < len(pair.donor.plain)
    ]
    pointers = sum(at in truth.pointers for at in longs)
    yield share("longs rewritten that are relocations", pointers, len(longs))
    moved = bytes_of(piece.range for piece in fit.pieces if piece.owners == (pair.donor_id,))
    own = {at for at in truth.pointers if at in moved and truth.item_at(at).owner == pair.fighter}
    listed = own.intersection(site.address for site in fit.sites)
    yield share("relocations in its bytes that are listed", len(listed), len(own))
