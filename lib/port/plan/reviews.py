"""Apply the config's `accept` to a plan's reviews, and offer a line for each that has none."""

import json
import re
import zlib
from collections.abc import Sequence

import attrs

from port.core.result import Finding
from port.plan.fighter.findings import accepted, unused_line

_ADDRESS = re.compile(r"0x[0-9a-f]{6}\b")
_OFFERS_A_LINE = re.compile(r"\S = [\"\[{]")


def accept_reviews(findings: Sequence[Finding], accept: Sequence[str]) -> list[Finding]:
    """`findings`, with each review that the config's top-level `accept` names as a note."""
    open_keys = {_key(finding) for finding in findings if finding.severity == "review"}
    idle = (item for item in accept if item not in open_keys)
    return [
        *(_judged(f, accept) if f.severity == "review" else f for f in findings),
        *(unused_line("accept", "accept", item, "names no review") for item in idle),
    ]


def _key(finding: Finding) -> str:
    """A place such as `code.helper` holds many sites, which only the message tells apart."""
    key = f"{finding.code}@{finding.place}"
    if _ADDRESS.search(finding.place):
        return key
    unplaced = _ADDRESS.sub("", finding.message)  # so that the line outlives a move
    return f"{key}#{zlib.crc32(unplaced.encode()) & 0xFFFFFF:06x}"


def _judged(review: Finding, accept: Sequence[str]) -> Finding:
    if _key(review) in accept:
        return accepted(review)
    if _OFFERS_A_LINE.search(review.next):
        return review
    item = json.dumps(_key(review), ensure_ascii=False)  # a TOML string too
    offer = f"If it is right as it is: at the top of the config, add {item} to accept = [...]."
    return attrs.evolve(review, next=f"{review.next} {offer}".lstrip())
