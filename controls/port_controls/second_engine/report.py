"""The lines that a run of many seeds prints, and whether it passes."""

from collections import Counter
from collections.abc import Iterator, Sequence

from port_controls.second_engine.generator.recipe import EASY
from port_controls.second_engine.trial import Outcome

_LEAST_RIGHT = 90  # per cent, with the hard features off
_SHOWN = 6


def line(outcome: Outcome) -> str:
    verdict: str = outcome.verdict
    if verdict == "refused":
        codes = ", ".join(sorted({finding.code for finding in outcome.left_open}))
        verdict += f" by {codes}, naming {', '.join(outcome.causes) or 'no true cause'}"
    return f"{verdict}; {_cost([outcome])}"


def details(outcome: Outcome, *, everything: bool) -> Iterator[str]:
    """What is wrong or open. With `everything` all of it, and the count of each finding."""
    faults = outcome.judgement.faults if outcome.judgement else []
    if everything or not outcome.causes:
        faults += (f"{f.code} at {f.place}: {f.message} {f.next}" for f in outcome.left_open)
    yield from faults if everything else faults[:_SHOWN]
    if everything:
        for (code, grade), count in outcome.findings.most_common():
            yield f"{count} {code}: {grade or 'unanswered'}"


def total(outcomes: Sequence[Outcome]) -> str:
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    refused = [outcome for outcome in outcomes if outcome.verdict == "refused"]
    named = Counter(cause for one in refused for cause in one.causes or ["no true cause"])
    causes = ", ".join(f"{cause} {count}" for cause, count in sorted(named.items()))
    return (
        f"{verdicts['right']} right, {len(refused)} refused{f' ({causes})' if causes else ''}, "
        f"{verdicts['wrong']} wrong; {_cost(outcomes)}"
    )


def failure(outcomes: Sequence[Outcome], features: frozenset[str]) -> str | None:
    verdicts = Counter(outcome.verdict for outcome in outcomes)
    if verdicts["wrong"]:
        return "A build is wrong."
    if features <= EASY and 100 * verdicts["right"] < _LEAST_RIGHT * len(outcomes):
        return f"With the hard features off, at least {_LEAST_RIGHT}% must be right."
    return None


def _cost(outcomes: Sequence[Outcome]) -> str:
    return (
        f"{sum(one.config_lines for one in outcomes)} config lines, "
        f"{sum(one.findings.total() for one in outcomes)} findings, "
        f"{sum(one.graded('false_alarm') for one in outcomes)} false alarms, "
        f"{sum(one.graded('misled') for one in outcomes)} wrong guesses"
    )
