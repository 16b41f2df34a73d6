"""The lines that a run of many seeds prints, and whether it passes."""

from collections import Counter
from collections.abc import Iterator, Sequence

from port_controls.second_engine.generator.recipe import EASY
from port_controls.second_engine.porter.question import Grade
from port_controls.second_engine.trial import Outcome

_LEAST_RIGHT = 90  # per cent, with the hard features off
MOST_LINES, MOST_FINDINGS = 25, 15  # the targets of a bare port
_SHOWN = 6
_GRADES: dict[Grade | None, str] = {"false_alarm": "false", "misled": "misled", None: "unanswered"}


def line(outcome: Outcome) -> str:
    verdict: str = outcome.verdict
    if verdict == "refused":
        codes = ", ".join(sorted({finding.code for finding in outcome.left_open}))
        verdict += f" by {codes}, naming {', '.join(outcome.causes) or 'no true cause'}"
    return f"{verdict}; {_cost([outcome])}"


def details(outcome: Outcome, *, everything: bool) -> Iterator[str]:
    """The findings by code, then what is wrong or open: all of it with `everything`."""
    yield by_code([outcome])
    faults = outcome.judgement.faults if outcome.judgement else []
    if everything or not outcome.causes:
        faults += (f"{f.code} at {f.place}: {f.message} {f.next}" for f in outcome.left_open)
    yield from faults if everything else faults[:_SHOWN]


def by_code(outcomes: Sequence[Outcome]) -> str:
    findings = Counter(key for outcome in outcomes for key in outcome.findings.elements())
    parts = []
    for code, count in Counter(code for code, _ in findings.elements()).most_common():
        graded = [f"{n} {word}" for grade, word in _GRADES.items() if (n := findings[code, grade])]
        parts.append(f"{code} {count} ({', '.join(graded)})" if graded else f"{code} {count}")
    return f"findings: {', '.join(parts) or 'none'}"


def total(outcomes: Sequence[Outcome]) -> str:
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    refused = [outcome for outcome in outcomes if outcome.verdict == "refused"]
    named = Counter(cause for one in refused for cause in one.causes or ["no true cause"])
    causes = ", ".join(f"{cause} {count}" for cause, count in sorted(named.items()))
    unplayed = f"{verdicts['unplayed']} unplayed, " if verdicts["unplayed"] else ""
    return (
        f"{verdicts['right']} right, {unplayed}"
        f"{len(refused)} refused{f' ({causes})' if causes else ''}, "
        f"{verdicts['wrong']} wrong; {_cost(outcomes)}"
    )


def failure(outcomes: Sequence[Outcome], features: frozenset[str]) -> str | None:
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    if verdicts["wrong"]:
        return "A build is wrong."
    built = verdicts["right"] + verdicts["unplayed"]
    if features <= EASY and 100 * built < _LEAST_RIGHT * len(outcomes):
        return f"With the hard features off, at least {_LEAST_RIGHT}% must be right."
    return None


def most(outcomes: Sequence[Outcome]) -> str:
    return (
        f"at most {max(one.config_lines for one in outcomes)} config lines, "
        f"{max(one.findings.total() for one in outcomes)} findings and "
        f"{max(one.graded('false_alarm') for one in outcomes)} false alarms in one port"
    )


def has_few_false_alarms(outcome: Outcome) -> bool:
    """Under a third of its findings, or none."""
    return 3 * outcome.graded("false_alarm") < max(outcome.findings.total(), 1)


def missed_target(outcomes: Sequence[Outcome]) -> str | None:
    """Of bare ports."""
    if any(one.verdict == "refused" for one in outcomes):
        return "A bare port was refused."
    if any(one.config_lines > MOST_LINES for one in outcomes):
        return f"A bare port needs more than {MOST_LINES} config lines."
    if any(one.findings.total() > MOST_FINDINGS for one in outcomes):
        return f"A bare port has more than {MOST_FINDINGS} findings."
    if not all(map(has_few_false_alarms, outcomes)):
        return "A third or more of a bare port's findings are false alarms."
    return None


def _cost(outcomes: Sequence[Outcome]) -> str:
    return (
        f"{sum(one.config_lines for one in outcomes)} config lines "
        f"({sum(one.declared_lines for one in outcomes)} in port.toml), "
        f"{sum(one.findings.total() for one in outcomes)} findings, "
        f"{sum(one.graded('false_alarm') for one in outcomes)} false alarms, "
        f"{sum(one.graded('misled') for one in outcomes)} wrong guesses"
    )
