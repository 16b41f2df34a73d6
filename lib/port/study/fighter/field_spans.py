"""Accesses that start at one field or variable, and go on across others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from port.analysis.dataflow.forward_transfer import ADDRESS_OF, How, Start, Use, registers_in
from port.analysis.dataflow.index_ranges import counted_loop, spread
from port.analysis.layouts.infer import Layouts
from port.analysis.layouts.struct_offsets import is_player, ram_bases
from port.analysis.match.run import EngineMatch
from port.m68k.decode import SP, Instruction
from port.m68k.forms import Access, Mode
from port.study.fighter.model import FieldSite, Reached, Run
from port.study.fighter.offsets import Offsets

_FARTHEST = 0x400  # bytes that a loop of unknown length is taken to cover
_LONGEST_STEP = 0x20  # a longer one leads to the next struct
_DBRA = 4  # bytes
_Byte = tuple[int, int | None]  # its distance from the start, and the operand that adds to that


class Runs:
    """Only moved code counts: a routine that stays behind has a twin for the host's layout."""

    def __init__(
        self,
        layouts: Layouts,
        match: EngineMatch,
        offsets: Offsets,
        code: Mapping[int, Instruction],
        sites: Sequence[FieldSite],
    ) -> None:
        self._layouts, self._match, self._offsets, self._code = layouts, match, offsets, code
        self._graph = layouts.follower.graph
        targets = self._graph.survey.references.target
        self._named = set(targets[targets >= self._graph.program.ram.start].tolist())
        self._sites = {(site.at, site.offset): site for site in sites}
        self._constants = {s.at: s for s in sites if s.at in code and _is_constant(code[s.at], s)}

    def all(self) -> Iterator[Run]:
        for it in self._code.values():
            found = [self._from_operand(it, slot) for slot in range(len(it.operands))]
            found += [self._from_constant(it), self._from_copy(it)]
            yield from (run for run in found if run and run.reached)

    def _from_operand(self, it: Instruction, slot: int) -> Run | None:
        operand = it.operands[slot]
        variable = self._layouts.follower.accesses.variable(it.address, slot)
        site = self._sites.get((it.address, operand.value))
        if variable is None and (site is None or not Mode.INDIRECT <= operand.mode <= Mode.INDEX):
            return None
        if operand.access is Access.ADDRESS:
            start = Start(it.address, ADDRESS_OF + slot)
            if it.name == "lea":
                start = Start(it.address + it.length, it.operands[1].register)
            uses = self._layouts.uses(start)
            covered = self._covered(uses)
        else:
            lists = [registers_in(o) for o in it.operands if o.mode is Mode.LIST]
            size = it.size * len(lists[0]) if lists else it.size
            uses = (Use(How.READ if operand.access is Access.READ else How.WRITE, it.address),)
            covered = {(n + byte, None) for n in self._indexed(it, slot) for byte in range(size)}
        if variable is not None:
            return self._of_variables(it.address, variable, covered)
        assert site is not None
        of_player = is_player(self._layouts, it.address, operand.register)
        plain = operand.access is not Access.ADDRESS and it.name != "movem"
        in_ram = any(use.how is How.WRITE for use in uses) or ram_bases(
            self._layouts, it.address, operand.register
        )
        if of_player or (in_ram and not plain):
            return self._of_fields(it.address, site, covered, of_player, only_sure=plain)
        return None

    def _from_constant(self, it: Instruction) -> Run | None:
        if (site := self._constants.get(it.address)) is None or site.note:
            return None
        target = it.operands[1]
        if indexes := self._offsets.indexes(it) if target.mode is not Mode.AN else []:
            sized = (use._replace(size=self._graph.at(use.at).size) for use in indexes)
            covered = self._covered(sized, (How.INDEX,))
            if any(self._counted(use.at, target.register) for use in indexes):
                covered |= {(-back, None) for back in range(site.offset + 1)}
            return self._of_fields(it.address, site, covered, self._offsets.of_player(indexes))
        covered = self._covered(self._layouts.uses(Start(it.address + it.length, target.register)))
        of_player = is_player(self._layouts, it.address, target.register)
        return self._of_fields(it.address, site, covered, of_player)

    def _from_copy(self, it: Instruction) -> Run | None:
        """A copy of a player's address that is stepped on from the struct's start."""
        if it.name != "movea" or not is_player(
            self._layouts, it.address + it.length, register := it.operands[1].register
        ):
            return None
        uses = self._layouts.uses(Start(it.address + it.length, register))
        after = self._graph.after(it.address)
        first = after and self._graph.skip_ahead(after, register)
        if not first or first in self._constants or self._graph.at(first).name == "lea":
            return None  # the run starts at the field that is added there
        stepped = (u for u in uses if u.at in self._code and self._mode(u) is Mode.POSTINC)
        return self._of_fields(it.address, None, self._covered(stepped), True)

    def _mode(self, use: Use) -> Mode | None:
        operands = self._graph.at(use.at).operands
        return operands[use.slot].mode if operands else None

    def _covered(
        self, uses: Iterable[Use], hows: tuple[How, ...] = (How.READ, How.WRITE)
    ) -> set[_Byte]:
        covered = set[_Byte]()
        for use in uses:
            if use.how not in hows or use.at not in self._code or use.stride > _LONGEST_STEP:
                continue
            it = self._code[use.at]
            operand = it.operands[use.slot]
            own = self._sites.get((use.at, operand.value)) if operand.value else None
            indexed = [0] if use.how is How.INDEX else self._indexed(it, use.slot)
            covered.update(
                (use.offset + step + index + byte, own.operand if own else None)
                for step in self._steps(use)
                for index in indexed
                for byte in range(use.size)
            )
        return covered

    def _steps(self, use: Use) -> range:
        if not use.stride:
            return range(1)
        loop = counted_loop(self._graph, use.at)
        reach = min(_FARTHEST, (loop[0] + 1) * use.stride) if loop else _FARTHEST
        if self._mode(use) is Mode.PREDEC:  # its offset is that of the second round
            return range(use.stride, use.stride - reach, -use.stride)
        return range(0, reach, use.stride)

    def _indexed(self, it: Instruction, slot: int) -> Sequence[int]:
        """What an index may add. With no bound in sight, it is taken to stay in one array."""
        operand = it.operands[slot]
        if not operand.index_size or operand.register == SP:
            return [0]
        found = spread(self._graph, it.address, operand.index_register)
        stride, most = found.stride, self._counted(it.address, operand.index_register) or found.most
        return range(0, most + 1, stride) if stride and most and 0 < most < 0xFF else [0]

    def _counted(self, at: int, register: int) -> int | None:
        """What the register starts at, if a `dbra` counts it down in a loop around `at`."""
        if (loop := counted_loop(self._graph, at)) is None:
            return None
        repeats, done = loop
        return repeats if self._graph.at(done - _DBRA).operands[0].register == register else None

    def _of_fields(
        self,
        at: int,
        site: FieldSite | None,
        covered: set[_Byte],
        of_player: bool,
        only_sure: bool = False,
    ) -> Run:
        start, reached = site.offset if site else 0, []
        for distance, via in sorted(covered, key=lambda byte: (byte[0], byte[1] or 0)):
            twin = self._offsets.twin(start + distance, of_player)
            sure = twin.confidence == "sure" and (twin.host != twin.donor or not only_sure)
            if distance and (sure or not only_sure):
                reached.append(Reached(twin.donor, twin.settled, sure, via))
        return Run(at, site.operand if site else None, start, 0, tuple(reached))

    def _of_variables(self, at: int, start: int, covered: set[_Byte]) -> Run | None:
        if start not in self._graph.program.ram or len(covered) < 2:
            return None
        if (host := self._match.twin(start).host) is None:
            return None
        others = sorted({start + distance for distance, via in covered if distance and not via})
        twins = (self._match.twin(other) for other in others if other in self._named)
        reached = (Reached(t.donor, t.host, True, None) for t in twins if t.confidence == "sure")
        return Run(at, None, start, host, tuple(reached))


def _is_constant(it: Instruction, site: FieldSite) -> bool:
    return it.operands[0].mode in (Mode.IMMEDIATE, Mode.QUICK) and not site.size
