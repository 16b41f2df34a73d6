"""A lane closes by the closing rules, and by nothing less. The runs are made up."""

import contextlib
import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from port.core.errors import PortError
from port_controls.checks.support.ledgers import Project
from port_controls.control import Figure, Trial, control, holds, none_of, same

_LANES = tuple(f"lane-{number:02}" for number in range(10))
# As `sha256sum` lists the files that `Project.build` writes.
_LISTING = "".join(
    f"{hashlib.sha256(data).hexdigest()}  {name}\n"
    for name, data in (("mvc.13m", b"graphics"), ("mvce.03a", b"program"))
)
_SHORT_OF_EVIDENCE: tuple[dict[str, Any], ...] = (
    {"evidence_class": "static_audit"},
    {"evidence_class": "diagnostic_snapshot"},
    {"port": "another"},
    {"lanes": ("another",)},
    {"candidate_sha256": "0" * 64},
    {"contract_sha256": "0" * 64},
    {"authorisation": None},
    {"arguments": ("mvsc", "-record", "input.inp", "-autoboot_script", "poke.lua")},
    {"artifacts": ()},
)


@control(
    tier="synthetic",
    truth="the closing rules, and sha256sum's listing of the set",
    twin="the retained input is altered after its review",
)
def closing_rules(trial: Trial) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="portkernel-acceptance-") as scratch:
        project = Project(Path(scratch), _LANES)
        trial.uses_bytes("contract", project.contract.read_bytes())
        result = project.judge()
        one = result.result
        yield same("lanes listed while none is closed", [f.place for f in result.findings], _LANES)
        yield holds(
            "well formed and blocked", (one.structure, one.acceptance) == ("PASS", "BLOCKED")
        )
        listed = hashlib.sha256(_LISTING.encode()).hexdigest()
        yield holds("the candidate's hash covers every file", one.candidate.sha256 == listed)

        project.run("sound", _LANES)
        project.review("sound", *_LANES)
        if trial.damaged:
            project.retain("sound", "input", "other moves")
        yield same("lanes closed by a reviewed run", [*project.states().values()], ["closed"] * 10)
        project.build(graphics=b"one tile more")
        states = [*project.states().values()]
        yield same("lanes reopened by new graphics", states, ["reopened"] * 10)

        for number, changes in enumerate(_SHORT_OF_EVIDENCE):
            lane = _LANES[number]
            project.run(f"short-{number}", **{"lanes": [lane], **changes})
            with contextlib.suppress(PortError):
                project.review(f"short-{number}", lane)
        credited = sum(state in ("closed", "awaits_review") for state in project.states().values())
        yield none_of("lesser runs that earn nothing", credited, len(_SHORT_OF_EVIDENCE))


CONTROLS = [closing_rules]
