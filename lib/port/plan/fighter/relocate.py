"""Relocate a fighter's blocks into the draft: allocate them, link them and write them."""

from collections.abc import Sequence

from port.analysis.results.xrefs import Kind
from port.core.address import hex_address
from port.core.ranges import Range
from port.core.words import counted
from port.plan.address_kinds import is_new
from port.plan.draft import Draft
from port.plan.material.views import certain_view
from port.plan.newcomer import Newcomer
from port.plan.placement import Wish
from port.plan.reporter import Reporter
from port.plan.step_notes import WrittenField
from port.relocate.blocks import BlockCopy
from port.relocate.layout import BlockLayout
from port.relocate.linker import LinkedBlocks
from port.relocate.relocation import Relocation
from port.relocate.veneers import HostPlaces
from port.rom.image import View


def host_places(draft: Draft, twins: dict[int, int], tables: Sequence[Range]) -> HostPlaces:
    """`tables` are the host's id tables, which the build may move."""
    movable = [*tables, *(place.span for place in draft.abandoned)]

    def view_of(address: int) -> View | None:
        if not draft.host.program.has_two_views(address):
            return "data"
        return certain_view(draft, Range(address, address + 1), inferred=False)

    def is_table(address: int) -> bool:
        refs = draft.host.survey.references
        named = refs.proven & (refs.target == address) & (refs.kind > Kind.BRANCH)
        return is_new(draft, address) or bool(named.any())

    return HostPlaces(twins, view_of, lambda at: any(at in span for span in movable), is_table)


def relocate_fighter(
    draft: Draft,
    newcomer: Newcomer,
    layout: BlockLayout,
    pointers: Sequence[int],
    reporter: Reporter,
) -> LinkedBlocks | None:
    """None if some group has no room."""
    wishes = {
        f"{newcomer.key}.{'code' if group.is_code else 'data'}@{group.first:06x}": Wish(
            group.size, group.is_code
        )
        for group in layout.groups
    }
    starts, findings = draft.placer.place(wishes)
    for finding in findings:
        draft.report(finding)
    if len(starts) < len(wishes):
        return None
    linked, purposes = LinkedBlocks(layout, list(starts.values()), pointers), list(wishes)
    baseless = [each for each in linked.unreached if each.form == "global" and each.origin is None]
    if baseless:
        _report_no_base(baseless, reporter)
    for each in (each for each in linked.unreached if each not in baseless):
        _report_out_of_reach(each, layout.copy, reporter)
    draft.links += (WrittenField(address, view) for address, view in linked.outward)
    for group, address, data, view, origin in linked.chunks():
        source = None if origin is None else newcomer.source(origin, view)
        draft.write(purposes[group], address, data, view, source=source)
    return linked


def _report_no_base(relocations: Sequence[Relocation], reporter: Reporter) -> None:
    message = f"It names variables from a base register in {counted(len(relocations), 'place')}, "
    message += "and no register of the host is seen to hold one base throughout"
    remedy = "give the host's code that loads the base as hints.entries in port.toml"
    reporter.say("out_of_reach", "blocker", relocations[0].source, message, remedy)


def _report_out_of_reach(relocation: Relocation, copy: BlockCopy, reporter: Reporter) -> None:
    target = hex_address(relocation.target)
    message = f"Its reference to {target} has a form that cannot reach that in the host"
    advice = "Replace it with a hook"
    if relocation.home is not None:
        low, high = sorted((relocation.home, relocation.target))
        leaves = copy.block_at(relocation.target) is None and relocation.form == "offset"
        wanted = target if leaves else f"{hex_address(low)}:{hex_address(high + 2)}"
        advice = reporter.add(f'"{wanted}" to bring = [...]')
    reporter.ask("out_of_reach", "blocker", relocation.source, message, advice)
