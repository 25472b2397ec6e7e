"""What went wrong, whose fault it is and what to do about it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BaseModel

Owner = Literal["model", "request", "setup", "device", "bug"]
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Finding(BaseModel):
    id: str
    owner: Owner
    cause: str
    fix: str
    evidence: list[str] = []
    stage: str | None = None


class Findings(BaseModel):
    """The body of every refusal, likeliest cause first."""

    findings: list[Finding]


class Problem(Exception):
    """A failure that can be explained to the user. Any other exception is a bug of ours.

    `transient` marks faults of the worker or the device, for which another attempt may succeed.
    """

    def __init__(self, *findings: Finding, transient: bool = False) -> None:
        super().__init__(" ".join(finding.cause for finding in findings))
        self.findings = list(findings)
        self.transient = transient


def problem(
    id: str, owner: Owner, cause: str, fix: str, evidence: Iterable[str] = (), *, transient: bool = False
) -> Problem:
    plain = [_COLOUR.sub("", line) for line in evidence]
    return Problem(Finding(id=id, owner=owner, cause=cause, fix=fix, evidence=plain), transient=transient)


def invalid_request(errors: Iterable[Mapping[str, Any]]) -> Problem:
    """Words pydantic's errors as findings."""
    findings = []
    for error in errors:
        field = ".".join(str(part) for part in error["loc"] if part not in ("body", "query", "path")) or "the request"
        cause = f"The value of {field} is not valid."
        findings.append(Finding(id="bad-value", owner="request", cause=cause, fix=f"{error['msg']}."))
    return Problem(*findings)


def in_words(findings: Iterable[Finding]) -> str:
    """Findings as a terminal or a log shows them."""
    lines = []
    for finding in findings:
        lines += [finding.cause, *(f"    {line}" for line in finding.evidence), f"Fix: {finding.fix}"]
    return "\n".join(lines)
