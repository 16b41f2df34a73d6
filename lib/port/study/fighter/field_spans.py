"""Runs: accesses that start at one field or variable, and go on across others."""

import functools
import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start, Use, registers_in
from port.analysis.dataflow.index_ranges import spread
from port.analysis.dataflow.intervals import Intervals
from port.analysis.dataflow.linear import LITERAL
from port.analysis.dataflow.loops import Loop, loop_around
from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.field_accesses import Place
from port.analysis.layouts.struct_offsets import may_be_ram
from port.core.address import BUS_MASK, hex_address
from port.m68k.decode import SP, Instruction
from port.m68k.effects import COMPARES, SUBTRACTS, constant_step
from port.m68k.forms import Access, Flow, Mode
from port.study.fighter.constants import MovedCode, result_of
from port.study.fighter.model import AccessRun, Doubt, FieldSite, RunByte
from port.study.fighter.offsets import Offsets
from port.study.fighter.ram_layout import (
    LARGEST_STRUCT,
    STRIDE_NOTE,
    Kinds,
    RamLayout,
    RamPointer,
    pointer_to,
)

_LONGEST_STEP = 0x20  # a longer one leads to the next struct
_MOST_STEPS = 400  # instructions that are looked at for a pointer into hardware
_HARDWARE = 0x400000  # from here up to work RAM
_HOOK = "Replace it with a hook that uses the host's"
_STEPPING = (Mode.POSTINC, Mode.PREDEC)


class _Cover(NamedTuple):
    # Each byte's distance from the start, and the operand that adds to that.
    bytes: set[tuple[int, int | None]]
    unbounded: list[int]  # the distances from which an index with no bound goes on


class _InRegisters(Intervals):
    """Not every store to memory is seen, so only masks and range checks count."""

    def place(self, at: int, slot: int, size: int) -> None:
        return None


class Runs:
    """The engine goes on with a run that it is handed, or that the fighter gives it a count for."""

    def __init__(
        self, ram: RamLayout, moved: MovedCode, offsets: Offsets, called: Iterable[int]
    ) -> None:
        """`called` are the instructions of the engine that the fighter runs."""
        self._ram, self._moved, self._offsets, self._own = ram, moved, offsets, moved.own
        self._layouts, self._match, self._code = ram.layouts, ram.match, (code := moved.code)
        self._graph = graph = moved.graph
        self._intervals = _InRegisters(graph, moved.accesses)
        self._sites = {(site.at, site.offset): site for site in offsets.displacements}
        self._calls = [at for at in code if any(to not in code for to in graph.targets.get(at, ()))]
        self._loop = functools.cache(functools.partial(loop_around, graph))
        self._given = functools.cache(self._counts_given)
        self._is_one_field = functools.cache(self._stays_behind)
        self._seen = set[tuple[int, int]]()  # operands that are part of a run
        self._start = 0  # the instruction that names the run at hand
        self.doubts: dict[int, Doubt] = {}  # one for an instruction is enough
        found = [run for it in code.values() for run in self._named(it)]
        found += (run for it in code.values() for run in self._stepped(it))
        self._called = dict.fromkeys(called)
        branches = (at for at in self._called if graph.flow(at) in (Flow.BRANCH, Flow.JUMP))
        for loop in dict.fromkeys(filter(None, map(self._loop, branches))):
            found += self._counted_by_fighter(loop)
        self.runs = tuple(dict.fromkeys(run for run in found if run.reached))

    def _counted_by_fighter(self, loop: Loop) -> Iterator[AccessRun]:
        """The runs of an engine's loop that the fighter gives a count, but not their start."""
        graph = self._graph
        # A jump back to another routine looks like a loop around all that lies between.
        body = [it for it in loop.body if it.address in self._called or it.address in self._code]
        callees = [to for it in body for to in graph.targets.get(it.address, ())]
        for it in (*body, *map(graph.at, callees)):
            for slot, operand in enumerate(it.operands):
                if not Mode.INDIRECT <= operand.mode <= Mode.INDEX or operand.register == SP:
                    continue
                found = reaching_definitions(graph, it.address, operand.register).definitions
                steps = any(each.instruction in (it, *loop.body) for each in found)
                if (steps or operand.index_size) and self._given(loop, frozenset()):
                    for _, load, *_ in (each for each in found if each.at not in self._code):
                        if load.name == "lea" and self._is_for_fighter(load.address, loop):
                            yield from self._from_operand(load, 0)
                    yield from self._from_operand(it, slot) if operand.value else self._stepped(it)

    def _is_for_fighter(self, at: int, loop: Loop) -> bool:
        """Is this instruction on the way from the fighter to the loop?"""
        return self._graph.routine(at) == self._graph.routine(loop.body[0].address) or any(
            call in self._code for call in self._graph.callers(at)
        )

    def _counts_given(self, loop: Loop, other_calls: frozenset[int]) -> set[int | None]:
        """What the fighter starts an engine's loop at. None is a value that cannot be read."""
        tests = [it for it in loop.body if it.name in (*COMPARES, *SUBTRACTS)]
        held = {(it.address, o.register) for it in tests for o in it.operands if o.mode is Mode.DN}
        if loop.counter and loop.register is not None:
            held = {(loop.counter.address, loop.register)}
            other_calls |= {loop.counter.address}
        slices = [self._own.feeds.slice(*each, other_calls, wide=False) for each in sorted(held)]
        found = {pick.entry if loop.counter else None for each in slices for pick in each.picks}
        return found | {None for each in slices if any(map(self._own.supplies, each.lost))}

    def _count(self, use_at: int, register: int) -> tuple[Loop | None, int | None]:
        """The loop around a use of the run at hand, and the most that its counter starts at."""
        loop = self._loop(use_at)
        if loop is None or use_at in self._code:
            return loop, loop.most if loop else None
        loads = ((c, reaching_definitions(self._graph, c, register).only) for c in self._calls)
        named = {call: only.at for call, only in loads if only and only.at in self._code}
        others = (call for call, at in named.items() if at != self._start in self._code)
        if not (given := self._given(loop, frozenset(others))):
            return loop, loop.most
        return loop, None if None in given else max(filter(None, given), default=0)

    def _goes_on(self, use: Use) -> bool:
        """Is this use by the engine the same in the host? Else its twin knows the host's layout."""
        loop, operand = self._loop(use.at), self._graph.at(use.at).operands[use.slot]
        if operand.value and self._match.host_operand(use.at, use.slot) != operand.value:
            return False
        if loop and (use.stride or operand.index_size) and self._given(loop, frozenset()):
            return True
        # `offsets` has seen to an index that is constant.
        if use.added and use.added.register != SP:
            found = reaching_definitions(self._graph, use.at, use.added.register).definitions
            own = (it for at, it, *_ in found if at in self._code and it.flow is Flow.NEXT)
            return self._start in self._code and any(
                it.operands[0].mode not in LITERAL for it in own
            )
        is_near = abs(use.offset) < _LONGEST_STEP
        return is_near and use.how is not How.INDEXED and not self._match.differences_in(use.at)

    def _named(self, it: Instruction) -> Iterator[AccessRun]:
        """The runs from a field or variable that this instruction names."""
        self._start = it.address
        for slot in range(len(it.operands)):
            yield from self._from_operand(it, slot)
        if (site := self._offsets.constants.get(it.address)) is None or site.note:
            return
        target, start = it.operands[1], result_of(it)
        uses = () if target.mode is Mode.AN else self._offsets.index_uses(start)
        for use in (use for use in uses if use.at in self._offsets.translated):
            user, loop = self._graph.at(use.at), self._loop(use.at)
            cover = self._cover([use._replace(size=user.size)], (How.INDEX,))
            if loop and loop.register == target.register:
                cover.bytes.update((-back, None) for back in range(site.offset + 1))
            yield from self._of_fields(it.address, site, cover, self._pointer(user, use.slot))
        if not uses and target.mode <= Mode.AN:
            cover = self._cover(self._layouts.uses(start))
            yield from self._of_fields(it.address, site, cover, self._pointer(it, 1))

    def _from_operand(self, it: Instruction, slot: int) -> Iterator[AccessRun]:
        at, operand, self._start = it.address, it.operands[slot], it.address
        variable = self._layouts.follower.accesses.variable(at, slot)
        if operand.mode is Mode.IMMEDIATE and it.name == "movea":
            variable = operand.value & 0xFFFFFF | 0xFF0000 * (it.size == 2)
        site = self._sites.get((at, operand.value))
        if variable is not None:
            is_start = variable in self._graph.program.ram
        elif site is None or operand.index_size:
            is_start = operand.mode is Mode.INDEX or (
                operand.mode is Mode.DISP and at not in self._code
            )
            is_start = is_start and not self._is_reached(at, slot)
        else:  # a distance is a part of the run from another field, if that is in sight
            is_start = site.note != STRIDE_NOTE and not (site.note and self._is_reached(at, slot))
        if not is_start:
            return
        takes_address = operand.access is Access.ADDRESS or operand.mode is Mode.IMMEDIATE
        cover = _Cover(set(), [])
        if takes_address:
            uses = self._layouts.uses(Start(at, ADDRESS_OF) if it.name == "pea" else result_of(it))
            cover = self._cover(uses)
        else:
            uses = (Use(How.READ if operand.access is Access.READ else How.WRITE, at),)
        lists = [registers_in(o) for o in it.operands if o.mode is Mode.LIST]
        size = 1 if takes_address else it.size * len(lists[0]) if lists else it.size
        size = 2 * size - 1 if it.name == "movep" else size
        indexed = self._indexed(it, slot, cover, 0)
        cover.bytes.update((n + byte, None) for n in indexed for byte in range(size))
        if variable is not None:
            yield from self._from_address(at, variable, cover)
        elif cover.unbounded or any(distance for distance, _ in cover.bytes):
            plain = not (takes_address or lists or operand.index_size)
            plain = plain and self._is_one_field(Place(True, operand.value, it.size))
            written = any(use.how is How.WRITE for use in uses)
            if written or may_be_ram(self._layouts, at, operand.register):
                first = 0 if at in self._code else operand.value
                pointer = self._pointer(it, slot)
                yield from self._of_fields(at, site, cover, pointer, only_sure=plain, start=first)

    def _stays_behind(self, place: Place) -> bool:
        """Does code that stays behind access as many bytes at this offset?"""
        return any(touch.address not in self._code for touch in self._moved.accesses.exactly(place))

    def _is_reached(self, at: int, slot: int) -> bool:
        """Is it part of a run from an address that the fighter names?"""
        origins = self._layouts.follower.origins.of(at, self._graph.at(at).operands[slot].register)
        return (at, slot) in self._seen and all(o.at in self._code for o in origins if o.at)

    def _stepped(self, it: Instruction) -> Iterator[AccessRun]:
        """The runs of `(an)+` and `-(an)` through a pointer that is handed in."""
        at = self._start = it.address
        for slot, operand in enumerate(it.operands):
            register = operand.register
            if operand.mode not in _STEPPING or (at, slot) in self._seen:
                continue
            if may_be_ram(self._layouts, at, register) and not self._is_hardware(at, register):
                cover = self._cover(self._layouts.uses(Start(at, register)))
                pointer = self._pointer(it, slot)
                variables = {s for s in pointer.spots if s.kind and not self._ram.is_struct(s.kind)}
                for kind, offset in sorted(variables):
                    yield from self._from_address(at, kind + offset, cover)
                if pointer.kinds or not self._moved.is_read_by(at):
                    pointer = pointer._replace(spots=pointer.spots - variables)
                    yield from self._of_fields(at, None, cover, pointer)

    def _is_hardware(self, at: int, register: int) -> bool:
        """Does every way load it with a hardware address, and then only step it, in calls too?"""
        graph, queue, is_loaded = self._graph, [at], False
        for address in queue:
            reaching = reaching_definitions(graph, address, register)
            if not reaching.is_complete or len(queue) > _MOST_STEPS:
                return False
            for way, it, held, *_ in reaching.definitions:
                if held != register:
                    return False
                if it.name == "lea" and it.operands[0].mode is Mode.LONG:
                    to = it.operands[0].value & BUS_MASK
                    if not _HARDWARE <= to < graph.program.ram.start:
                        return False
                    is_loaded = True
                elif not self._only_steps(way, register):
                    return False
                elif way not in queue:
                    queue.append(way)
        return is_loaded

    def _only_steps(self, at: int, register: int) -> bool:
        """Does this instruction, with all that it calls, do no more than step the register?"""
        graph, queue, seen = self._graph, [at], set[int]()
        for n, address in enumerate(queue):
            if address not in graph.starts or len(queue) > _MOST_STEPS:
                return False
            it, onward = graph.at(address), [*graph.targets.get(address, ())]
            if it.flow is Flow.TRAP or (it.flow in (Flow.CALL, Flow.JUMP) and not onward):
                return False
            if graph.registers(address)[1] >> register & 1 and it.flow is not Flow.CALL:
                modes = [o.mode for o in it.operands if o.register == register]
                is_step = it.name != "movem" and modes and all(m in _STEPPING for m in modes)
                if not is_step and constant_step(it, register) is None:
                    return False
            if n and it.flow in (Flow.NEXT, Flow.BRANCH, Flow.CALL):
                onward.append(address + it.length)
            queue += sorted(set(onward) - seen)
            seen.update(onward)
        return True

    def _pointer(self, it: Instruction, slot: int) -> RamPointer:
        return self._ram.pointer(it.address, it.operands[slot].register)

    def _cover(self, uses: Iterable[Use], hows: tuple[How, ...] = (How.READ, How.WRITE)) -> _Cover:
        cover = _Cover(set(), [])
        for use in uses:
            is_access = use.how in (*hows, How.INDEXED)
            if not is_access or not (use.at in self._code or self._goes_on(use)):
                continue
            it = self._graph.at(use.at)
            if use.how is How.INDEXED:
                self._seen.add(use.site)
                added = self._indexed(it, use.slot, cover, use.offset)
                cover.bytes.update((use.offset + index, None) for index in added)
            if use.how not in hows or (use.stride > _LONGEST_STEP and it.name != "movem"):
                continue
            self._seen.add(use.site)
            operand = it.operands[use.slot]
            own = self._sites.get((use.at, operand.value)) if operand.value else None
            is_index = use.how is How.INDEX
            indexed = [0] if is_index else self._indexed(it, use.slot, cover, use.offset)
            cover.bytes.update(
                (distance + byte, own.operand if own else None)
                for distance in {use.offset + s + i for s in self._steps(use) for i in indexed}
                for byte in range(use.size)
            )
        return cover

    def _steps(self, use: Use) -> range:
        if not use.stride:
            return range(1)
        register = self._graph.at(use.at).operands[use.slot].register
        loop, count = self._count(use.at, register)
        rounds = loop.rounds(count) if loop and count is not None else None
        if loop and use.at in self._code:  # an outer loop may go on where this one stops
            head, close = loop.body[0].address, loop.body[-1].address
            ways = (at for at in self._graph.predecessors(head)[0] if at != close)
            entering = (
                reaching_definitions(self._graph, at, register)
                for at in ways
                if not self._graph.clobbers(at) >> register & 1
            )
            is_nested = any(head <= d.at <= close for each in entering for d in each.definitions)
            rounds = None if is_nested else rounds
        reach = LARGEST_STRUCT if rounds is None else min(LARGEST_STRUCT, rounds * use.stride)
        return range(0, -reach, -use.stride) if use.down else range(0, reach, use.stride)

    def _indexed(self, it: Instruction, slot: int, cover: _Cover, distance: int) -> Sequence[int]:
        """What an index may add. One with no bound in sight is noted in `cover`."""
        operand = it.operands[slot]
        if operand.mode is Mode.AN and it.name in ("adda", "suba"):
            source = it.operands[0]
            register = source.register if source.mode <= Mode.AN else None
        elif operand.index_size and operand.register != SP:
            register = operand.index_register
        else:
            return [0]
        if it.address in self._offsets.translated:
            return [0]
        if register is not None:
            found = spread(self._graph, it.address, register)
            loop, count = self._count(it.address, operand.register)
            most = count if loop and loop.register == register else found.most
            checked = self._intervals.register(it.address, register, 2) if most is None else None
            if checked and 0 <= checked.low <= checked.high < 0xFF:
                most = checked.high
            if constant := self._layouts.follower.origins.constant(it.address, register):
                return [constant]
            if most is not None:
                return range(0, min(most, LARGEST_STRUCT) + 1, found.stride or 1)
        cover.unbounded.append(distance)
        return [0]

    def _from_address(self, at: int, start: int, cover: _Cover) -> Iterator[AccessRun]:
        ram = self._ram
        if (len(cover.bytes) > 4 or cover.unbounded) and (spot := ram.locate(start)):
            yield from self._of_fields(at, None, cover, pointer_to(spot))
            return
        host = ram.twin(start).host
        last, reached = max((distance for distance, via in cover.bytes if not via), default=0), []
        for distance, via in _in_order(cover):
            if ram.named_between(address := start + distance, address + 1):
                twin = ram.twin(address)
                reached.append(RunByte(address, twin.settled, twin.confidence == "sure", via))
            elif distance == last:  # so that a new variable has room
                reached.append(RunByte(address, None, False, None))
        if cover.unbounded and host is not None:
            twins = map(self._match.twin, ram.named_between(start + 1, start + LARGEST_STRUCT))
            others = ((t.donor, t.settled - t.donor) for t in twins if t.settled is not None)
            self._check_unbounded(at, start, host - start, others)
        yield AccessRun(at, None, start, host, tuple(reached))

    def _of_fields(
        self,
        at: int,
        site: FieldSite | None,
        cover: _Cover,
        pointer: RamPointer,
        *,
        only_sure: bool = False,
        start: int = 0,
    ) -> Iterator[AccessRun]:
        ram, named = self._ram, site.offset if site else start
        for into, struct in pointer.by_offset():
            start, own, kinds = into + named, None if into else site, struct.kinds
            host = own.host if own else ram.distance(struct, start).host if start else 0
            shift, reached = None if host is None else host - start, []
            for distance, via in _in_order(cover):
                twin = ram.distance(struct, offset := start + distance)
                sure = twin.confidence == "sure"
                # A plain access is of one field, unless the engine has moved a part of it.
                if not only_sure or (
                    sure and twin.host != offset and self._match.field(offset).votes
                ):
                    is_open = twin.settled is None and via is None and shift is not None
                    ask = is_open and twin.host != offset + (shift or 0)
                    ask = ask and (twin.host is not None or ram.may_part(offset, shift or 0, kinds))
                    reached.append(RunByte(offset, twin.settled, sure, via, ask))
            for first in sorted({start + distance for distance in cover.unbounded}):
                if shift is not None and ram.fields_move:
                    self._check_unbounded(at, first, shift, ram.beyond(first, kinds))
            if not only_sure:
                self._check_size(at, start, shift or 0, cover, kinds)
            reached = [each for each in reached if not (each.ask and at in self.doubts)]
            yield AccessRun(at, own.operand if own else None, start, host, tuple(reached))

    def _check_size(self, at: int, start: int, shift: int, cover: _Cover, kinds: Kinds) -> None:
        end = start + max((distance + 1 for distance, _ in cover.bytes), default=0)
        for size, host in self._ram.resized(kinds):
            if kinds and cover.unbounded and not start:
                message = f"An index with no bound in sight may step through structs of {size:#x} "
            elif (start < size <= end or (host and start < size and host < end + shift)) and (
                kinds or end in (size, LARGEST_STRUCT)
            ):
                message = f"An access runs over {end - start:#x} bytes of a struct of {size:#x} "
            else:
                continue
            there = "may be of another size" if host is None else f"has {host:#x}"
            self._doubt(at, f"{message}bytes, and the host's {there}", f"{_HOOK} size")

    def _check_unbounded(
        self, at: int, start: int, shift: int, others: Iterable[tuple[int, int]]
    ) -> None:
        """`others` lie after `start`, each with its shift."""
        for other, moved in itertools.islice((each for each in others if each[1] != shift), 1):
            message = f"An index with no bound in sight goes on from {start:#04x}. If it gets to "
            message += f"{other:#04x}, it would reach the host's {other + shift:#04x}, but that "
            message += f"is at {other + moved:#04x}"
            advice = "See what the index can be. If it gets so far, replace the access with a hook"
            self._doubt(at, message, advice)

    def check_lengths(self, named: Collection[int]) -> None:
        """Of each pool that the fighter goes through. `named` are the addresses that it names."""
        for kind, (size, host_size) in self._ram.pools.items():
            if kind not in named or not (lengths := self._ram.lengths(kind)):
                continue
            (ours, theirs), end = lengths, kind + lengths[0] * size
            start, there = (self._match.twin(address).host for address in (kind, end))
            if ours != theirs:
                why = f"has {ours} structs, and the host's has {theirs}"
            elif end in named and start and there not in (None, start + ours * (host_size or size)):
                why = f"ends at {hex_address(end)}, whose twin is not the end of the host's"
            else:
                continue
            users = (at for at, it in self._code.items() if self._moves_within(it, kind))
            for at in itertools.islice(users, 1):
                message = f"It goes through the pool at {hex_address(kind)}, which {why}"
                self._doubt(at, message, f"{_HOOK} end")

    def _moves_within(self, it: Instruction, kind: int) -> bool:
        """Does it index this pool, or step a register through it?"""
        slots = [slot for slot, operand in enumerate(it.operands) if operand.mode is Mode.INDEX]
        steps = it.name == "lea" and it.operands[0].register == it.operands[1].register
        slots += [1] * (steps or it.name in ("adda", "suba"))
        return any(kind in self._pointer(it, slot).kinds for slot in slots)

    def _doubt(self, at: int, message: str, advice: str) -> None:
        self.doubts.setdefault(at, Doubt("fields_apart", at, message, advice))


def _in_order(cover: _Cover) -> list[tuple[int, int | None]]:
    """All but the first byte."""
    return sorted((byte for byte in cover.bytes if byte[0]), key=lambda b: (b[0], b[1] or 0))
