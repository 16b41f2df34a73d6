"""What a fighter's instructions assume of their game, besides addresses."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import attrs

from port.analysis.dataflow.reaching import reaching_definitions
from port.analysis.layouts.struct_offsets import is_player, listed, ram_bases, sources_of
from port.analysis.match.model import FieldTwin
from port.analysis.match.run import EngineMatch
from port.analysis.rom import Rom
from port.analysis.struct_operands import points_at_struct
from port.core.ranges import Range
from port.fighters.dataflow import layouts_of
from port.fighters.discovery.model import IdUse
from port.fighters.discovery.run import discover, follower_of, knows_id_field
from port.m68k.forms import Access, Mode
from port.study.fighter.field_twins import field_twins
from port.study.fighter.model import FieldSite, IdSite, SoundSite
from port.study.fighter.ram_layout import RamLayout
from port.study.fighter.strides import STRIDE_NOTE
from port.study.fighter.watchdog import watchdog_of

_WIDTHS = {Mode.INDIRECT: 0, Mode.INDEX: 1, Mode.DISP: 2}
_SOUND = re.compile("sound", re.IGNORECASE)


class Assumptions:
    def __init__(self, donor: Rom, blocks: Sequence[Range]) -> None:
        self._donor, starts = donor, donor.survey.starts
        self._follower = follower_of(donor)
        self._graph = self._follower.graph
        spans = (slice(*starts.searchsorted([span.start, span.end])) for span in blocks)
        self.code = {at: self._graph.at(at) for span in spans for at in starts[span].tolist()}

    def fields(self, ram: RamLayout, host: Rom) -> Iterator[FieldSite]:
        """Those that differ in the host, or may."""
        match = ram.match
        found: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
        for at, instruction in self.code.items():
            for slot, operand in enumerate(instruction.operands):
                width = _WIDTHS.get(operand.mode)
                # `(a0,d0.w)` is an array's start, wherever a0 came from.
                if (
                    width is None
                    or operand.access is Access.GOTO
                    or (width, operand.value) == (1, 0)
                ):
                    continue
                if any(listed(ram.layouts, at, operand.register)) or (
                    points_at_struct(self._follower, at, slot)
                    and not _is_record(ram, at, operand.register)
                ):
                    place = at + instruction.extension(slot) + (width == 1) if width else at
                    found[operand.value].append((at, place, width))
        ids = tuple(rom.game.id_offset if rom.game else None for rom in (self._donor, host))
        for offset, sites in sorted(found.items()):
            twins = field_twins(match, offset, [at for at, _, _ in sites])
            for site, twin in zip(sites, self._agreed(match, offset, twins), strict=True):
                if distance := self._distance(ram, site[0], offset):
                    twin, note = distance
                    yield FieldSite(*site, offset, twin.host, twin.confidence, 0, False, note=note)
                    continue
                there, confidence = twin.host, twin.confidence
                if confidence == "sure" and there is not None and offset:
                    bases = sorted(self._bases(site[0], offset))
                    kinds = (ram.kinds(site[0], register) for register in bases)
                    if any(ram.is_doubted(offset, there, own) for own in kinds):
                        there, confidence = None, "unmatched"
                if offset == ids[0] and ids[1] is not None and confidence != "sure":
                    agrees = (confidence, there) == ("likely", ids[1])
                    if agrees or self._is_of_player(site[0], offset):
                        there, confidence = ids[1], "sure"
                instruction = self.code[site[0]]
                size = 0 if instruction.name in ("lea", "pea") else instruction.size
                is_id = ids[0] in (offset, offset - 1)
                yield FieldSite(*site, offset, there, confidence, size, is_id)

    def _distance(self, ram: RamLayout, at: int, offset: int) -> tuple[FieldTwin, str] | None:
        """If the displacement leads to another struct, or from one field or variable to another."""
        it, (register, *others) = self.code[at], self._bases(at, offset)
        if others or not offset:
            return None
        if it.name == "lea":
            kinds, steps = ram.kinds(at, register), it.operands[1].register == register
            if (kinds or steps) and (stride := ram.stride(offset, kinds, sure=steps)):
                return stride, STRIDE_NOTE
        only = reaching_definitions(self._graph, at, register).only
        if not only or only.instruction.name != "lea":
            return None
        start = self._follower.accesses.place(only.instruction, 0)
        kinds = ram.kinds(only.at, only.instruction.operands[0].register)
        if start and not start.is_field and start.at + offset not in ram.variables:
            return None
        if not start or (ram.stride(start.at, kinds) if start.is_field else ram.locate(start.at)):
            return None
        ends = start.at, start.at + offset
        first, last = (ram.twin(n, kinds) if start.is_field else ram.match.twin(n) for n in ends)
        twin = FieldTwin(offset, offset, "ambiguous")
        if first.settled is not None and last.settled is not None:
            sure = first.confidence == last.confidence == "sure"
            twin = FieldTwin(offset, last.settled - first.settled, "sure" if sure else "likely")
        elif not (start.is_field and ram.fields_move):  # a variable may be a struct
            return None
        return twin, f"It is the distance from {start} to {start._replace(at=ends[1])}"

    def _is_of_player(self, at: int, offset: int) -> bool:
        layouts = layouts_of(self._donor)
        return all(is_player(layouts, at, register) for register in self._bases(at, offset))

    def _agreed(
        self, match: EngineMatch, offset: int, twins: Iterable[tuple[int, FieldTwin]]
    ) -> list[FieldTwin]:
        """Unsure operands on one register get one guess, so that the field is one question."""
        sites = [(self._bases(at, offset), twin) for at, twin in twins]
        votes = Counter(twin.host for _, twin in sites if twin.host is not None)
        if (anywhere := match.field(offset)).settled is not None:
            votes[anywhere.settled] += len(sites)
        if not votes:
            return [twin for _, twin in sites]
        [(host, _)] = votes.most_common(1)
        alike = {base for bases, twin in sites if twin.host == host for base in bases}
        return [
            attrs.evolve(twin, host=host, confidence="ambiguous")
            if twin.host != host and twin.confidence != "sure" and alike & bases
            else twin
            for bases, twin in sites
        ]

    def _bases(self, at: int, offset: int) -> set[int]:
        return {
            o.register for o in self.code[at].operands if o.mode in _WIDTHS and o.value == offset
        }

    def ids(self) -> Iterator[IdSite]:
        if not knows_id_field(self._donor):
            return
        found = discover(self._donor)
        for use in found.uses:
            if use.kind in ("comparison", "stored") and use.address in self.code:
                met = [id for id in found.field.ids if use.outcomes[id]]
                fighter = use.constant if use.constant in met else min(met, default=None)
                if fighter is not None:
                    yield self._id_site(use, fighter)

    def _id_site(self, use: IdUse, fighter: int) -> IdSite:
        instruction, operand = self.code[use.address], None
        first = instruction.operands[0]
        if first.mode is Mode.IMMEDIATE and first.value == fighter:
            start = instruction.address + instruction.extension(0) + (instruction.size == 1)
            operand = Range(start, start + instruction.size)
        # Zero is id 0 however the id was scaled on its way to a register.
        sure = use.confidence != "possible" and (fighter != 0 or use.address == use.id_read)
        return IdSite(use.address, use.instruction, fighter, operand, use.kind == "stored", sure)

    def watchdogs(self) -> Iterator[int]:
        program, words = self._donor.program, watchdog_of(self._donor)
        if words:
            yield from (
                at for at in self.code if program.opcodes.startswith(words, at - program.base)
            )

    def sounds(self) -> tuple[SoundSite, ...] | None:
        """Calls of the routines whose label has the word sound in it."""
        labelled = (at for name, at in self._donor.labels.items() if _SOUND.search(name))
        takes = {at: self._argument(at) for at in labelled if at in self._graph.starts}
        if not takes:
            return None
        return tuple(
            SoundSite(at, self._constant(at, takes[to]))
            for at in self.code
            for to in self._graph.targets.get(at, ())
            if to in takes
        )

    def _argument(self, entry: int) -> int | None:
        """The data register that a routine reads before it writes it, if there is just one."""
        read = [r for r in range(8) if self._follower.liveness.is_argument(entry, r)]
        return read[0] if len(read) == 1 else None

    def _constant(self, at: int, register: int | None) -> int | None:
        value = None if register is None else self._follower.origins.constant(at, register)
        return None if value is None else value & 0xFFFF if value < 0 else value


def _is_record(ram: RamLayout, at: int, register: int) -> bool:
    """Does every way to this register lead into the program?"""
    in_ram = ram_bases(ram.layouts, at, register)
    return not in_ram and sources_of(ram.layouts, at, register) == {"program"}
