"""Both QNN backends, with Qualcomm's real compiler and simulator."""

import numpy as np
import pytest

from tests.deployments.support import BRIEFLY, agreed, artifact, failure_of, passed, refused, saved, table
from tests.support import boards, models
from tests.support.vendors import supplies

ORT = ("--backend=onnxruntime-qnn", *BRIEFLY)
both = pytest.mark.parametrize("backend", ["onnxruntime-qnn", pytest.param("executorch-qnn", marks=pytest.mark.large)])


@both
@pytest.mark.parametrize(
    ("soc", "precision"), [("SA8295", "int8"), pytest.param("SM8750", "16a8w", marks=pytest.mark.large)]
)
def test_the_simulator_is_compared_with_the_quantized_model(stack, backend, native_cnn, soc, precision):
    flags = (f"--backend={backend}", f"--soc={soc}", f"--precision={precision}", "--samples=4", *BRIEFLY)
    job = agreed(stack.deploy(native_cnn, *flags, "--option=performance=power_saver"))
    result = job["result"]
    assert (job["ran_on"], result["precision"], result["delegation"]["on_cpu"]) == ("simulator", precision, {})
    assert precision in result["accuracy"]["reference"]
    assert result["quantization"]["max_abs"] > 0
    assert job["request"]["options"]["performance"] == "power_saver"
    assert "AI Stack License" in artifact(stack, job, "log.txt").decode()


@pytest.mark.large
@both
@pytest.mark.parametrize(("soc", "attention"), [("SM8650", "16-bit integers"), ("SA8295", "integers")])
def test_what_does_not_survive_8_bits_gets_16_on_the_npu(stack, backend, executorch_models, tmp_path, soc, attention):
    inputs = saved(tmp_path / "x.npz", image=np.random.default_rng(0).normal(size=(40, 1, 3, 4, 4)).astype("f"))
    flags = (f"--backend={backend}", f"--soc={soc}", "--precision=int8", *BRIEFLY)
    # With attention in 8 bits the outputs are noisy, but the score is not rounded away.
    flags += ("--limit=6dB",) if attention == "integers" else ()
    job = passed(stack.deploy(executorch_models / "detector.pt2", "--inputs", inputs, *flags))
    assert job["result"]["delegation"]["on_cpu"] == {}
    rows = table(stack, job, "layers.csv")
    assert {row["computes in"] for row in rows if "norm" in row["type"].lower()} == {attention}
    assert [row["computes in"] for row in rows if "conv" in row["type"].lower()][-2:] == ["integers", "16-bit integers"]


@pytest.mark.large
def test_each_chip_gets_a_binary_of_its_own(stack, cnn):
    jobs = [
        stack.deploy(cnn, *ORT, f"--soc={soc}", "--precision=int8", "--run-on=none") for soc in ("SA8295", "SM8650")
    ]
    assert len({artifact(stack, job, "model_qnn.bin") for job in jobs}) == 2


def test_what_the_npu_lacks_stays_on_the_cpu_and_is_listed(stack, tmp_path):
    graph = "m (float[1,8] x) => (float[1,8] y) { active = Relu (x) y = Sinh (active) }"
    result = agreed(stack.deploy(models.from_text(tmp_path / "m.onnx", graph), *ORT, "--soc=SM8650"))["result"]
    assert (result["precision"], result["delegation"]["on_cpu"], result["delegation"]["cpu_share"]) == (
        "fp16",
        {"Sinh": 1},
        0.5,
    )
    assert "Sinh" in [operator["type"] for operator in result["operators"]]


@both
def test_a_job_that_delegates_nothing_fails(stack, backend, request, tmp_path):
    model = models.from_text(tmp_path / "m.onnx", "m (float[1,8] x) => (float[1,8] y) { y = Sinh (x) }")
    if backend == "executorch-qnn":
        model = request.getfixturevalue("executorch_models") / "unloved.pt2"
    finding = failure_of(stack.deploy(model, f"--backend={backend}", "--soc=SM8650"))
    assert finding["id"] == "nothing-delegated"
    assert finding["evidence"] in (["On the CPU: Sinh"], ["On the CPU: aten::prod"])


def test_what_an_npu_cannot_do_is_said_before_anything_runs(stack, cnn, tmp_path):
    for flags in (["--precision=fp16"], []):
        assert refused(stack, cnn, *ORT, "--soc=SM8350", *flags)["id"] == "unsupported-precision"
    samples = saved(tmp_path / "x.npz", **{f"image/{count}": np.ones((count + 1, 3, 16, 16)) for count in range(2)})
    assert failure_of(stack.deploy(cnn, *ORT, "--soc=SM8650", "--inputs", samples))["id"] == "varying-shapes"


def test_a_refusal_has_the_words_of_the_list_of_backends(stack, cnn):
    listed = " ".join(stack.cli("backends").stdout.split())
    for backend, soc in (("onnxruntime-qnn", "SM8650"), ("executorch-mediatek", "MT6989")):
        finding = refused(stack, cnn, f"--backend={backend}", f"--soc={soc}", "--run-on=device")
        assert finding["id"] == "backend-not-ready"
        assert finding["cause"].removeprefix(f"{backend} is not ready: ") in listed
        assert finding["fix"].partition(" To build without")[0] in listed


@pytest.mark.large
def test_a_compiled_pte_runs_only_for_a_chip_that_can_load_it(stack, executorch_models, tmp_path):
    qnn = ("--backend=executorch-qnn", *BRIEFLY)
    job = agreed(stack.deploy(executorch_models / "cnn.pt2", *qnn, "--soc=SM8650", "--precision=int8"))
    (model := tmp_path / "compiled.pte").write_bytes(artifact(stack, job, "model.pte"))
    again = stack.deploy(model, *qnn, "--soc=SM8750")
    assert (again["status"], again["result"]["precision"]) == ("succeeded", "int8")
    assert refused(stack, model, *qnn, "--soc=SA8295")["id"] == "compiled-for-another-chip"
    assert "executorch-qnn" in refused(stack, model, "--backend=executorch-xnnpack")["fix"]


@pytest.mark.large
def test_the_wheels_runner_reaches_a_recent_linux_board_and_says_that_it_has_no_npu(idle_stack, cnn):
    idle_stack.boards = ["SA8295:linux:2.34"]
    board = idle_stack.start().device_with("SA8295")
    job = idle_stack.deploy(cnn, *ORT, "--soc=SA8295", "--precision=int8", f"--device={board}")
    assert failure_of(job)["stage"] == "check"
    assert [finding["id"] for finding in job["findings"]] == ["fastrpc-library-missing", "fastrpc-device-missing"]


@pytest.mark.large
def test_the_real_libraries_get_as_far_as_the_dsp_on_a_kernel_with_only_adsprpc(idle_stack, cnn):
    idle_stack.boards = ["QCS6490:linux:2.34"]
    board, home = idle_stack.start().device_with("QCS6490"), idle_stack.home / "worker"
    # It has none of FastRPC's functions, so QNN's stub is the first thing that cannot work.
    supplies.library(boards.data_folder(home, board).with_name("root") / "lib64/libcdsprpc.so")
    boards.add_node(home, board, "adsprpc-smd")
    job = idle_stack.deploy(cnn, *ORT, "--soc=QCS6490", "--precision=int8", f"--device={board}")
    assert failure_of(job)["stage"] == "run"
    assert "QNN SetupBackend failed Failed to create device" in artifact(idle_stack, job, "log.txt").decode()


@pytest.mark.large
def test_a_public_language_model_runs_as_it_is(stack, cases):
    flags = ("--backend=executorch-qnn", "--soc=SM8650", "--method=kv_forward", *BRIEFLY)
    job = stack.deploy(cases / "models/stories260k_hybrid_llama_qnn.pte", *flags)
    assert (job["status"], job["result"]["delegation"]["parts"]) == ("succeeded", 1), job["findings"]
