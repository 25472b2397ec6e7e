"""ExecuTorch on the CPU, and files that are compiled already."""

import numpy as np
import pytest

from tests.deployments.support import (
    BRIEFLY,
    agreed,
    arrays,
    artifact,
    assert_close,
    deploy_recorded,
    failure_of,
    onnxruntime_outputs,
    passed,
    refused,
    saved,
)

XNNPACK = ("--backend=executorch-xnnpack", *BRIEFLY)
IMAGES = np.random.default_rng(0).random((2, 1, 3, 16, 16), np.float32)


def test_a_pte_runs_as_it_is_and_is_verified_only_against_expected_outputs(stack, executorch_models, cnn, tmp_path):
    model, inputs = executorch_models / "cnn.pte", f"--inputs={saved(tmp_path / 'x.npz', arr_0=IMAGES)}"
    assert refused(stack, model, *XNNPACK, "--precision=int8")["id"] == "precision-fixed"
    job = stack.deploy(model, *XNNPACK)
    assert (job["status"], job["result"]["accuracy"]["verdict"]) == ("succeeded", "unverified")
    assert artifact(stack, job, "model.pte") == model.read_bytes()
    assert (job["result"]["precision"], job["result"]["delegation"]["delegated"]) == ("fp32", None)

    scores = onnxruntime_outputs(cnn, {"image": IMAGES[:, 0]})["scores"][:, None]
    passed(stack.deploy(model, *XNNPACK, inputs, "--soc=arm64", "--expected", saved(tmp_path / "y.npz", arr_0=scores)))
    wrong = stack.deploy(model, *XNNPACK, inputs, "--expected", saved(tmp_path / "y.npz", arr_0=scores + 0.1))
    assert failure_of(wrong)["id"] == "outputs-unexpected"


def test_a_pte_for_the_cpu_is_no_job_for_an_npu_or_another_runtime(stack, executorch_models):
    model = executorch_models / "cnn.pte"
    assert "executorch-xnnpack" in refused(stack, model)["fix"]
    job = stack.deploy(model, "--soc=SM8650", "--backend=executorch-qnn", "--run-on=none")
    assert failure_of(job)["id"] == "nothing-delegated"


@pytest.mark.large
def test_tensors_that_a_pte_keeps_channels_last_come_and_go_in_the_usual_order(stack, executorch_models, tmp_path):
    image = np.arange(-30, 30, dtype=np.float32).reshape(1, 3, 4, 5)
    inputs = saved(tmp_path / "x.npz", arr_0=image)
    job = stack.deploy(executorch_models / "channels_last.pte", *XNNPACK, "--inputs", inputs)
    assert_close(arrays(stack, job, "outputs.npz"), {"output_0": image.clip(0)})
    assert (job["result"]["delegation"]["parts"], job["result"]["delegation"]["on_cpu"]) == (0, {"aten::relu": 1})


@pytest.mark.large
def test_each_method_of_a_pte_is_judged_and_described_by_itself(stack, executorch_models, tmp_path):
    x = np.linspace(-1, 1, 8, dtype=np.float32)[None]
    flags = (
        executorch_models / "methods.pte",
        *XNNPACK,
        "--method=mask",
        "--inputs",
        saved(tmp_path / "x.npz", arr_0=x),
    )
    result = passed(stack.deploy(*flags, "--expected", saved(tmp_path / "y.npz", output_0=x * x, output_1=x > 0)))[
        "result"
    ]
    assert (result["precision"], result["delegation"]["parts"]) == ("fp32", 0)
    wrong = stack.deploy(*flags, "--expected", saved(tmp_path / "y.npz", output_0=x * x * 1.05))
    assert failure_of(wrong)["id"] == "outputs-unexpected"


@pytest.mark.large
def test_resizing_and_attention_are_delegated(stack, executorch_models):
    delegation = passed(stack.deploy(executorch_models / "patterned.pt2", *XNNPACK))["result"]["delegation"]
    assert not [name for name in delegation["on_cpu"] if any(word in name for word in ("index", "upsample", "softmax"))]


@pytest.mark.large
def test_a_channels_last_model_is_lowered(stack, executorch_models):
    passed(stack.deploy(executorch_models / "channels_last.pt2", *XNNPACK))


@pytest.mark.large
def test_operators_that_are_not_delegated_are_listed_and_timed(stack, pytorch_models):
    result = deploy_recorded(stack, pytorch_models / "detector.pt2", XNNPACK[0])["result"]
    assert {"aten::embedding", "aten::argmax"} <= result["delegation"]["on_cpu"].keys()
    assert 0 < result["delegation"]["cpu_share"] < 1
    assert {"Convolution", "embedding"} <= {operator["type"] for operator in result["operators"]}


@pytest.mark.large
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_lengths_vary_and_state_starts_afresh_for_each_sample(stack, executorch_models, tmp_path, precision):
    words = {
        f"words/{index}": np.random.default_rng(index).normal(size=(rows, 4)) for index, rows in enumerate((2, 9, 5))
    }
    flags = (*XNNPACK, f"--precision={precision}", "--inputs", saved(tmp_path / "x.npz", **words))
    job = passed(stack.deploy(executorch_models / "tagger.pt2", *flags))
    assert [len(array) for array in arrays(stack, job, "outputs.npz").values()] == [2, 9, 5]


@pytest.mark.large
def test_an_int8_pte_is_known_as_one(stack, executorch_models, tmp_path):
    job = agreed(stack.deploy(executorch_models / "cnn.pt2", *XNNPACK, "--precision=int8"))
    (model := tmp_path / "int8.pte").write_bytes(artifact(stack, job, "model.pte"))
    assert stack.deploy(model, *XNNPACK)["result"]["precision"] == "int8"
