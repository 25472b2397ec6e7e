"""What a job's own knowledge adds to the rules."""

import pytest

from edgeweb.common.findings import Changes, problem, unexplained
from edgeweb.protocol.deployments import DeployRequest, Target
from edgeweb.protocol.tasks import PrepareAssignment
from tests.support import samples
from workers.attempts.blame import Suspect
from workers.attempts.diagnosis import Diagnosis
from workers.formats.routes import CONVERSIONS

KILLED = "The program ended with status 137 (Killed)"
REPORTED = unexplained("runner-crashed", "model", "It ended.", "Try again.", ["last words"]).findings


def diagnosis_of(backend="onnxruntime-cpu", soc="SM8650", format="onnx", **choices):
    request = DeployRequest(model_version=1, soc=soc, backend=backend, **choices)
    target = Target(soc=soc, platform=samples.ANDROID, runs_on="hardware")
    task = {"task": 1, "attempt": 1, "version": 1, "job": 1, "team": "", "lease_seconds": 1, "model": []}
    inspection = samples.INSPECTION.model_copy(update={"format": format})
    return Diagnosis(PrepareAssignment(**task, inspection=inspection, request=request, target=target))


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


def test_a_failure_that_no_rule_knows_stays_unknown_and_gains_the_relevant_lines():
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


BAD_GRAPH = "Node (join) Op (Concat) [ShapeInferenceError] All inputs to Concat must have same rank."
BAD_INPUT = "Got invalid dimensions for input: x for the following indices"


def test_a_model_that_has_run_is_not_blamed_for_what_the_quantizer_made_of_it():
    diagnosis = diagnosis_of(precision="int8")
    diagnosis.see("export", BAD_GRAPH)
    assert diagnosis.of("export", REPORTED)[0].id == "onnx-graph-shape-conflict"

    diagnosis.suspect = Suspect("the quantizer", quantizes=True)
    diagnosis.see("export", BAD_GRAPH)
    [finding] = diagnosis.of("export", REPORTED)
    assert (finding.id, finding.owner, finding.retry) == ("runner-crashed", "bug", Changes(precision="fp32"))
    assert "the quantizer" in finding.cause
    assert BAD_GRAPH in finding.evidence


@pytest.mark.parametrize("format", ["tflite", "keras", "pt2"])
def test_a_converter_that_fails_is_named_with_a_backend_that_does_without_it(format):
    diagnosis = diagnosis_of("tvm-cpu", format=format)
    conversion = next(each for each in CONVERSIONS if (each.source, each.target) == (format, "onnx"))
    diagnosis.suspect = Suspect(conversion.converter, conversion)
    diagnosis.see("export", BAD_INPUT)
    [finding] = diagnosis.of("export", REPORTED)
    assert (finding.owner, finding.retry) == ("bug", Changes(backend="litert-cpu"))
    assert (conversion.converter in finding.cause, "litert-cpu" in finding.fix) == (True, True)


def test_what_a_tool_lacks_keeps_its_finding_and_is_blamed_on_the_request():
    diagnosis = diagnosis_of("executorch-xnnpack", format="pt2")
    diagnosis.suspect = Suspect("the compiler")
    diagnosis.see("export", "Operator torch._ops.aten._fft_c2c.default is not in Core ATen opset")
    found = diagnosis.of("export", REPORTED)
    assert [(each.id, each.owner) for each in found] == [
        ("complex-unsupported", "request"),
        ("runner-crashed", "request"),
    ]


@pytest.mark.parametrize(("soc", "owner"), [("host", "bug"), ("SM8650", "device")])
def test_wrong_outputs_on_host_are_not_blamed_on_the_device(soc, owner):
    diagnosis = diagnosis_of("tvm-cpu", soc)
    diagnosis.suspect = Suspect("the compiler")
    [finding] = diagnosis.of("verify", problem("outputs-differ", "device", "Wrong.", "Do not ship.").findings)
    assert (finding.owner, "on host" in finding.fix) == (owner, owner == "device")


def test_the_user_is_not_told_to_correct_generated_inputs():
    diagnosis = diagnosis_of()
    diagnosis.see("export", BAD_INPUT)
    [finding] = diagnosis.of("export", REPORTED)
    assert (finding.id, finding.evidence) == ("no-valid-inputs", [BAD_INPUT])
