"""Giving the struct offsets in a fighter's code the host's values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from port.core.address import hex_address
from port.core.result import Severity
from port.core.words import some
from port.plan.config.fighter import parse_offset
from port.plan.newcomer import Newcomer
from port.plan.reporter import Reporter
from port.relocate.blocks import BlockCopy
from port.study.fighter.model import AccessRun, FieldSite, FighterStudy, HostStruct


def rewrite_fields(
    newcomer: Newcomer,
    study: FighterStudy,
    twins: Mapping[int, int],
    copy: BlockCopy,
    reporter: Reporter,
) -> None:
    """A bare offset settles the operands that are not sure. With an address it overrules."""
    given = {
        (parse_offset(offset), newcomer.site(at)): (key, parse_offset(new))
        for key, new in newcomer.entry.fields.items()
        for offset, _, at in [key.partition("@")]
    }
    used: dict[str, list[FieldSite]] = defaultdict(list)
    settled: dict[FieldSite, int] = {}
    apart = _other_meanings(study.fields)
    in_code = {site.at for site in study.fields}
    in_data = (_in_data(copy, offset, at) for offset, at in given if at and at not in in_code)
    for site in (*study.fields, *filter(None, in_data)):
        sure = site.host if site.confidence == "sure" else None
        found = given.get((site.offset, site.at))
        found = found or (None if site in apart else given.get((site.offset, None)))
        key, new = found or ("", sure)
        if sure is not None and new != sure and "@" not in key:
            line = f'fields."{_offset(site.offset)}@{hex_address(site.at)}" = "{_offset(new or 0)}"'
            message = f"Field {key} is surely the host's {_offset(sure)} here, and stays so"
            reporter.say(
                "field_kept", "warning", site.at, message, f"to overrule it, {reporter.add(line)}"
            )
            new = sure
        used[key] += [site] * (new != site.host)
        if new is not None:
            settled[site] = new
            _put(site, new, copy, reporter)
    unsettled = [site for site in study.fields if site not in settled]
    bare = {offset: line for (offset, at), line in given.items() if at is None}
    shifts = {site.operand: new - site.offset for site, new in settled.items()}
    lines = {offset: new for offset, (_, new) in bare.items()}
    lines |= {old: new for old, new in twins.items() if old in newcomer.donor.program.ram}
    asked = {site.offset for site in unsettled}
    for run in study.runs:
        needed = [
            site for site in _check_run(run, shifts, lines, reporter) if site.offset not in asked
        ]
        unsettled += needed
        asked.update(site.offset for site in needed)
        for each in run.reached:
            if each.offset in bare and not each.sure:
                used.setdefault(bare[each.offset][0], [])
    _ask_for(unsettled, apart, reporter)
    for key in newcomer.entry.fields:
        if key not in used:
            reporter.unused("fields", key, "names no operand")
        elif sites := used[key]:
            widest = max(sites, key=lambda site: (not site.note, site.size))
            _doubt(widest, settled, study.host_struct, reporter)


def _other_meanings(sites: Sequence[FieldSite]) -> set[FieldSite]:
    """Strides, bits and distances that must not share the bare line of the same number."""
    meanings = defaultdict(set)
    for site in (site for site in sites if site.confidence != "sure"):
        meanings[site.offset].add(site.note)
    return {site for site in sites if site.note and len(meanings[site.offset]) > 1}


def _check_run(
    run: AccessRun, shifts: Mapping[int, int], lines: Mapping[int, int], reporter: Reporter
) -> list[FieldSite]:
    """Returns the fields that it needs a line for. A run that is not settled waits for that.

    `shifts` are by operand. `lines` give the host's offset or address for the donor's.
    """
    if run.operand is not None:
        shift = shifts.get(run.operand)
    else:
        start = lines.get(run.start, run.host) if run.start else 0
        shift = None if start is None else start - run.start
    if shift is None:
        return []
    for each in run.reached:
        more = 0 if each.via is None else shifts.get(each.via)
        host = each.host if each.sure else lines.get(each.offset, each.host)
        if more is None or host in (None, each.offset + shift + more):
            continue
        message = f"An access goes on from {_offset(run.start)} to {_offset(each.offset)}. In the "
        message += f"host it would reach {_offset(each.offset + shift + more)}, but that field is "
        message += f"at {_offset(host or 0)}"
        advice = "Replace it with a hook that names each field"
        if each.via is not None:
            advice = "Correct the displacement that it adds in `fields`"
        reporter.ask("fields_apart", "blocker", run.at, message, advice)
        return []
    note = f"An access goes on to it from {_offset(run.start)}"
    return [
        FieldSite(run.at, run.at, 0, each.offset, None, "unmatched", 0, False, note=note)
        for each in run.reached
        if each.ask and each.offset not in lines
    ]


def _in_data(copy: BlockCopy, offset: int, at: int) -> FieldSite | None:
    """A word or byte of a script that holds this offset."""
    for width in (2, 1):
        if copy.covers(at, width) and int.from_bytes(copy.get(at, width), signed=True) == offset:
            return FieldSite(at, at, width, offset, None, "unmatched", 0, is_id=False)
    return None


def _put(site: FieldSite, new: int, copy: BlockCopy, reporter: Reporter) -> None:
    if new == site.offset:
        return
    if site.width and -(1 << 8 * site.width - 1) <= new * site.sign < 1 << 8 * site.width - 1:
        copy.put(site.operand, (new * site.sign).to_bytes(site.width, signed=True))
    else:
        message = (
            f"Field {_offset(site.offset)} becomes {_offset(new)}, which this form cannot hold"
        )
        reporter.ask("field_out_of_reach", "blocker", site.at, message, "Replace it with a hook")


def _ask_for(unsettled: list[FieldSite], apart: set[FieldSite], reporter: Reporter) -> None:
    open_sites: dict[tuple[int, int | None, bool], list[FieldSite]] = defaultdict(list)
    for site in unsettled:
        open_sites[site.offset, site.host, site in apart].append(site)
    for (offset, host, is_apart), sites in open_sites.items():
        # The commonest guess gets the bare line. Operands of another struct need their own.
        rivals = [each for kind, each in open_sites.items() if kind[::2] == (offset, False)]
        split = is_apart or sites is not max(rivals, key=len)
        for group in [[site] for site in sites] if split else [sites]:
            key = _offset(offset) + f"@{hex_address(group[0].at)}" * split
            guess = "HOST_OFFSET" if host is None else _offset(host)
            verdict = f"may be the host's {guess} ({group[0].confidence})"
            message = f"Field {_offset(offset)}, at {some([hex_address(s.at) for s in group], 4)}, "
            message += "has no known twin" if host is None else verdict
            message += f". {group[0].note}" * bool(group[0].note)
            line = reporter.add(f'fields."{key}" = "{guess}"')
            remedy = f"read how the host uses it, or find it a free offset. Then, {line}"
            reporter.say("field_unsure", "blocker", group[0].at, message, remedy)


def _doubt(
    site: FieldSite, settled: Mapping[FieldSite, int], host: HostStruct, reporter: Reporter
) -> None:
    """Of a line that sends a field elsewhere than the match would."""
    for severity, why in _misfits(site, settled, host):
        message = f"Field {_offset(site.offset)} is sent to {_offset(settled[site])}, {why}"
        reporter.ask("field_suspect", severity, site.at, message, "Correct it in `fields`")
        return


def _misfits(
    site: FieldSite, settled: Mapping[FieldSite, int], host: HostStruct
) -> Iterator[tuple[Severity, str]]:
    """The gravest first. An offset can belong to any struct, so none of them is certain."""
    new = settled[site]

    def lands_on(offset: int, size: int) -> bool:
        return offset < new + max(site.size, 1) and new < offset + max(size, 1)

    if site.note:
        if site.host is not None and site.confidence == "likely" and new != site.offset:
            yield "review", f"though it is likely the host's {_offset(site.host)}. {site.note}"
        return
    if site.size > 1 and (new - site.offset) % 2:
        yield "blocker", "where a word cannot be read: one of the two is odd"
    if host.id and lands_on(host.id.start, host.id.size) and not site.is_id:
        yield "blocker", "where the host keeps the fighter's id"
    if host.spacing and abs(site.offset) < host.spacing <= abs(new):
        yield "blocker", f"but the host's fighters lie only {host.spacing:#x} bytes apart"
    for other, there in settled.items():
        # Parts of one field may overlap, as they did in the donor.
        apart = other.offset - site.offset
        if apart not in (0, there - new) and not other.note and lands_on(there, other.size):
            yield "review", f"where its field {_offset(other.offset)} lies too"
    if host.twins.get(new, site.offset) != site.offset:
        yield "review", f"which is the twin of the donor's {_offset(host.twins[new])}"
    if site.host is not None and site.confidence == "likely":
        yield "review", f"though it is likely the host's {_offset(site.host)}"


def _offset(offset: int) -> str:
    return f"{'-' * (offset < 0)}{abs(offset):#04x}"
