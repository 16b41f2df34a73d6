"""Stand-in for `portkernel controls` until the command line has it."""

import sys

from port_controls.runner import run_controls

answer = run_controls([a for a in sys.argv[1:] if a != "--update"], update="--update" in sys.argv)
for run in answer.result.modules:
    for outcome in run.controls:
        print(run.module, outcome.name, outcome.verdict, outcome.reason)
        for figure in outcome.figures:
            print(f"    {figure.name}: {figure.count:,} of {figure.of:,} {figure.note}")
for finding in answer.findings:
    print(finding.code, finding.place, finding.message)
print(answer.status)
sys.exit(answer.status != "pass")
