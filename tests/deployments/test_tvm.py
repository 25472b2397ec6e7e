"""TVM on CPUs, and on the simulators of its accelerators."""

import numpy as np
import pytest

from tests.deployments.support import (
    BRIEFLY,
    agreed,
    arrays,
    artifact,
    deploy_recorded,
    failure_of,
    passed,
    refused,
    saved,
)
from tests.support import models

TARGETS = {
    "cpu": ["--backend=tvm-cpu", "--soc=arm64"],
    "buffers": ["--backend=tvm-opencl", "--soc=SM8650"],
    "textures": ["--backend=tvm-opencl", "--soc=SM8650", "--option=memory=textures"],
    "vulkan": ["--backend=tvm-vulkan", "--soc=SM8650"],
    "hexagon": ["--backend=tvm-hexagon", "--soc=SM8650"],
}
MIXED = """mixed (float[2,8] x, int32[2,8] n, bool[2,8] keep) => (float[2,8] y, int32[2,8] m, bool[2,8] big) {
    smooth = Erf (x)
    soft = Softmax (smooth)
    y = Where (keep, soft, x)
    m = Mod <fmod = 1> (n, seven)
    big = Greater (x, smooth)
}"""


def on(*names):
    return pytest.mark.parametrize(
        "where",
        [pytest.param(TARGETS[name], id=name, marks=[] if name == "cpu" else [pytest.mark.large]) for name in names],
    )


@on("cpu", "buffers", "vulkan")
def test_a_model_that_needs_no_kernel_of_tvms_is_linked(stack, tmp_path, where):
    """As is one that OpenCL ML takes whole."""
    model = models.from_text(tmp_path / "m.onnx", "m (float[1,8] x) => (float[1,8] y) { y = Identity (x) }")
    passed(stack.deploy(model, *where, *BRIEFLY))


@on(*TARGETS)
@pytest.mark.large
def test_a_public_tflite_model_agrees_with_litert(stack, cases, where):
    job = passed(stack.deploy(cases / "models/resnet8_cifar10_fp32.tflite", *where, "--samples=3", *BRIEFLY))
    assert job["result"]["accuracy"]["reference"].startswith("LiteRT")
    assert job["ran_on"] == ("emulator" if "--soc=arm64" in where else "simulator")


@pytest.mark.large
@on("cpu", "buffers")
@pytest.mark.parametrize("name", ["resnet8_cifar10.h5", "ultraface_rfb320.onnx"])
def test_a_keras_model_and_a_detector(stack, cases, name, where):
    passed(stack.deploy(cases / "models" / name, *where, *BRIEFLY))


@pytest.mark.large
def test_an_int8_tflite_models_pooling_is_rounded(stack, cases):
    """TVM's own importer truncates it, which scores 10 dB on this model."""
    job = passed(
        stack.deploy(cases / "models/resnet8_cifar10_int8.tflite", "--backend=tvm-cpu", "--samples=100", *BRIEFLY)
    )
    assert job["result"]["accuracy"]["outputs"][0]["snr_db"] > 15


@on("cpu", "buffers", "vulkan", "hexagon")
def test_several_inputs_and_outputs_of_several_types(stack, where, tmp_path):
    generator = np.random.default_rng(0)
    inputs = {
        "x": generator.normal(size=(2, 8)),
        "n": generator.integers(-50, 50, (2, 8)),
        "keep": generator.random((2, 8)) > 0.5,
    }
    model = models.from_text(tmp_path / "mixed.onnx", MIXED, seven=np.int32(7))
    job = passed(stack.deploy(model, *where, "--inputs", saved(tmp_path / "x.npz", **inputs), *BRIEFLY))
    assert np.array_equal(arrays(stack, job, "outputs.npz")["m"], np.fmod(inputs["n"], 7))


@pytest.mark.large
def test_pytorchs_nested_inputs_and_outputs(stack, pytorch_models):
    deploy_recorded(stack, pytorch_models / "detector.pt2", "--backend=tvm-cpu")


@pytest.mark.large
def test_each_channel_of_a_texture_gets_its_own_value(stack, tmp_path):
    """Without its workaround, TVM stores one value in all four, and no compiler or driver objects."""
    graph = "m (float[1,4,8,8] x) => (float[1,8,8,8] y) { a = Conv (x, first) b = Relu (a) y = Conv (b, second) }"
    model = models.from_text(
        tmp_path / "m.onnx", graph, **models.random_weights(1, first=(8, 4, 1, 1), second=(8, 8, 1, 1))
    )
    job = passed(stack.deploy(model, *TARGETS["textures"], *BRIEFLY))
    assert "write_imagef" in artifact(stack, job, "kernels.cl").decode()
    assert len(np.unique(arrays(stack, job, "outputs.npz")["y"][0, :, 0, 0])) == 8


@on("buffers", "textures", "vulkan")
def test_fp16_is_really_computed_in_half_precision(stack, cnn, where):
    job = agreed(stack.deploy(cnn, *where, "--precision=fp16", *BRIEFLY))
    assert 1e-5 < job["result"]["accuracy"]["max_abs"] < 0.05


@pytest.mark.large
@pytest.mark.parametrize("version", ["v65", "v68", "v81"])
def test_old_and_new_hexagons(stack, cnn, version):
    job = passed(stack.deploy(cnn, *TARGETS["hexagon"], "--soc=SM8850", f"--option=hexagon={version}"))
    assert (job["result"]["versions"]["hexagon"], job["result"]["latency_ms"]) == (version, None)
    assert "__tvm_ffi_fused_conv2d_relu" in artifact(stack, job, "sequence.c").decode()


@pytest.mark.large
def test_hvx_compiles_for_a_chip_and_is_refused_for_the_simulator(stack, cnn):
    flags = (*TARGETS["hexagon"], "--option=hvx=true")
    assert refused(stack, cnn, *flags)["id"] == "needs-device"
    assert stack.deploy(cnn, *flags, "--run-on=none")["status"] == "succeeded"


@pytest.mark.large
def test_vulkan_names_64_bit_tensors_as_what_it_lacks(stack, tmp_path):
    model = models.from_text(tmp_path / "m.onnx", "m (float[2,8] x) => (int64[2,1] y) { y = ArgMax <axis = 1> (x) }")
    assert failure_of(stack.deploy(model, *TARGETS["vulkan"]))["id"] == "unsupported-type"


@pytest.mark.large
def test_an_operator_that_tvm_lacks_is_named(stack, tmp_path):
    model = models.from_text(tmp_path / "m.onnx", "m (float[3,3] x) => (float y) { y = Det (x) }")
    finding = failure_of(stack.deploy(model, "--backend=tvm-cpu"))
    assert (finding["id"], "Det" in finding["evidence"][0]) == ("unsupported-operator", True)


def test_opencl_ml_says_why_it_is_not_ready(stack, cnn):
    finding = refused(stack, cnn, "--backend=tvm-clml", "--soc=SM8650", "--run-on=none")
    assert (finding["id"], "EDGEWEB_TVM_WHEELS" in finding["fix"]) == ("backend-not-ready", True)


@pytest.mark.large
@on(*TARGETS)
def test_depthwise_grouped_and_transposed_convolutions(stack, where, tmp_path):
    graph = """m (float[1,8,12,12] x) => (float[1,4,12,12] y) {
        each = Conv <group = 8, pads = [1, 1, 1, 1], strides = [2, 2]> (x, depthwise)
        paired = Conv <group = 4> (each, grouped)
        mixed = Conv (paired, pointwise)
        y = ConvTranspose <strides = [2, 2]> (mixed, widening)
    }"""
    shapes = {"depthwise": (8, 1, 3, 3), "grouped": (8, 2, 1, 1), "pointwise": (8, 8, 1, 1), "widening": (8, 4, 2, 2)}
    passed(
        stack.deploy(
            models.from_text(tmp_path / "m.onnx", graph, **models.random_weights(2, **shapes)), *where, *BRIEFLY
        )
    )


@pytest.mark.large
@on("cpu", "buffers", "vulkan", "hexagon")
def test_a_cumulative_sum(stack, where, tmp_path):
    graph = "m (float[3,70] x) => (float[3,70] y) { y = CumSum (x, axis) }"
    passed(stack.deploy(models.from_text(tmp_path / "m.onnx", graph, axis=np.int64(1)), *where, *BRIEFLY))


@pytest.mark.large
def test_top_k_runs_on_a_cpu_and_is_refused_for_a_dsp(stack, cnn, tmp_path):
    graph = "m (float[2,20] x) => (float[2,3] best, int64[2,3] places) { best, places = TopK (x, k) }"
    model = models.from_text(tmp_path / "m.onnx", graph, k=np.int64([3]))
    passed(stack.deploy(model, *TARGETS["cpu"], *BRIEFLY))
    assert failure_of(stack.deploy(model, *TARGETS["hexagon"]))["id"] == "unsupported-operator"
    assert failure_of(stack.deploy(cnn, *TARGETS["hexagon"], "--option=hexagon=v81"))["id"] == "bad-option"
