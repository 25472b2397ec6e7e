"""One verdict for the whole way. `python -m benchmarks.verdicts` runs the rest of the corpus."""

import numpy as np
import pytest
from PIL import Image

from benchmarks.verdicts.corpus import CONTROLS, CORRECT, FAULTS
from benchmarks.verdicts.deploying import deploy_correct, deploy_faulty
from tests.deployments.support import BRIEFLY, arrays, failure_of, passed, saved, unverified
from tests.support import models

IMAGES = np.random.default_rng(0).random((40, 3, 16, 16), np.float32)


def quick(cases):
    return pytest.mark.parametrize("case", [case for case in cases if case.quick], ids=str)


@quick(FAULTS)
def test_a_planted_fault_fails(stack, case, tmp_path):
    job = deploy_faulty(stack, case, tmp_path)
    assert (failure_of(job)["id"], job["result"]["verdict"]) == ("quantization-loss", "fail")


@quick(CONTROLS)
def test_the_switch_that_triggers_a_planted_fault_does_no_harm_itself(stack, case, tmp_path):
    passed(deploy_faulty(stack, case, tmp_path))


@quick(CORRECT)
def test_a_correct_deploy_passes(stack, case):
    assert "95% confidence" in passed(deploy_correct(stack, case))["result"]["certainty"]


@pytest.mark.parametrize("body", ["less = Sub (x, w) y = Sqrt (less)", "less = Sub (x, x) y = Add (less, w)"])
def test_a_model_that_answers_nothing_is_unverified(stack, tmp_path, body):
    graph = f"m (float[1,4] x) => (float[1,4] y) {{ {body} }}"
    model = models.from_text(tmp_path / "m.onnx", graph, w=np.float32([1e3, 2e3, 3e3, 4e3]))
    assert "supply inputs" in unverified(stack.deploy(model, *BRIEFLY))["result"]["why"]


def test_tiny_outputs_are_verified_on_their_own_scale(stack, tmp_path):
    graph = "m (float[1,8] x) => (float[1,8] y) { y = Mul (x, w) }"
    model = models.from_text(tmp_path / "m.onnx", graph, w=np.float32(1e-6))
    passed(stack.deploy(model, *BRIEFLY))
    inputs, zeros = saved(tmp_path / "x.npz", x=IMAGES[:, 0, 0, :8]), saved(tmp_path / "y.npz", y=np.zeros((40, 8)))
    assert (
        failure_of(stack.deploy(model, "--inputs", inputs, "--expected", zeros, *BRIEFLY))["id"] == "outputs-unexpected"
    )


@pytest.mark.large
def test_fp16_weights_that_are_computed_in_float32_get_its_limit(stack, tmp_path):
    graph = "m (float[1,8] x) => (float[1,8] y) { wide = Cast <to = 1> (w) y = MatMul (x, wide) }"
    model = models.from_text(tmp_path / "m.onnx", graph, w=np.eye(8, dtype=np.float16))
    inputs = saved(tmp_path / "x.npz", x=IMAGES[:, 0, 0, :8])
    nearly = saved(tmp_path / "y.npz", y=IMAGES[:, 0, 0, :8] + 1e-3)
    job = stack.deploy(model, "--inputs", inputs, "--expected", nearly, *BRIEFLY)
    assert (job["result"]["precision"], failure_of(job)["id"]) == ("fp16", "outputs-unexpected")


def test_calibration_samples_without_inputs_are_partly_held_out(stack, cnn, tmp_path):
    job = passed(
        stack.deploy(cnn, "--precision=int8", "--calibration", saved(tmp_path / "c.npz", image=IMAGES), *BRIEFLY)
    )
    result, verified_on = job["result"], arrays(stack, job, "inputs.npz")["image"][:, 0]
    assert (result["generated_inputs"], result["quantization"]["calibration_samples"]) == (False, 30)
    assert len(verified_on) == 10
    assert all((each == IMAGES).all((1, 2, 3)).any() for each in verified_on)


def test_a_limit_bounds_the_loss_too(stack, cnn, tmp_path):
    flags = ("--precision=int8", "--inputs", saved(tmp_path / "x.npz", image=IMAGES[:, None]), *BRIEFLY)
    job = stack.deploy(cnn, *flags, "--limit=0")
    assert (failure_of(job)["id"], job["result"]["accuracy"]["verdict"]) == ("quantization-loss", "pass")
    assert "widen the limit" in failure_of(job)["fix"]


@pytest.mark.large
def test_inputs_that_preprocessing_makes_too_small_get_a_warning(stack, cases, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for index, pixels in enumerate(IMAGES[:12, :, :4, :4]):
        image = Image.fromarray((pixels.T * 255).astype(np.uint8))
        image.resize((32, 32), Image.Resampling.BICUBIC).save(folder / f"{index}.png")
    flags = (cases / "models/resnet8_cifar10_fp32.tflite", "--backend=litert-cpu", "--calibration", folder, *BRIEFLY)
    job = stack.deploy(*flags, "--precision=int8")
    assert job["result"]["verdict"] != "pass"
    assert "--preprocess raw" in job["result"]["input_warning"]
    assert not passed(stack.deploy(*flags, "--preprocess=raw"))["result"]["input_warning"]
