"""Defines the result of one rule on an output, and how several results combine."""

from collections.abc import Iterable
from dataclasses import dataclass

from edgeweb.protocol.results import Verdict

_BEST_FIRST: tuple[Verdict, ...] = ("pass", "unverified", "fail")


@dataclass(frozen=True)
class RuleResult:
    verdict: Verdict = "pass"
    reason: str = ""  # A sentence, unless it passed.


def rule_result(verdict: Verdict, place: str, clause: str) -> RuleResult:
    """Builds a result whose reason is the sentence `place` + `clause`. `place` may be empty."""
    text = place + clause
    return RuleResult(verdict, f"{text[0].upper()}{text[1:]}.")


def worst(rule_results: Iterable[RuleResult]) -> RuleResult:
    """Returns the first of the worst results. It stops at a failure, so that later checks need not run."""
    found = RuleResult()
    for each in rule_results:
        if each.verdict == "fail":
            return each
        found = each if found.verdict == "pass" else found
    return found


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_BEST_FIRST.index, default="pass")
