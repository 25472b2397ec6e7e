"""PyTorch's files, on every route. The right answers were recorded from the live modules."""

import io

import numpy as np
import onnx
import pytest

from tests.deployments.support import (
    BRIEFLY,
    arrays,
    artifact,
    deploy_recorded,
    passed,
    refused,
    saved,
)

INPUT_NAMES = ["batch.image", "batch.ids", "unused", "gain"]


def test_nested_inputs_and_outputs_keep_their_names_and_order(stack, pytorch_models):
    job = deploy_recorded(stack, pytorch_models / "detector.pt2")
    assert job["result"]["route"] == ["pt2", "onnx"]
    assert job["result"]["accuracy"]["reference"].startswith("PyTorch")
    assert list(arrays(stack, job, "inputs.npz")) == INPUT_NAMES
    graph = onnx.load(io.BytesIO(artifact(stack, job, "model.onnx"))).graph
    assert [value.name for value in graph.input] == INPUT_NAMES
    version = stack.client.get(f"/model-versions/{job['request']['model_version']}")
    assert version["inspection"]["inputs"][1]["index_limit"] == 7


@pytest.mark.large
def test_nested_inputs_and_outputs_keep_their_names_and_order_in_tflite(stack, pytorch_models):
    job = deploy_recorded(stack, pytorch_models / "detector.pt2", "--backend=litert-cpu")
    assert job["result"]["route"] == ["pt2", "tflite"]


@pytest.mark.large
def test_lengths_may_vary_and_the_outputs_class_need_not_be_installed(stack, pytorch_models, tmp_path):
    inputs = saved(tmp_path / "x.npz", **{"values/0": [1.0, -2, 3], "values/1": [-1.0, -1, 4, 5, 6]})
    job = passed(stack.deploy(pytorch_models / "positives.pt2", "--inputs", inputs))
    found = {name: array.tolist() for name, array in arrays(stack, job, "outputs.npz").items()}
    assert found == {"positive/0": [1, 3], "positive/1": [4, 5, 6], "total": [[2], [13]]}


@pytest.mark.large
def test_a_buffer_that_the_model_changes_is_reset_for_each_sample(stack, pytorch_models, tmp_path):
    job = passed(stack.deploy(pytorch_models / "counter.pt2", "--inputs", saved(tmp_path / "x.npz", x=np.ones((3, 4)))))
    assert arrays(stack, job, "outputs.npz")["output"].tolist() == [[2] * 4] * 3


@pytest.mark.large
def test_a_traced_model_needs_no_shapes(stack, pytorch_models):
    job = passed(stack.deploy(pytorch_models / "traced.pt", *BRIEFLY))
    assert arrays(stack, job, "inputs.npz")["input"].shape == (1, 3, 8, 10)


@pytest.mark.large
def test_a_traced_models_nested_inputs_have_the_same_names(stack, pytorch_models):
    deploy_recorded(stack, pytorch_models / "nested.pt")


@pytest.mark.large
def test_torchscript_reaches_tflite_in_two_steps(stack, pytorch_models):
    job = deploy_recorded(stack, pytorch_models / "traced.pt", "--backend=litert-cpu")
    assert job["result"]["route"] == ["torchscript", "pt2", "tflite"]


@pytest.mark.large
def test_a_scripted_model_asks_for_shapes_and_keeps_its_branches_and_methods(stack, pytorch_models):
    model = pytorch_models / "scripted.pt"
    assert refused(stack, model)["id"] == "free-axis"
    assert "encode" in refused(stack, model, "--method=decode")["fix"]
    deploy_recorded(stack, model, "--shape=x=1x4")
    deploy_recorded(stack, model, "--shape=[1, 4]", "--method=encode", record="scripted.encode")


def test_a_state_dict_is_shown_how_to_export(stack, pytorch_models):
    finding = refused(stack, pytorch_models / "state_dict.pth")
    assert finding["id"] == "weights-only"
    assert "torch.export" in finding["fix"]


def test_a_custom_operator_is_named(stack, pytorch_models):
    finding = refused(stack, pytorch_models / "sharpening.pt2")
    assert finding["id"] == "custom-operator"
    assert "acme::sharpen" in finding["cause"]


@pytest.mark.parametrize("name", ["training.pt2", "training.pt"])
def test_a_model_saved_in_training_mode_is_told_so(stack, pytorch_models, name):
    assert refused(stack, pytorch_models / name)["id"] == "training-mode"


@pytest.mark.large
def test_torchscript_that_the_older_exporter_fails_on_takes_the_newer(stack, pytorch_models):
    deploy_recorded(stack, pytorch_models / "encoder.pt")
