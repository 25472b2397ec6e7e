"""Defines the input and the result of a preflight check. A check fails only if the run is certain to fail."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edgeweb.common.findings import Changes, Finding, Owner
from edgeweb.common.socs import Soc
from edgeweb.protocol.devices import Platform
from edgeweb.protocol.results import CheckStatus
from workers.preflight.contents import Bundle
from workers.preflight.survey import Survey

_MOST_NAMED = 6


@dataclass(frozen=True)
class CheckInput:
    bundle: Bundle
    platform: Platform
    soc: Soc | None  # None for a simulator, and for a chip that the catalogue lacks.
    survey: Survey
    bytes_needed: int = 0
    bytes_free: int | None = None


@dataclass(frozen=True)
class CheckResult:
    status: CheckStatus
    detail: str
    findings: Sequence[Finding] = ()
    rules_out: Sequence[str] = ()  # Causes that a later diagnosis need not consider.


def passed(detail: str, *rules_out: str) -> CheckResult:
    return CheckResult("passed", detail, rules_out=rules_out)


def doubtful(detail: str) -> CheckResult:
    return CheckResult("doubtful", detail)


def not_checked(reason: str) -> CheckResult:
    return CheckResult("not_checked", reason)


def failed(*findings: Finding) -> CheckResult:
    return CheckResult("failed", " ".join(finding.cause for finding in findings), findings)


def fault(id: str, owner: Owner, cause: str, fix: str, retry: Changes | None = None) -> Finding:
    return Finding(id=id, owner=owner, cause=cause, fix=fix, retry=retry)


def listed(names: Iterable[str]) -> str:
    *others, last = names = list(names)
    if len(names) > _MOST_NAMED:
        others, last = names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"
    return f"{', '.join(others)} and {last}" if others else last
