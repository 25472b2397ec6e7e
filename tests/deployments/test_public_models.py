"""The public models of EDGEWEB_CASES that test_onnx.py does not cover."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.deployments.support import BRIEFLY, arrays, passed, refused, saved

pytestmark = pytest.mark.large

LITERT = "--backend=litert-cpu"
RESNETS = ["resnet8_cifar10_fp32.tflite", "resnet8_cifar10_int8.tflite", "resnet8_cifar10.h5"]


@pytest.mark.parametrize("name", [*RESNETS, "mnist_lstm_fp32.tflite"])
def test_it_runs_in_litert_on_every_device(stack, cases, name, target):
    result = passed(stack.deploy(cases / "models" / name, LITERT, "--samples=4", *target, *BRIEFLY))["result"]
    assert result["precision"] == ("int8" if "int8" in name else "fp32")
    assert result["operators"]


@pytest.mark.parametrize("name", RESNETS)
def test_it_is_converted_for_onnx_runtime(stack, cases, name):
    job = passed(stack.deploy(cases / "models" / name, *BRIEFLY))
    assert job["result"]["route"][1:] == ["onnx"]
    assert [array.shape for array in arrays(stack, job, "inputs.npz").values()] == [(1, 32, 32, 3)]


def test_hidden_state_is_reset_before_each_sample(stack, cases, tmp_path):
    digit = np.random.default_rng(0).random((28, 28))
    inputs = saved(tmp_path / "x.npz", arr_0=[digit] * 3)
    job = passed(stack.deploy(cases / "models/mnist_lstm_fp32.tflite", LITERT, "--inputs", inputs))
    [scores] = arrays(stack, job, "outputs.npz").values()
    assert np.array_equal(scores[0], scores[2])


def test_a_model_with_image_codecs_gets_an_image_file_and_is_judged_by_pixels(stack, cases):
    job = passed(stack.deploy(cases / "models/superresolution_prepost_op18.onnx", *BRIEFLY))
    [content] = arrays(stack, job, "outputs.npz").values()
    assert Image.open(io.BytesIO(content.tobytes())).size == (672, 672)
    assert job["result"]["accuracy"]["outputs"][0]["shape"] == [672, 672, 3]


@pytest.mark.parametrize(
    ("name", "accelerator"), [("person_detect_vela.tflite", "Ethos-U"), ("stories260k_hybrid_llama_qnn.pte", "QNN")]
)
@pytest.mark.parametrize("backend", ["onnxruntime-cpu", "litert-cpu"])
def test_a_precompiled_model_is_refused_with_its_accelerator(stack, cases, backend, name, accelerator):
    finding = refused(stack, cases / "models" / name, f"--backend={backend}")
    assert finding["id"] == "precompiled-model"
    assert accelerator in finding["cause"]
