"""What a job's own knowledge adds to the rules."""

import pytest

from edgeweb.common.findings import Changes, problem, unexplained
from edgeweb.protocol.deployments import DeployRequest, Target
from edgeweb.protocol.tasks import PrepareAssignment
from tests.support import samples
from workers.attempts.diagnosis import Diagnosis

KILLED = "The program ended with status 137 (Killed)"
REPORTED = unexplained("runner-crashed", "model", "It ended.", "Try again.", ["last words"]).findings


def diagnosis_of(backend="onnxruntime-cpu", **choices):
    request = DeployRequest(model_version=1, soc="SM8650", backend=backend, **choices)
    target = Target(soc="SM8650", platform=samples.ANDROID, runs_on="hardware")
    task = {"task": 1, "attempt": 1, "version": 1, "job": 1, "team": "", "lease_seconds": 1, "model": []}
    return Diagnosis(PrepareAssignment(**task, inspection=samples.INSPECTION, request=request, target=target))


@pytest.mark.parametrize(
    ("stage", "precision", "owner", "retry"),
    [("run", None, "device", Changes(precision="int8")), ("export", "int8", "setup", None)],
)
def test_the_cause_leads_with_the_right_owner_and_only_a_setting_that_is_new(stage, precision, owner, retry):
    diagnosis = diagnosis_of(precision=precision)
    diagnosis.see(stage, KILLED)
    first, *_, last = diagnosis.of(stage, REPORTED)
    assert (first.id, first.owner, first.retry) == ("device-out-of-memory", owner, retry)
    assert (last.id, last.follows) == ("runner-crashed", first.id)


def test_a_failure_that_no_rule_knows_stays_unknown_and_gains_the_telling_lines():
    diagnosis = diagnosis_of()
    diagnosis.see("run", KILLED)
    diagnosis.take("run")
    for line in ("[ERROR] the sprocket is bent", *["tidying"] * 10_000):
        diagnosis.see("run", line)
    [finding] = diagnosis.of("run", REPORTED)
    assert (finding.certainty, finding.evidence) == ("unknown", ["last words", "[ERROR] the sprocket is bent"])


@pytest.mark.parametrize(("trials", "is_offered"), [(0, True), (8, False)])
def test_the_simulator_is_not_offered_to_a_job_that_it_would_refuse(trials, is_offered):
    [finding] = problem("no-gpu", "device", "None.", "Simulate.").findings
    finding.retry = Changes(run_on="simulator")
    diagnosis = diagnosis_of("tvm-vulkan", options={"tune_trials": trials, "tune_minutes": 0})
    assert bool(diagnosis.of("check", [finding])[0].retry) == is_offered
