"""Runs: accesses that start at one field or variable, and go on across others."""

import bisect
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start, Use, registers_in
from port.analysis.dataflow.index_ranges import counted_loop, spread
from port.analysis.field_accesses import Place
from port.analysis.layouts.struct_offsets import may_be_ram, ram_bases
from port.core.address import hex_address
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Access, Flow, Mode
from port.study.fighter.model import AccessRun, Doubt, FieldSite, RunByte
from port.study.fighter.offsets import OffsetConstants
from port.study.fighter.ram_layout import LARGEST_STRUCT, Kinds, RamLayout

_LONGEST_STEP = 0x20  # a longer one leads to the next struct
_LONGEST_HELPER = 16  # instructions of an engine routine that fills or copies
_DBRA = 4  # bytes
_STEPPING = (Mode.POSTINC, Mode.PREDEC)


class _Cover(NamedTuple):
    # Each byte's distance from the start, and the operand that adds to that.
    bytes: set[tuple[int, int | None]]
    unbounded: list[int]  # the distances from which an index with no bound goes on


class Runs:
    """A routine that stays behind has a twin for the host's layout, unless it is given a count."""

    def __init__(
        self, offsets: OffsetConstants, code: Mapping[int, Instruction], sites: Sequence[FieldSite]
    ) -> None:
        self._offsets, self._code = offsets, code
        self._ram: RamLayout = offsets.ram
        self._layouts, self._match = self._ram.layouts, self._ram.match
        self._graph = self._layouts.follower.graph
        self._sites = {(site.at, site.offset): site for site in sites}
        self._constants = {s.at: s for s in sites if s.at in code and _is_constant(code[s.at], s)}
        self._seen = set[tuple[int, int]]()  # operands that are part of a run
        self.doubts: list[Doubt] = []
        counted = list(self._counted_by_fighter())
        self._counts = {at: count for count, at, _ in sorted(counted)}
        found = [run for it in code.values() for run in self._named(it)]
        for it, calls in [
            *((it, ()) for it in code.values()),
            *((self._graph.at(at), (call,)) for _, at, call in counted),
        ]:
            found += self._stepped(it, calls)
        self.runs = tuple(dict.fromkeys(run for run in found if run.reached))

    def _counted_by_fighter(self) -> Iterator[tuple[int, int, int]]:
        """The repeats, each instruction and the call, where the fighter counts an engine's loop."""
        graph, origins = self._graph, self._layouts.follower.origins
        for call in (at for at, it in self._code.items() if it.flow in (Flow.CALL, Flow.JUMP)):
            for entry in (to for to in graph.targets.get(call, ()) if to not in self._code):
                body = [graph.at(entry)]
                while len(body) < _LONGEST_HELPER and body[-1].flow is Flow.NEXT:
                    if (after := graph.after(body[-1].address)) is None:
                        break
                    body.append(graph.at(after))
                if body[-1].name[:2] != "db":
                    continue
                counter, head = body[-1].operands
                for origin in origins.of(body[-1].address, counter.register, (call,)):
                    if origin.kind == "constant" and origin.at in self._code:
                        loop = (it.address for it in body if it.address >= head.value)
                        yield from ((origin.value & 0xFFFF, at, call) for at in loop)

    def _named(self, it: Instruction) -> Iterator[AccessRun]:
        """The runs from a field or variable that this instruction names."""
        for slot in range(len(it.operands)):
            yield from self._from_operand(it, slot)
        if (site := self._constants.get(it.address)) is None or site.note:
            return
        target = it.operands[1]
        if indexes := self._offsets.indexes(it) if target.mode is not Mode.AN else []:
            sized = (use._replace(size=self._graph.at(use.at).size) for use in indexes)
            cover = self._cover(sized, (How.INDEX,))
            if any(self._counted(use.at, target.register) for use in indexes):
                cover.bytes.update((-back, None) for back in range(site.offset + 1))
            yield self._of_fields(it.address, site, cover, self._offsets.kinds(indexes))
        elif target.mode <= Mode.AN:
            cover = self._cover(self._layouts.uses(Start(it.address + it.length, target.register)))
            yield self._of_fields(it.address, site, cover, self._kinds(it, 1))

    def _from_operand(self, it: Instruction, slot: int) -> Iterator[AccessRun]:
        at, operand = it.address, it.operands[slot]
        variable = self._layouts.follower.accesses.variable(at, slot)
        if operand.mode is Mode.IMMEDIATE and it.name == "movea":
            variable = operand.value & 0xFFFFFF | 0xFF0000 * (it.size == 2)
        if variable is None and not Mode.INDIRECT <= operand.mode <= Mode.INDEX:
            return
        site = self._sites.get((at, operand.value))
        if variable is None and site is None and operand.mode is not Mode.INDEX:
            return
        if variable is not None and variable not in self._graph.program.ram:
            return
        takes_address = operand.access is Access.ADDRESS or operand.mode is Mode.IMMEDIATE
        if variable is None and (site is None or operand.index_size) and self._is_reached(at, slot):
            return
        cover = _Cover(set(), [])
        if takes_address:
            start = Start(at, ADDRESS_OF + slot)
            if it.name != "pea":
                start = Start(at + it.length, it.operands[1].register)
            uses = self._layouts.uses(start)
            cover = self._cover(uses)
        else:
            uses = (Use(How.READ if operand.access is Access.READ else How.WRITE, at),)
        lists = [registers_in(o) for o in it.operands if o.mode is Mode.LIST]
        size = 1 if takes_address else it.size * len(lists[0]) if lists else it.size
        size = 2 * size - 1 if it.name == "movep" else size
        indexed = self._indexed(it, slot, cover, 0)
        cover.bytes.update((n + byte, None) for n in indexed for byte in range(size))
        if variable is not None:
            yield self._from_address(at, variable, cover)
        elif cover.unbounded or any(distance for distance, _ in cover.bytes):
            plain = not (takes_address or lists or operand.index_size) and self._is_one_field(
                it, slot
            )
            written = any(use.how is How.WRITE for use in uses)
            if written or may_be_ram(self._layouts, at, operand.register):
                yield self._of_fields(at, site, cover, self._kinds(it, slot), only_sure=plain)

    def _is_one_field(self, it: Instruction, slot: int) -> bool:
        """Does code that stays behind access as many bytes at this offset?"""
        place = Place(True, it.operands[slot].value, it.size)
        touches = self._layouts.follower.accesses.exactly(place)
        return any(touch.address not in self._code for touch in touches)

    def _is_reached(self, at: int, slot: int) -> bool:
        """Is it part of a run from an address that the fighter names?"""
        origins = self._layouts.follower.origins.of(at, self._graph.at(at).operands[slot].register)
        return (at, slot) in self._seen and all(o.at in self._code for o in origins if o.at)

    def _stepped(self, it: Instruction, calls: tuple[int, ...]) -> Iterator[AccessRun]:
        """The runs of `(an)+` and `-(an)` through a pointer that the fighter is handed."""
        for slot, operand in enumerate(it.operands):
            if operand.mode not in _STEPPING or operand.register == SP:
                continue
            at, register = it.address, operand.register
            bases = ram_bases(self._layouts, at, register, calls) - {None}
            if (at, slot) in self._seen and not (calls and bases):
                continue
            if may_be_ram(self._layouts, at, register):
                place = calls[0] if calls else at
                cover = self._cover(self._layouts.uses(Start(at, register)))
                for base in sorted(filter(None, bases)):
                    yield self._from_address(place, base, cover)
                if not bases and not self._offsets.reads_data(at):
                    yield self._of_fields(place, None, cover, frozenset())

    def _kinds(self, it: Instruction, slot: int) -> Kinds:
        return self._ram.kinds(it.address, it.operands[slot].register)

    def _cover(self, uses: Iterable[Use], hows: tuple[How, ...] = (How.READ, How.WRITE)) -> _Cover:
        cover = _Cover(set(), [])
        for use in uses:
            if use.at not in self._code and use.at not in self._counts:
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
        loop = counted_loop(self._graph, use.at)
        repeats = self._counts.get(use.at, loop[0] if loop else LARGEST_STRUCT)
        reach = min(LARGEST_STRUCT, (repeats + 1) * use.stride)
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
            most = self._counted(it.address, register) or found.most
            if constant := self._layouts.follower.origins.constant(it.address, register):
                return [constant]
            if most is not None:
                return range(0, min(most, LARGEST_STRUCT) + 1, found.stride or 1)
        cover.unbounded.append(distance)
        return [0]

    def _counted(self, at: int, register: int) -> int | None:
        """What the register starts at, if a `dbra` counts it down in a loop around `at`."""
        if (loop := counted_loop(self._graph, at)) is None:
            return None
        repeats, done = loop
        return repeats if self._graph.at(done - _DBRA).operands[0].register == register else None

    def _from_address(self, at: int, start: int, cover: _Cover) -> AccessRun:
        if (len(cover.bytes) > 4 or cover.unbounded) and (inside := self._ram.locate(start)):
            kind, offset = inside
            return self._of_fields(at, None, cover, frozenset([kind]), start=offset)
        host = self._match.twin(start).host
        last, reached = max((distance for distance, via in cover.bytes if not via), default=0), []
        for distance, via in _in_order(cover):
            if self._named_between(address := start + distance, address + 1):
                twin = self._match.twin(address)
                reached.append(RunByte(address, twin.settled, twin.confidence == "sure", via))
            elif distance == last:  # so that a new variable has room
                reached.append(RunByte(address, None, False, None))
        if cover.unbounded and host is not None:
            twins = map(self._match.twin, self._named_between(start + 1, start + LARGEST_STRUCT))
            others = ((t.donor, t.settled - t.donor) for t in twins if t.settled is not None)
            self._check_unbounded(at, start, host - start, others, is_field=False)
        return AccessRun(at, None, start, host, tuple(reached))

    @functools.cached_property
    def _variables(self) -> list[int]:
        targets = self._graph.survey.references.target
        return list(np.unique(targets[targets >= self._graph.program.ram.start]).tolist())

    def _named_between(self, start: int, end: int) -> list[int]:
        named = self._variables
        return named[bisect.bisect_left(named, start) : bisect.bisect_left(named, end)]

    def _of_fields(
        self,
        at: int,
        site: FieldSite | None,
        cover: _Cover,
        kinds: Kinds,
        *,
        only_sure: bool = False,
        start: int = 0,
    ) -> AccessRun:
        ram, start = self._ram, site.offset if site else start
        host = site.host if site else ram.twin(start, kinds).settled if start else 0
        shift, reached = None if host is None else host - start, []
        for distance, via in _in_order(cover):
            twin = ram.twin(offset := start + distance, kinds)
            sure = twin.confidence == "sure" and (twin.host != offset or not only_sure)
            if sure or not only_sure:
                there = twin.settled
                if there is None:
                    ask = via is None and shift is not None and ram.may_part(offset, shift, kinds)
                elif (
                    ask := not (sure or via)
                    and there - offset != shift
                    and ram.is_foreign(offset, kinds)
                ):
                    there = None
                reached.append(RunByte(offset, there, sure, via, ask))
        for first in sorted({start + distance for distance in cover.unbounded}):
            if shift is not None and ram.fields_move:
                self._check_unbounded(at, first, shift, ram.beyond(first, kinds), is_field=True)
        if not (only_sure or self._is_doubted(at)):
            self._check_size(at, start, shift or 0, cover, kinds)
        if self._is_doubted(at):  # one finding is enough
            reached = [each for each in reached if not each.ask]
        return AccessRun(at, site.operand if site else None, start, host, tuple(reached))

    def _is_doubted(self, at: int) -> bool:
        return any(doubt.at == at for doubt in self.doubts)

    def _check_size(self, at: int, start: int, shift: int, cover: _Cover, kinds: Kinds) -> None:
        end = start + max((distance + 1 for distance, _ in cover.bytes), default=0)
        for size, host in self._ram.resized(kinds):
            there = "may be of another size" if host is None else f"has {host:#x}"
            if kinds and cover.unbounded and not start:
                message = f"An index with no bound in sight may step through structs of {size:#x} "
            elif start < size <= end or (host and start < size and host < end + shift):
                if not kinds and end not in (size, LARGEST_STRUCT):
                    continue
                message = f"An access runs over {end - start:#x} bytes of a struct of {size:#x} "
            else:
                continue
            message += f"bytes, and the host's {there}"
            advice = "Replace it with a hook that uses the host's size"
            self.doubts.append(Doubt("fields_apart", at, message, advice))
            return

    def _check_unbounded(
        self, at: int, start: int, shift: int, others: Iterable[tuple[int, int]], *, is_field: bool
    ) -> None:
        """`others` lie after `start`, each with its shift. An array of the engine's ends before."""
        apart = next(((other, moved) for other, moved in others if moved != shift), None)
        if apart is None or self._is_doubted(at):
            return
        other, moved = apart
        if moved < shift or not self._ram.is_indexed(start, is_field=is_field):
            name = "{:#04x}".format if is_field else hex_address
            message = f"An index with no bound in sight goes on from {name(start)}. If it gets to "
            message += f"{name(other)}, it would reach the host's {name(other + shift)}, but that "
            message += f"is at {name(other + moved)}"
            advice = "See what the index can be. If it gets so far, replace the access with a hook"
            self.doubts.append(Doubt("fields_apart", at, message, advice))


def _in_order(cover: _Cover) -> list[tuple[int, int | None]]:
    """All but the first byte."""
    return sorted((byte for byte in cover.bytes if byte[0]), key=lambda b: (b[0], b[1] or 0))


def _is_constant(it: Instruction, site: FieldSite) -> bool:
    return it.operands[0].mode in (Mode.IMMEDIATE, Mode.QUICK) and not site.size
