"""Whether a job is worse than an earlier one of its target. Its speed is judged as a comparison judges it."""

from dataclasses import dataclass

from edgeweb.jobs.models import Job
from edgeweb.protocol import output_errors
from edgeweb.protocol.reports import SpeedComparison
from edgeweb.reports import comparison, speed_comparison

_WORDS = {
    "slower": "Slower",
    "faster": "Faster",
    "within_noise": "Within noise",
    "too_few_runs": "Too few runs to tell",
    "not_comparable": "Not comparable",
}


@dataclass(frozen=True)
class Change:
    reference: Job
    job: Job
    speed: SpeedComparison

    @property
    def is_slower(self) -> bool:
        return self.speed.relation == "slower"

    @property
    def is_worse(self) -> bool:
        """Whether the job is slower than the reference, or failed. The reference has always passed."""
        return self.is_slower or self.job.verdict == "fail"

    @property
    def is_settled(self) -> bool:
        """Whether it is known to be no worse."""
        return self.job.has_passed and self.speed.relation in ("faster", "within_noise")

    @property
    def has_missed_gate(self) -> bool:
        """Whether the job failed a gate, in which case its reason for failing would only repeat its speed."""
        gates = self.job.result.gates if self.job.result else []
        return bool(self.speed.ratio) and any(gate.verdict == "fail" for gate in gates)

    @property
    def speed_word(self) -> str:
        return _WORDS[self.speed.relation]

    @property
    def word(self) -> str:
        if self.job.has_passed or self.is_slower:
            return self.speed_word
        return "Failed" if self.job.verdict == "fail" else "Unverified"

    @property
    def error(self) -> float | None:
        return output_errors.largest(self.job.result)

    @property
    def reference_error(self) -> float | None:
        return output_errors.largest(self.reference.result)

    @property
    def address(self) -> str:
        return comparison.address([self.reference.id, self.job.id])


def between(reference: Job, job: Job) -> Change:
    return Change(reference, job, speed_comparison.against(reference, job))
