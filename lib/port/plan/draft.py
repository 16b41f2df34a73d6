"""The draft: a plan under construction, which each step of a build adds to."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from port.analysis.rom import Rom
from port.boards.cps2.graphics import TILE_SIZE
from port.core.address import hex_address, parse_address
from port.core.errors import ArgumentError, FileError, FormatError
from port.core.numbers import plain_numbers
from port.core.ranges import ANYWHERE, Range, merged, without
from port.core.read import Snapshot
from port.core.result import Finding, Gap
from port.plan.accepts import Accepts
from port.plan.claims import Claims
from port.plan.edits import Edits
from port.plan.growth import grown
from port.plan.inputs import Inputs
from port.plan.model import Blocked, CopiedFrom, Edit, SoundCall, TileEdit, Waiting
from port.plan.owner import Owner, OwnerKind, owner_of
from port.plan.placement import Placer, Places, Wish
from port.plan.step_notes import Abandoned, CopiedBytes, WrittenField
from port.rom.image import View
from port.space.census import program_census
from port.workspace.allocations import clash_findings, ledger_path

if TYPE_CHECKING:
    from port.hacks.hack import HackDiff
    from port.study.fighter.relocated import Relocated


class Draft:
    """A porter's own step may rely on `host`, `address`, `label`, `read`, `allocate`, `write`,
    `add`, `patch` and `report`. The rest serves the kernel's steps and may change.

    A `purpose` names a claim in the ledger and the place of a finding. The kernel's steps start
    it with their key in the config, such as `fighters.vesper`.
    """

    def __init__(self, inputs: Inputs, places: Places | None = None) -> None:
        self.config = inputs.config
        self.objects = inputs.objects
        self.sets: dict[str, Rom] = {}
        self.files: dict[str, Snapshot] = {}
        self._inputs = inputs
        self.host = grown(self.rom(inputs.config.host), inputs.config.grow_to)
        self.base = self.host  # with the merged hacks, once they are in
        self.board = inputs.config.board or self.host.image.board
        self.claims = Claims(inputs.build, inputs.config.ledger_name, inputs.ledger)
        self.placer = Placer(
            self.host, self.config, self.claims, lambda: self.seatable, places or {}
        )
        self.free, self.window = self.placer.free, self.placer.window
        self.edits = Edits(self.host.program)
        self.tile_edits: list[TileEdit] = []
        self.new_labels: dict[str, int] = {}
        self.sound_calls: list[SoundCall] = []
        self.relocated: dict[str, Relocated] = {}  # each donor's fighter, by its entry's name
        self.findings: list[Finding] = []
        self.accepts = Accepts(inputs.config.accept)
        self.is_porters_turn = False  # a Python step of the porter's is running
        self.examined: list[str] = []
        self.gaps: list[Gap] = []
        self.unplanned = False
        self.awaits: Callable[[int | str], bool] = lambda _: False  # labels that may yet come
        self.merged: tuple[
            HackDiff, ...
        ] = ()  # the hacks of `config.merge`, unless they were refused
        # For the last step, which sees to it that no step has missed what another one did.
        self.abandoned: list[Abandoned] = []
        self.copies: list[CopiedBytes] = []
        self.links: list[
            WrittenField
        ] = []  # fields that a step wrote, and that may lead into the host
        self.calls: list[tuple[str, int]] = []  # each routine that a line names, with its key
        self.last_steps: list[Step] = []  # checks that must see every edit

    def rom(self, name: str) -> Rom:
        if name not in self.sets:
            self.sets[name] = self._inputs.rom(name)
        return self.sets[name]

    def file(self, path: str) -> Snapshot:
        if path not in self.files:
            self.files[path] = self._inputs.file(path)
        return self.files[path]

    @contextlib.contextmanager
    def step(self, key: str) -> Iterator[None]:
        """What stops the block becomes a blocker at `key`, so that one run reports them all."""
        try:
            yield
        except Waiting:
            self.unplanned = True
        except Blocked as stop:
            self.report(stop.finding)
        except (ArgumentError, FileError, FormatError) as error:
            cause = error.cause.rstrip(".") + "."
            self.report(Finding(error.code, "blocker", key, cause, error.remedy))

    def check_ledger(self) -> None:
        ledger, name = self._inputs.ledger, self.config.ledger_name
        others = (claim for claim in ledger.claims if claim.owner != self.claims.owner)
        self.report_all(clash_findings(name, others))
        if ledger.claims and ledger.host not in (None, found := self.host.image.sha256):
            raise Blocked(
                "ledger_for_another_host",
                "ledger",
                f"The claims in {ledger_path(name)} are about the program {ledger.host}, and "
                f"{self.config.host} is {found}.",
                'Name a new ledger with ledger = "NAME" at the top of the config, or delete it.',
            )

    def report(self, finding: Finding) -> None:
        """A blocker stops the build."""
        self.report_all([finding])

    def report_all(self, findings: Iterable[Finding]) -> None:
        self.findings += (each for each in findings if each not in self.findings)

    def hint(self, name: str) -> str:
        """Where a porter writes this hint about the host."""
        return f"hints.{name} under [sets.{self.config.host}] in port.toml"

    def leave_unplanned(self, what: str, why: str) -> None:
        """Nothing is known to be wrong, but the plan is not whole and cannot be built."""
        self.gaps.append(Gap(what, why))
        self.unplanned = True

    @property
    def labels(self) -> Mapping[str, int]:
        return {**self.base.labels, **self.new_labels}

    @plain_numbers
    def address(self, place: int | str) -> int:
        """An address, or a label of the host or of this build."""
        try:
            return parse_address(place, self.labels)
        except ArgumentError:
            if self.awaits(place):
                raise Waiting from None
            raise

    @plain_numbers
    def label(self, name: str, address: int) -> None:
        """Name a place for later steps. It hides a label of the host, as for a moved table."""
        if self.new_labels.setdefault(name, address) != address:
            raise ArgumentError(f"this build defines the label {name} twice", "Rename one.")

    @plain_numbers
    def read(self, address: int, size: int, view: View = "data") -> bytes:
        """The program with the edits so far."""
        return self.edits.read(address, size, view)

    @functools.cached_property
    def seatable(self) -> tuple[Range, ...]:
        census = program_census(self.host)
        self.report_all(census.findings)
        self.gaps += census.gaps
        return tuple(without(census.seatable, self._limit_word))

    @plain_numbers
    def allocate(
        self,
        purpose: str,
        size: int,
        *,
        code: bool = False,
        align: int = 2,
        phase: int = 0,
        within: Range | None = None,
        at: int | None = None,
    ) -> int:
        """Claim seatable space, where the last build had it if it still fits there.

        `code` includes whatever is read pc-relatively. The address is `phase` past a multiple of
        `align`, and the whole claim lies `within` reach. `at` insists on an address.
        """
        if size < 1 or align < 1:
            raise ArgumentError(f"{purpose} asks for {size} bytes, aligned to {align}")
        if next(self.claims.held("program", purpose), None):
            raise ArgumentError(f"{purpose} is allocated twice", "Give each block its own name.")
        if at is None:
            wish = Wish(size, code, align, phase, within or ANYWHERE)
            starts, findings = self.placer.place({purpose: wish})
            if not starts:
                (stop,) = findings
                raise Blocked(stop.code, purpose, stop.message, stop.next)
            self.report_all(findings)
            return starts[purpose]
        if (at - phase) % align:
            raise Blocked(
                "misaligned",
                purpose,
                f"{hex_address(at)} is not a multiple of {align}.",
                "Give an aligned address, or none.",
            )
        if used := without([Range(at, at + size)], self.seatable):
            raise Blocked(
                "not_seatable",
                purpose,
                f"{used[0]} is not seatable.",
                f"Give no address. If you know that it is free, add it to {self.hint('free')}.",
            )
        self.claims.add("program", Range(at, at + size), purpose)
        return at

    @plain_numbers
    def write(
        self,
        purpose: str,
        address: int,
        data: bytes,
        view: View = "data",
        *,
        source: CopiedFrom | None = None,
    ) -> None:
        """Fill space that was allocated for `purpose`."""
        edit = Edit(address, bytes(data), view, self._owner(purpose), source)
        if outside := without([edit.range], self.claims.held("program", purpose)):
            held = ", ".join(map(str, merged(self.claims.held("program", purpose)))) or "nothing"
            raise Blocked(
                "write_outside_claim",
                purpose,
                f"It writes {edit.range}, but claims {held}: {outside[0]} is not its own.",
                "Allocate as much as is written.",
            )
        self.edits.add(edit)

    @plain_numbers
    def add(self, purpose: str, data: bytes, view: View = "data", *, align: int = 2) -> int:
        """Allocate and write, and return the address. Code goes in the opcode view."""
        address = self.allocate(purpose, len(data), code=view == "opcode", align=align)
        self.write(purpose, address, data, view)
        return address

    @plain_numbers
    def patch(
        self,
        purpose: str,
        address: int,
        data: bytes,
        view: View = "data",
        *,
        expect: bytes | None = None,
        source: CopiedFrom | None = None,
    ) -> None:
        """Replace bytes of the host, or of a block that this build wrote. No byte twice."""
        edit = Edit(address, bytes(data), view, self._owner(purpose), source)
        self.read(address, len(data), view)  # refuses what lies outside the program
        if expect is not None and (found := self.read(address, len(expect), view)) != expect:
            raise Blocked(
                "unexpected_bytes",
                purpose,
                f"The {view} view holds {found.hex()} at {hex_address(address)}, "
                f"and not {expect.hex()}.",
                "Check the address, the view and the host's revision.",
            )
        self.edits.check_patch(edit)
        self._claim_and_patch(edit)

    def revise(
        self,
        purpose: str | Owner,
        address: int,
        data: bytes,
        view: View,
        *,
        source: CopiedFrom | None = None,
        over: Collection[OwnerKind] = tuple(OwnerKind),
    ) -> None:
        """As `patch`, for a step that carries along what owners of the kinds `over` wrote there."""
        edit = Edit(address, data, view, self._owner(purpose), source)
        self.edits.check_patch(edit, over)
        self._claim_and_patch(edit)

    def claim_id(self, purpose: str, id: int) -> None:
        self.claims.add("ids", Range(id, id + 1), purpose)

    def write_tiles(
        self, purpose: str, tile: int, data: bytes, source: CopiedFrom | None = None
    ) -> None:
        """Claim whole tiles and fill them. The caller has found them free."""
        self.claims.add("tiles", Range(tile, tile + len(data) // TILE_SIZE), purpose)
        self.tile_edits.append(TileEdit(tile, bytes(data), self._owner(purpose), source))

    def _owner(self, purpose: str | Owner) -> Owner:
        """A porter's bytes are checked as such, even under a purpose like the kernel's."""
        return Owner(OwnerKind.PORTER, str(purpose)) if self.is_porters_turn else owner_of(purpose)

    def _claim_and_patch(self, edit: Edit) -> None:
        self.claims.add_rest("program", [edit.range], edit.purpose)
        self.edits.patch(edit)

    @property
    def _limit_word(self) -> list[Range]:
        limit = self.host.program.limit
        return [] if limit is None else [Range(limit, limit + 2)]


Step = Callable[[Draft], None]
