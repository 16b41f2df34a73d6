"""Parts of a program move, and the linker says what the result must be."""

import functools
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from port.analysis.rom import Rom
from port.boards.cps2.cipher import decrypt
from port.core import masks
from port.core.ranges import Range
from port.core.result import Listing
from port.relocate.rebase.apply import moved_blocks, rewritten
from port.relocate.rebase.model import Move, RebasePlan
from port.relocate.rebase.plan import plan_rebase
from port.relocate.rebase.sibling import Sibling
from port_controls import samples
from port_controls.checks.support.loaded import raw_rom, sample_rom
from port_controls.control import Figure, Trial, control, same, share
from port_controls.inputs import compiled, pieces
from port_controls.samples import HOST, SAMPLES
from port_controls.samples.cast import REVISED_SHIFT

_REVIEW_CAP = 0.05  # sites for review, against relocations
# These store or pass on many addresses whose use cannot be seen.
_WIDER_CAPS = {
    "zlib -O0": 0.08,
    "zlib, every piece": 0.08,
    "vbcc": 0.12,
}
_THIRD = 0x2A4680  # neither the program's address nor its sibling's


def silently_wrong(plan: RebasePlan, span: Range, found: bytes, expected: bytes) -> int:
    """The stretches of wrong bytes in `span` that no site for review covers."""
    reviewed = (site.range for site in plan.sites if site.action == "review")
    differs = np.frombuffer(found, np.uint8) != np.frombuffer(expected, np.uint8)
    return len(masks.runs(differs & ~masks.from_ranges(reviewed, span))[0])


def answered(rom: Rom, other_link: bytes) -> Rom:
    """With a hint for each doubt, as a porter gives them. An address differs in another link."""
    program, doubts = rom.program, rom.survey.unproven.operand.tolist()
    pointers = tuple(
        at
        for at in doubts
        if not other_link.startswith(program.read(at, 4, "data"), at - program.base)
    )
    numbers = tuple(sorted({*doubts} - {*pointers}))
    return Rom(rom.image, hints=attrs.evolve(rom.hints, pointers=pointers, not_pointers=numbers))


def honest(name: str, wrong: int, reviews: int, relocations: int) -> Iterator[Figure]:
    right = max(relocations - wrong, 0)
    yield share(f"{name}: relocations, less sites silently wrong", right, relocations)
    yield share(
        f"{name}: relocations, less sites for review",
        relocations - reviews,
        relocations,
        floor=1 - _WIDER_CAPS.get(name, _REVIEW_CAP),
        target=1 - _REVIEW_CAP if name in _WIDER_CAPS else None,
        note=f"{reviews:,} for review",
    )


def scattered(spans: Sequence[Range], start: int, gap: int = 0x10002) -> list[Move]:
    """In reverse order and apart, so that each has a shift of its own."""
    moves = []
    for span in sorted(spans, reverse=True):
        moves.append(Move(span, start + (span.start - start) % 4))
        start = moves[-1].destination.end + gap
    return moves


def revised_host(spans: Sequence[Range]) -> Sibling:
    """The host's second build, in which the first fighter's code and data lie further on."""
    rom, data = sample_rom(HOST), samples.program(HOST, "revised")
    program = attrs.evolve(rom.program, data=data, opcodes=decrypt(data, HOST.key))
    revised = Rom(attrs.evolve(rom.image, name="revised", program=program))
    return Sibling(revised, [Move(span, span.start + REVISED_SHIFT) for span in spans])


@functools.cache
def surveyed(data: bytes, base: int) -> Rom:
    """With no hints. Controls and twins that use one image share its survey."""
    return raw_rom(data, base)


@control(
    tier="third_party",
    truth="the linker's third link; the second is the witness",
    twin="the witness is said to lie two bytes on",
)
def with_a_sibling(trial: Trial) -> Iterator[Figure]:
    for name in reversed(compiled.NAMES):
        for level in compiled.LEVELS:
            places = (compiled.LOW, compiled.HIGH, _THIRD)
            low, high, third = (trial.uses(compiled.link(name, at, level)) for at in places)
            rom, slip = surveyed(low.data, low.base), 2 * trial.damaged
            witness = raw_rom(high.data + bytes(slip), high.base)
            sibling = Sibling(witness, [Move(low.span, high.base + slip)])
            plan = plan_rebase(rom, [Move(low.span, third.base)], sibling=sibling).result
            yield same(f"{name} {level}: bytes", moved_blocks(rom, plan)[0], third.data)
            yield share(f"{name} {level}: sites decided", plan.rewrites, len(plan.sites))


def _against_relink(
    trial: Trial, packed: pieces.Linked, moves: Sequence[Move], sibling: Sibling | None = None
) -> tuple[RebasePlan, int]:
    """The plan, and how many of the program's stretches it leaves silently wrong."""
    rom, apart = surveyed(packed.data, packed.base), _relinked(trial, packed, moves)
    slipped = [Move(move.range, move.to + 2 * trial.damaged) for move in moves]
    plan = plan_rebase(rom, slipped, sibling=sibling).result
    image, wrong = rewritten(rom, plan), 0
    for piece, span in packed.pieces.items():
        found = image[span.start - packed.base : span.end - packed.base]
        wrong += silently_wrong(plan, span, found, apart.read(apart.pieces[piece]))
    return plan, wrong


def _relinked(trial: Trial, packed: pieces.Linked, moves: Sequence[Move]) -> pieces.Linked:
    names = {span: piece for piece, span in packed.pieces.items()}
    return trial.uses(pieces.relink(packed, {names[move.range]: move.to for move in moves}))


@control(
    tier="third_party",
    truth="the linker, given other places for some or all object files' code and data",
    twin="the pieces are moved two bytes too far",
)
def object_files(trial: Trial) -> Iterator[Figure]:
    for name in reversed(compiled.NAMES):
        packed = trial.uses(pieces.link(name, compiled.LOW))
        spans = list(packed.pieces.values())
        for which, some in (("every other", spans[::2]), ("every", spans)):
            plan, wrong = _against_relink(trial, packed, scattered(some, 0x200000, 0x1002))
            yield from honest(f"{name}, {which} piece", wrong, plan.reviews, packed.relocations)
        places = scattered(spans, 0x80000, 0x346)
        witness = _relinked(trial, packed, places)
        sibling = Sibling(raw_rom(witness.data, witness.base), places)
        plan, wrong = _against_relink(trial, packed, plan.moves, sibling)
        open_values = sum(bool(site.old) for site in plan.sites if site.action == "review")
        right, of = packed.relocations - wrong - open_values, packed.relocations
        yield share(f"{name}, every piece, with a sibling: relocations exact", right, of)


@control(
    tier="sample",
    truth="the linker's relocations, and the view that the sources give each byte",
    twin="the plan is for the next fighter",
)
def sample_fighters(trial: Trial) -> Iterator[Figure]:
    for sample in SAMPLES:
        rom, truth = sample_rom(sample), samples.truth(sample)
        trial.uses_bytes(f"{sample.name} program", rom.program.data)
        plain = np.frombuffer(samples.assemble(sample).plain, np.uint8)
        listed = wanted = real = rewrites = right = size = 0
        for place, fighter in enumerate(sample.fighters):
            moved = sample.fighters[place - trial.damaged]
            code, _, data = truth.footprint(moved.id)  # between them: rows of a shared list
            plan = plan_rebase(rom, [Move(code, code.start + 0x2000), Move(data, 0x370000)]).result
            own = truth.footprint(fighter.id)[::2]
            linked = {
                r.address
                for r in truth.relocations
                if not r.relative and any(r.target in s for s in own)
            }
            listed += len(linked & {site.address for site in plan.sites})
            wanted += len(linked)
            longs = [s.address for s in plan.sites if s.action == "rewrite" and len(s.old) == 4]
            real, rewrites = real + len(linked.intersection(longs)), rewrites + len(longs)
            image = np.frombuffer(
                rewritten(rom, attrs.evolve(plan, sites=Listing.of(()))), np.uint8
            )
            for span in own:
                right += int((image[span.start : span.end] == plain[span.start : span.end]).sum())
                size += span.size
        yield share(f"{sample.name}: absolute references to a fighter, listed", listed, wanted)
        yield share(f"{sample.name}: rewritten longs that are relocations", real, rewrites)
        yield share(f"{sample.name}: bytes taken in the right view", right, size)


CONTROLS = [with_a_sibling, object_files, sample_fighters]
