"""Finding the layer at which a job goes wrong, and keeping the worst layers in float."""

import io
import json

import numpy as np
import onnx
import pytest

import edgeweb
from tests.deployments.support import BRIEFLY, artifact, failure_of, passed, refused, saved
from tests.support import faults, layered, models
from tests.support.stack import Stack, refusal_of

large = pytest.mark.large
TRACE = "--trace-layers"


@pytest.fixture(scope="module")
def lab():
    with Stack(boards=["arm64:linux"], env=faults.ENVIRONMENT) as stack:
        yield stack


@pytest.fixture
def model(tmp_path):
    return layered.cnn(tmp_path / "cnn.onnx")


@pytest.fixture
def inputs(tmp_path):
    return f"--inputs={saved(tmp_path / 'x.npz', image=layered.IMAGES)}"


def command(stack, *arguments):
    finished = stack.cli(*arguments, "--json")
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return json.loads(finished.stdout)


def trace_of(job):
    assert job["result"]["layers"], job["findings"]
    return job["result"]["layers"]


def departures(trace):
    return [layer["name"] for layer in trace["layers"] if layer["target"] and layer["target"]["departs"]]


def snr_of(job):
    return job["result"]["quantization"]["outputs"][0]["snr_db"]


def test_a_fault_in_one_layer_of_a_board_is_found_at_that_layer(lab, model, inputs):
    with faults.injected(lab, *layered.bias_fault("middle")):
        failed = lab.deploy(model, inputs, "--soc=arm64", *BRIEFLY)
        assert failure_of(failed)["id"] == "outputs-differ"
        assert "edgeweb layers" in failure_of(failed)["fix"]
        job = command(lab, "layers", failed["id"])

    trace = trace_of(job)
    assert (job["ran_on"], job["device"], job["request"]["trace_layers"]) == ("emulator", failed["device"], True)
    assert (trace["outcome"], trace["first_departure"], departures(trace)) == ("departs", "middle", ["middle"])
    assert [layer["name"] for layer in trace["layers"]] == layered.CNN_LAYERS
    stem, middle, *later = (layer["target"] for layer in trace["layers"])
    assert stem["accumulated"] < 1e-5 < 1e-2 < middle["added"]
    assert all(each["added"] < 1e-5 < 1e-3 < each["accumulated"] for each in later)
    assert "first departs at `middle` (Conv+Relu, layer 2 of 7)" in failure_of(job)["fix"]
    assert (job["result"]["latency_ms"], job["result"]["load_ms"], job["result"]["operators"]) == (None, None, [])

    shown = lab.cli("layers", job["id"]).stdout
    assert [line.split()[1] for line in shown.splitlines() if line.endswith("departs")] == ["middle"]
    assert lab.client.get("/jobs")[0]["id"] == job["id"]


@large
@pytest.mark.parametrize(
    ("layer", "flags"),
    [
        ("stem", []),
        ("late", []),
        ("late", ["--backend=tvm-cpu"]),
        ("middle", ["--backend=tvm-opencl", "--soc=SM8650"]),
        ("middle", ["--backend=tvm-vulkan", "--soc=SM8650"]),
    ],
    ids=str,
)
def test_a_small_fault_is_found_on_each_backend(lab, model, inputs, layer, flags):
    with faults.injected(lab, *layered.bias_fault(layer, 0.05)):
        assert departures(trace_of(lab.deploy(model, inputs, TRACE, *flags))) == [layer]


@pytest.mark.large
@pytest.mark.parametrize("precision", ["int8", pytest.param("fp16", marks=large)])
def test_a_fault_at_a_lower_precision_is_the_targets_and_not_the_precisions(lab, model, inputs, precision):
    flags = (inputs, TRACE, "--soc=arm64", f"--precision={precision}")
    sound = passed(lab.deploy(model, *flags))
    assert (trace_of(sound)["outcome"], departures(trace_of(sound))) == ("agrees", [])
    shipped = onnx.load(io.BytesIO(artifact(lab, sound, "model.onnx")))
    tensor = next(each for each in shipped.graph.initializer if each.name in ("late_weights", "late_weights_quantized"))
    weights = onnx.numpy_helper.to_array(tensor)
    with faults.injected(lab, weights.tobytes(), np.concatenate([-weights[:1], weights[1:]]).tobytes()):
        trace = trace_of(lab.deploy(model, *flags))
    assert departures(trace) == ["late"]
    assert [each["precision"] for each in trace["layers"]] == [each["precision"] for each in trace_of(sound)["layers"]]


@pytest.mark.large
def test_a_fault_that_tracing_hides_is_said_to_vanish(lab, model, inputs):
    with faults.injected(lab, *layered.bias_fault("middle"), only_untraced=True):
        job = lab.deploy(model, inputs, TRACE)
    assert (trace_of(job)["outcome"], trace_of(job)["first_departure"]) == ("vanishes", None)
    assert "vanishes when the layers are exposed" in failure_of(job)["fix"]


@large
def test_a_fault_that_only_a_late_sample_shows_is_found(lab, tmp_path):
    graph = "m (float[1,4] x) => (float[1,4] y) { doubled = Add (x, x) capped = Min (doubled, cap) y = Neg (capped) }"
    model = models.from_text(tmp_path / "m.onnx", graph, cap=np.float32([77.7]))
    x = np.random.default_rng(0).normal(size=(30, 1, 4)).astype(np.float32)
    x[25] = 100
    with faults.injected(lab, np.float32(77.7).tobytes(), np.float32(55.5).tobytes()):
        trace = trace_of(lab.deploy(model, f"--inputs={saved(tmp_path / 'x.npz', x=x)}", TRACE))
    assert (departures(trace), 26 in trace["samples"], len(trace["samples"])) == (["capped"], True, 8)


@pytest.mark.large
def test_the_layer_that_int8_ruins_is_named_and_keeping_it_in_float_fixes_the_job(lab, tmp_path, inputs, monkeypatch):
    model = layered.cnn_with_outliers(tmp_path / "m.onnx", "middle")
    job = lab.deploy(model, inputs, "--precision=int8", "--loss-limit=20dB", TRACE)
    trace = trace_of(job)
    assert (failure_of(job)["id"], trace["outcome"]) == ("quantization-loss", "agrees")
    assert (trace["worst"][0], trace["advice"]["keep_float"]) == ("middle", ["middle"])
    assert trace["advice"]["snr_db_before"] == pytest.approx(snr_of(job), abs=0.1)
    assert refusal_of(lab.cli("keep-float", job["id"], "midle", "--json"))["fix"].startswith(
        "The nearest names are: middle"
    )

    fixed = passed(command(lab, "keep-float", job["id"]))
    assert snr_of(job) + 15 < snr_of(fixed) == pytest.approx(trace["advice"]["snr_db_after"], abs=0.1)
    assert (fixed["result"]["precision"], fixed["result"]["layers"]) == ("int8", None)
    assert fixed["result"]["latency_ms"]


@large
def test_an_untraced_loss_points_to_the_trace_which_needs_no_device(lab, tmp_path, inputs):
    model = layered.cnn_with_outliers(tmp_path / "m.onnx", "middle")
    failed = lab.deploy(model, inputs, "--precision=int8", "--loss-limit=20dB", "--run-on=none")
    assert "edgeweb layers" in failure_of(failed)["fix"]
    trace = trace_of(command(lab, "layers", failed["id"]))
    assert (trace["outcome"], trace["worst"][0], trace["samples"]) == ("not_run", "middle", [])


@large
def test_an_unknown_layer_fails_the_export_in_words_from_python_too(lab, model, monkeypatch):
    monkeypatch.setenv("EDGEWEB_URL", lab.url)
    monkeypatch.setenv("EDGEWEB_TOKEN", lab.token)
    job = edgeweb.deploy(
        model, soc="host", backend="onnxruntime-cpu", precision="int8", keep_float=["midle"], quiet=True
    )
    assert (failure_of(job)["id"], failure_of(job)["stage"]) == ("unknown-layer", "export")
    assert "middle" in failure_of(job)["fix"]


def test_a_backend_of_another_route_is_refused_before_a_job_exists(lab, model):
    flags = ("--backend=tvm-cpu", "--keep-float=stem")
    assert refused(lab, model, *flags)["id"] == "cannot-keep-float"
    able = {backend["id"] for backend in lab.client.get("/backends") if backend["traces_layers"]}
    assert able == {each["id"] for each in lab.client.get("/backends") if each["id"].startswith(("onnx", "tvm"))}


@large
@pytest.mark.parametrize(
    "flags",
    [
        ["--backend=onnxruntime-qnn", "--precision=int8"],
        ["--backend=onnxruntime-qnn", "--precision=16a8w"],
        ["--backend=onnxruntime-qnn", "--precision=fp16"],
        ["--backend=tvm-opencl", "--precision=fp16"],
        ["--backend=tvm-hexagon"],
    ],
    ids=str,
)
def test_no_layer_departs_on_a_simulator_without_a_fault(lab, model, inputs, flags):
    job = passed(lab.deploy(model, inputs, TRACE, "--soc=SM8650", *flags))
    trace = trace_of(job)
    assert (job["ran_on"], trace["outcome"], len(trace["layers"])) == ("simulator", "agrees", 7)
    assert any(layer["target"]["accumulated"] for layer in trace["layers"])


@large
def test_an_npu_keeps_a_layer_in_float(lab, tmp_path, inputs):
    model = layered.cnn_with_outliers(tmp_path / "m.onnx", "middle")
    flags = (inputs, "--backend=onnxruntime-qnn", "--precision=int8", "--loss-limit=20dB", *BRIEFLY)
    job = lab.deploy(model, *flags, "--soc=SM8650", TRACE)
    assert (failure_of(job)["id"], trace_of(job)["advice"]["keep_float"]) == ("quantization-loss", ["middle"])
    assert passed(command(lab, "keep-float", job["id"]))["result"]["delegation"]["on_cpu"] == {}
    assert refused(lab, model, *flags, "--soc=QCS6490", "--keep-float=middle")["id"] == "cannot-keep-float"


@large
@pytest.mark.parametrize(
    "name", ["resnet8_cifar10_fp32.tflite", "resnet8_cifar10_int8.tflite", "ultraface_rfb320.onnx"]
)
def test_no_layer_of_a_public_model_departs_whatever_its_format(lab, cases, name):
    trace = trace_of(passed(lab.deploy(cases / "models" / name, TRACE, "--soc=arm64", "--samples=2")))
    assert (trace["outcome"], len(trace["layers"]) > 10) == ("agrees", True)
