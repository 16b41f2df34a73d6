"""The steps of a plan that bring in binaries, code, patches and hooks."""

import contextlib
from collections.abc import Iterator

from port.boards.megadrive import UNMAPPED_END
from port.core.address import parse_address
from port.core.errors import ArgumentError, PortError
from port.core.ranges import Range, clipped, without
from port.core.result import Finding
from port.core.words import counted
from port.plan.config.material import BinaryEntry, CodeEntry
from port.plan.draft import Draft
from port.plan.material.checksums import keep_checksums
from port.plan.material.execution_paths import Linked, check_flow
from port.plan.material.hooks import add_hook
from port.plan.material.link import Linker, Pull
from port.plan.material.lint import lint
from port.plan.material.names import Labels
from port.plan.material.patches import add_patch, patch_pull, patch_size
from port.plan.material.redirect import Replaced
from port.plan.material.units import Unit, binary_unit, code_unit, given_bytes, needed_alignment
from port.plan.material.variables import place_variables
from port.plan.model import Blocked
from port.plan.owner import OwnerKind


def reserve_fixed(draft: Draft) -> None:
    """Claim the free space that the config names by address, before anything is put there."""
    for key, name, entry in _entries(draft):
        with draft.step(key):
            if entry.at is not None and (unit := _unit(draft, key, name, entry)) and unit.blocks:
                block, at = unit.blocks[0], parse_address(entry.at, draft.host.labels)
                align = (
                    needed_alignment(block.align) if isinstance(entry, CodeEntry) else block.align
                )
                draft.allocate(key, block.size, code=block.is_code, align=align, at=at)
    for name, patch in draft.config.patches.items():
        # A place that cannot be found may be a label of this build.
        with draft.step(f"patches.{name}"), contextlib.suppress(ArgumentError):
            if patch.at is not None:
                at = parse_address(patch.at, draft.host.labels)
                free = clipped(draft.seatable, Range(at, at + patch_size(patch)))
                draft.claims.add_rest("program", free, f"patches.{name}")


class MaterialSteps:
    """Two steps. Blocks get their labels before the fighters, whose rows may name them, and are
    filled in afterwards, when tables have moved and sheets have labels."""

    def place(self, draft: Draft) -> None:
        self._names = names = Labels(draft)
        self._units = list(_units(draft, names))
        self._linker = Linker(draft, names, self._units)
        self._replaced: dict[Unit, Replaced] = {}
        place_variables(draft, self._units)
        pulls: list[Pull] = []
        for unit in self._units:
            with draft.step(unit.key):
                if unit.entry.replaces is not None:
                    self._replaced[unit] = Replaced(draft, unit.key, unit.entry.replaces)
                    pulls += self._replaced[unit].pulls(unit.name)
        for name, patch in draft.config.patches.items():
            with contextlib.suppress(Blocked, PortError):  # `add_patch` reports it
                pulls += filter(None, [patch_pull(draft, names, f"patches.{name}", patch)])
        self._linker.place(pulls)
        draft.awaits = names.awaits
        for unit, old in self._replaced.items():
            with draft.step(unit.key):
                if (address := names.find(unit.key, unit.name)) is not None:
                    old.abandon(unit.name, address, _room_after(unit, address))

    def fill(self, draft: Draft) -> None:
        config, names, linked = draft.config, self._names, {}
        surveyed: list[Linked] = []
        draft.last_steps += [lambda _: check_flow(draft, self._units, surveyed), _finish]
        names.catch_up()
        for unit in self._units:
            with draft.step(unit.key):
                linked[unit] = self._linker.write(unit)
        for unit, old in self._replaced.items():
            if (address := names.known(unit.name)) is not None:
                old.check_view(address)
                old.check_unseen_calls()
        # Patches come first, so that a hook does not displace one.
        for name, patch in config.patches.items():
            with draft.step(f"patches.{name}"):
                add_patch(draft, names, f"patches.{name}", patch)
        for name, hook in config.hooks.items():
            if (routine := names.known(hook.call)) is not None:
                names.used[routine] = f"hooks.{name}"
        for name, hook in config.hooks.items():
            with draft.step(f"hooks.{name}"):
                add_hook(draft, names, f"hooks.{name}", hook)
        for unit, sections in linked.items():
            draft.report_all(lint(draft, names, unit, sections, surveyed))
        if code := [unit for unit in linked if isinstance(unit.entry, CodeEntry)]:
            objects = counted(len(code), "object")
            draft.examined.append(f"the reach, alignment and view of each address in {objects}")


def _entries(draft: Draft) -> Iterator[tuple[str, str, BinaryEntry | CodeEntry]]:
    yield from ((f"binaries.{name}", name, e) for name, e in draft.config.binaries.items())
    yield from ((f"code.{name}", name, e) for name, e in draft.config.code.items())


def _unit(draft: Draft, key: str, name: str, entry: BinaryEntry | CodeEntry) -> Unit | None:
    if isinstance(entry, CodeEntry):
        return code_unit(draft, name, entry)
    read_in = None if entry.replaces is None else Replaced(draft, key, entry.replaces).view
    if entry.replaces is not None and not (
        entry.view or read_in or draft.host.program.limit is None
    ):
        message = "Nothing shows in which view the host reads what it replaces."
        remedy = f'Under [{key}], add view = "opcode" for pc-relative reads, or else view = "data".'
        raise Blocked("view_needed", key, message, remedy)
    return binary_unit(draft, name, entry, entry.view or read_in or "data")


def _units(draft: Draft, names: Labels) -> Iterator[Unit]:
    for key, name, entry in _entries(draft):
        unit, source = None, None
        with draft.step(key):
            source = given_bytes(draft, entry) if isinstance(entry, CodeEntry) else b""
            if (unit := _unit(draft, key, name, entry)) is None:
                why = "it is source, which only `portkernel build` assembles"
                draft.leave_unplanned(f"{key}, and what uses its labels", why)
        if unit is None:
            names.promise(name, f"{name}_end")
            names.promise_any_in(source if isinstance(entry, CodeEntry) else b"")
            continue
        for symbol in unit.object.symbols:
            names.note_local(key, symbol.name)
        yield unit


def _room_after(unit: Unit, address: int) -> int:
    starts = ((block, block.address) for block in unit.blocks if block.address is not None)
    return next((at + b.size - address for b, at in starts if at <= address < at + b.size), 0)


def _finish(draft: Draft) -> None:
    with draft.step("code_above_limit"):
        _check_limit(draft)
    _check_mapper(draft)
    with draft.step("checksums"):
        keep_checksums(draft)


def _check_mapper(draft: Draft) -> None:
    cartridge = draft.host.image.board == "megadrive"
    for purpose in draft.placer.wishes if cartridge else ():
        if any(span.end > UNMAPPED_END for span in draft.claims.held("program", purpose)):
            message = "It lies past 4 MiB, which a console reads only through a mapper."
            draft.report(Finding("needs_mapper", "review", purpose, message, "Place it with at."))


def _check_limit(draft: Draft) -> None:
    """For new code that `at` or a patch put above the key's limit, where nothing is allocated."""
    outside = (e for e in draft.edits if not draft.window(code=True).covers(e.range))
    for edit in (e for e in outside if e.view == "opcode" and e.owner.kind is not OwnerKind.MERGE):
        beyond = without(draft.seatable, [draft.window(code=True)])
        if above := clipped(beyond, edit.range):
            raise Blocked(
                "code_above_limit",
                edit.purpose,
                f"Its code at {above[0]} lies above the key's limit, which MiSTer cannot run.",
                "Move it, or add code_above_limit = true at the top of the config.",
            )
