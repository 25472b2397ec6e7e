"""What one check says about an output, and how several add up."""

from collections.abc import Iterable
from dataclasses import dataclass

from edgeweb.protocol.results import Verdict

_BEST_FIRST: tuple[Verdict, ...] = ("pass", "unverified", "fail")


@dataclass(frozen=True)
class Ruling:
    verdict: Verdict = "pass"
    reason: str = ""  # A sentence, unless it passed.


def ruling(verdict: Verdict, place: str, clause: str) -> Ruling:
    """`place` is the start of the sentence, or empty."""
    text = place + clause
    return Ruling(verdict, f"{text[0].upper()}{text[1:]}.")


def worst(rulings: Iterable[Ruling]) -> Ruling:
    """The first of the worst. Stops at a failure, so that later checks need not run."""
    found = Ruling()
    for each in rulings:
        if each.verdict == "fail":
            return each
        found = each if found.verdict == "pass" else found
    return found


def worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=_BEST_FIRST.index, default="pass")
