"""The `check` operation: plan a build config without writing."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

import attrs

from port.core.errors import ArgumentError
from port.core.read import Snapshot
from port.core.result import Finding, Result
from port.ops.support.arguments import Document
from port.ops.support.declare import operation, with_receipts
from port.workspace.argument_checks import checked
from port.workspace.gate import BUILD_CONTROLS

if TYPE_CHECKING:
    import port.plan.report
    from port.plan.draft import Step
    from port.plan.inputs import Inputs
    from port.workspace.port_toml import Workspace

CONTROLS = BUILD_CONTROLS
_UNNAMED = "unnamed"


@operation("check", tool="port_check", controls=CONTROLS)
def check(
    workspace: "Workspace", build: str | None = None, *, text: Document | None = None
) -> "Result[port.plan.report.BuildCheck]":
    """Plan a build without writing. Each blocker names the line of config that settles it.

    Args:
        build: The id of a config in builds/.
        text: A config in TOML that names no file. With `build`, it stands in for that config.
    """
    from port.plan.load import inputs_of_text, load_inputs

    if text is not None:
        file = Snapshot("the config", text.encode(errors="surrogatepass"))
        result = _planned(inputs_of_text(workspace, build or _UNNAMED, file))
        if build is None:
            result = attrs.evolve(result, findings=tuple(map(_of_unnamed, result.findings)))
        return result
    if build is None:
        raise ArgumentError("no config was named", "Give a config's id, or its text.")
    return _planned(load_inputs(workspace, build))


def _of_unnamed(finding: Finding) -> Finding:
    """The usual advice, to release the other's claims, would harm the build that the text is of."""
    if finding.code != "claimed_by_another":
        return finding
    remedy = (
        "If the text is a version of that build's config, give its id as `build` too. "
        'If it makes a separate set, add ledger = "NAME" at its top.'
    )
    return attrs.evolve(finding, next=remedy)


@checked
def plan_build(
    workspace: "Workspace",
    config: str | os.PathLike[str],
    *,
    steps: "Iterable[Step]" = (),
) -> "Result[port.plan.report.BuildCheck]":
    """Plan the config with this id or path, and then your own `steps`. Nothing is written."""
    from port.plan.load import find_config, load_inputs

    inputs = load_inputs(workspace, *find_config(workspace, config))
    return with_receipts(_planned(inputs, steps), CONTROLS)


def _planned(
    inputs: "Inputs", steps: "Iterable[Step]" = ()
) -> "Result[port.plan.report.BuildCheck]":
    from port.plan.check import check_config
    from port.plan.report import checked_plan

    if not (own := tuple(steps)):
        return check_config(inputs).check
    from port.plan.run import make_plan

    return checked_plan(make_plan(inputs, own))
