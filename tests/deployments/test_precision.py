"""Lower precisions, and the limits and expected outputs that users set."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.deployments.support import (
    BRIEFLY,
    agreed,
    arrays,
    assert_close,
    failure_of,
    onnxruntime_outputs,
    passed,
    refused,
    saved,
)
from tests.support import models
from tests.support.packing import written, zipped
from workers.backends.registry import BACKENDS

IMAGES = np.random.default_rng(0).integers(0, 256, (40, 16, 16, 3), np.uint8)
TENSORS = IMAGES.transpose(0, 3, 1, 2).astype(np.float32) / 255


@pytest.fixture
def inputs(tmp_path):
    return f"--inputs={saved(tmp_path / 'x.npz', image=TENSORS[:20, None])}"


@pytest.fixture
def photos(tmp_path):
    def png(pixels):
        Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
        return content.getvalue()

    archive = zipped({f"photos/{index}.png": png(pixels) for index, pixels in enumerate(IMAGES)})
    return written(tmp_path, {"photos.zip": archive})[0]


@pytest.mark.parametrize(("precision", "least_error"), [("fp16", 1e-5), ("int8", 1e-3)])
def test_the_loss_and_the_devices_agreement_are_reported_apart(
    stack, backend, native_cnn, cnn, inputs, photos, precision, least_error
):
    if precision not in BACKENDS[backend].describe().precisions:
        assert (
            refused(stack, native_cnn, f"--backend={backend}", f"--precision={precision}")["id"]
            == "unsupported-precision"
        )
        return
    flags = (f"--backend={backend}", f"--precision={precision}", f"--calibration={photos}", "--preprocess=unit")
    job = passed(stack.deploy(native_cnn, inputs, "--soc=arm64", *flags, *BRIEFLY))

    result, original = job["result"], onnxruntime_outputs(cnn, {"image": TENSORS[:20]})["scores"][:, None]
    loss, quantized = result["quantization"], arrays(stack, job, "reference.npz")["scores"]
    assert_close(arrays(stack, job, "original.npz"), {"scores": original})
    assert least_error < loss["max_abs"] == pytest.approx(np.abs(quantized - original).max(), abs=1e-4)
    assert result["accuracy"]["max_abs"] == pytest.approx(
        np.abs(arrays(stack, job, "outputs.npz")["scores"] - quantized).max()
    )
    assert (result["precision"], loss["verdict"], loss["warnings"]) == (precision, "pass", [])
    assert (loss["calibration"], loss["calibration_samples"]) == (("samples", 40) if precision == "int8" else (None, 0))
    assert precision in result["accuracy"]["reference"]
    [model] = [each for each in job["artifacts"] if each["name"].startswith("model.")]
    assert model["size"] < native_cnn.stat().st_size


@pytest.mark.large
@pytest.mark.parametrize("backend", ["onnxruntime-cpu", "litert-cpu"])
def test_calibrating_on_noise_is_allowed_and_flagged(stack, backend, native_cnn):
    job = agreed(stack.deploy(native_cnn, f"--backend={backend}", "--precision=int8", *BRIEFLY))
    loss = job["result"]["quantization"]
    assert loss["calibration"] == "noise"
    assert any("noise" in warning for warning in loss["warnings"])


@pytest.mark.large
def test_calibrating_on_the_wrong_range_fails_the_job_though_the_device_agrees(stack, cnn, inputs, photos):
    flags = (inputs, "--precision=int8", f"--calibration={photos}", "--preprocess=raw", *BRIEFLY)
    job = stack.deploy(cnn, *flags)
    assert (failure_of(job)["id"], job["result"]["quantization"]["verdict"]) == ("quantization-loss", "fail")
    assert job["result"]["accuracy"]["verdict"] == "pass"
    assert failure_of(stack.deploy(cnn, *flags, "--run-on=none"))["id"] == "quantization-loss"
    passed(stack.deploy(cnn, *flags, "--loss-limit=scores=1000"))


@pytest.mark.large
def test_a_tighter_limit_on_the_loss_fails_a_model_that_would_pass(stack, cnn, inputs):
    finding = failure_of(stack.deploy(cnn, inputs, "--precision=int8", "--loss-limit=60dB", *BRIEFLY))
    assert "60 dB" in finding["evidence"][0]


def test_expected_outputs_are_compared_with_the_devices_within_the_limit_of_each(stack, tmp_path):
    graph = "m (float[2] x) => (float[2] same, float[2] twice) { same = Identity (x) twice = Add (x, x) }"
    model = models.from_text(tmp_path / "m.onnx", graph)
    expected = saved(tmp_path / "y.npz", same=[1, 2], twice=[2, 4.01])
    assert refused(stack, model, "--expected", expected)["id"] == "expected-without-inputs"

    flags = ("--inputs", saved(tmp_path / "x.npz", x=[1, 2]), "--expected", expected, *BRIEFLY)
    job = stack.deploy(model, *flags, "--limit=same=0.1")
    accuracy = job["result"]["accuracy"]
    assert (failure_of(job)["id"], accuracy["verdict"]) == ("outputs-unexpected", "fail")
    assert [output["verdict"] for output in (*accuracy["outputs"], *accuracy["expected"])] == ["pass"] * 3 + ["fail"]
    passed(stack.deploy(model, *flags, "--limit=twice=0.1"))
    assert refused(stack, model, "--limit=thrice=0.1")["id"] == "unknown-output"


def test_state_runs_through_a_generated_sequence_from_zero(stack, tmp_path):
    graph = "m (float[n,2] x, float[n,2] sum) => (float[n,2] next) { next = Add (x, sum) }"
    model = models.from_text(tmp_path / "m.onnx", graph)
    assert refused(stack, model, "--state=sum=next")["id"] == "unknown-input"
    job = passed(stack.deploy(model, "--state=next=sum", "--soc=SM8650", *BRIEFLY))
    assert_close(arrays(stack, job, "outputs.npz"), {"next": arrays(stack, job, "inputs.npz")["x"].cumsum(0)})
    assert job["result"]["accuracy"]["drift"] == [0] * 8


@pytest.mark.large
def test_a_public_model_with_a_folded_bias_is_quantized(stack, cases):
    job = agreed(stack.deploy(cases / "models/mnist.onnx", "--precision=int8", *BRIEFLY))
    assert job["result"]["quantization"]["max_abs"] > 0


@pytest.mark.large
def test_a_model_of_an_old_opset_runs_in_fp16_on_arm64(stack, cases):
    job = agreed(stack.deploy(cases / "models/mnist.onnx", "--soc=arm64", "--precision=fp16", *BRIEFLY))
    assert job["result"]["precision"] == "fp16"
