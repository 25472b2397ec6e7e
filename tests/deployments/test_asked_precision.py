"""A precision that was asked for is delivered or refused."""

import numpy as np
import pytest

from tests.deployments.support import BRIEFLY, arrays, failure_of, saved
from tests.support import models
from tests.support.fixtures import made_by
from workers.frameworks import toolkits

ROWS = np.random.default_rng(1).uniform(-1, 1, (32, 1, 8)).astype(np.float32)


@pytest.fixture(scope="module")
def litert_models():
    return made_by(toolkits.LITERT, "litert_models.py")


@pytest.mark.large
@pytest.mark.parametrize("name", ["halves", "sparse_halves"])
def test_an_old_tflite_file_with_fp16_weights_is_quantized(stack, litert_models, tmp_path, name):
    flags = ("--backend=litert-cpu", "--precision=int8", "--inputs", saved(tmp_path / "x.npz", x=ROWS), *BRIEFLY)
    job = stack.deploy(litert_models / f"{name}.tflite", *flags)
    assert (job["status"], job["result"]["precision"]) == ("succeeded", "int8")
    error = np.abs(arrays(stack, job, "outputs.npz")["y"] - ROWS @ np.load(litert_models / "weights.npy").T)
    assert 1e-3 < error.max() < 0.06


@pytest.mark.large
def test_a_recurrent_layers_weights_become_fp16_too(stack, cases):
    model = cases / "models/mnist_lstm_fp32.tflite"
    result = stack.deploy(model, "--backend=litert-cpu", "--precision=fp16", *BRIEFLY)["result"]
    assert (result["precision"], result["accuracy"]["verdict"]) == ("fp16", "pass")
    assert result["model_bytes"] < 0.6 * model.stat().st_size


def test_a_model_in_which_nothing_can_be_quantized_is_refused(stack, tmp_path):
    graph = "m (float[2,3] x) => (float[2,3] y) { y = Pow (x, w) }"
    model = models.from_text(tmp_path / "m.onnx", graph, w=np.full((2, 3), 2, np.float32))
    job = stack.deploy(model, "--precision=int8", *BRIEFLY)
    assert (failure_of(job)["id"], job["result"]["precision"]) == ("precision-unsupported", "fp32")
