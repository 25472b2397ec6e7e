"""Devices with NPUs, on stand-in SDKs: real exports, builds and pushes, and a fake NPU on a virtual board."""

import io
import tarfile

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from tests.deployments.support import BRIEFLY, agreed, arrays, artifact, failure_of, passed, saved, stage
from tests.support import boards

pytestmark = pytest.mark.large

BOARDS = {"SA8295": ("aarch64-oe-linux-gcc9.3", 68), "SM8650": ("aarch64-android", 75)}
QNN_BACKENDS = ["onnxruntime-qnn", pytest.param("executorch-qnn", marks=pytest.mark.large)]
LOGCAT = """I wifi: scanning
E runner: vendor/qcom/proprietary/adsprpc/src/fastrpc_apps_user.c: Error 0x80000406: remote_handle_open failed
"""


@pytest.fixture
def on_board(vendor_stack, executorch_models, tmp_path):
    inputs = saved(tmp_path / "x.npz", image=np.random.default_rng(0).normal(size=(32, 1, 8)))

    def deploy(backend, soc, *flags, model="relu.pt2"):
        place = (f"--soc={soc}", f"--device={vendor_stack.device_with(soc)}", f"--backend={backend}")
        samples = [f"--inputs={inputs}"] if model == "relu.pt2" else []
        return vendor_stack.deploy(executorch_models / model, *place, *samples, *BRIEFLY, *flags)

    return deploy


def bundled(stack, job):
    with tarfile.open(fileobj=io.BytesIO(artifact(stack, job, "bundle.tar.gz"))) as bundle:
        return {member.name.removeprefix("bundle/"): bundle.extractfile(member).read() for member in bundle}


@pytest.mark.parametrize("soc", [pytest.param("SA8295", marks=pytest.mark.large), "SM8650"])
@pytest.mark.parametrize("backend", QNN_BACKENDS)
def test_a_board_gets_its_systems_libraries_and_its_hexagons_skel(vendor_stack, on_board, backend, soc):
    job, (system, hexagon) = passed(on_board(backend, soc, "--precision=int8")), BOARDS[soc]
    assert (
        f"The stand-in for {system} opened libQnnHtpV{hexagon}Skel.so"
        in artifact(vendor_stack, job, "log.txt").decode()
    )
    assert job["result"]["versions"]["qnn"] == "2.49.40 (the SDK named default)"
    assert job["request"]["options"] == {"performance": "burst", "sdk": "default"}

    files = bundled(vendor_stack, job)
    assert not [name for name in files if "libQnn" in name]
    assert f"libQnnHtpV{hexagon}Skel.so may not be passed on" in files["replay.sh"].decode()
    assert stage(passed(on_board(backend, soc, "--precision=int8")), "build")["cached"]


@pytest.mark.parametrize("backend", QNN_BACKENDS)
def test_a_failed_run_brings_back_the_dsps_part_of_logcat(vendor_stack, on_board, backend):
    data = boards.data_folder(vendor_stack.home / "worker", vendor_stack.device_with("SM8650"))
    (data / "logcat").write_text(LOGCAT)
    (data / "dsp-is-down").touch()
    try:
        job = on_board(backend, "SM8650", "--precision=int8")
    finally:
        (data / "dsp-is-down").unlink()
    (*likely, reported), dsp_line = job["findings"], LOGCAT.splitlines()[1]
    assert (reported["id"], reported["follows"], reported["stage"]) == (
        "accelerator-unavailable",
        likely[0]["id"],
        "run",
    )
    assert {finding["certainty"] for finding in likely} == {"likely"}
    # The commonest cause of this error, which the check stage has ruled out.
    assert "skel-not-found" not in [finding["id"] for finding in likely]
    assert (likely[0]["evidence"], dsp_line in likely[0]["follow_on"]) == (["Failed to load skel, error: 1008"], True)
    assert artifact(vendor_stack, job, "device-log.txt").decode() == f"{dsp_line}\n"


def test_a_crash_while_profiling_costs_only_the_profile(vendor_stack, on_board):
    switch = boards.data_folder(vendor_stack.home / "worker", vendor_stack.device_with("SM8650")) / "opens-once"
    switch.touch()
    try:
        result = passed(on_board("onnxruntime-qnn", "SM8650", "--precision=int8"))["result"]
    finally:
        switch.unlink()
    assert (result["operators"], result["latency_ms"]["count"]) == ([], 2)


@pytest.mark.parametrize("backend", ["onnxruntime-cpu", pytest.param("executorch-xnnpack", marks=pytest.mark.large)])
def test_cpu_backends_use_the_administrators_android_runtime_built_for_large_pages(vendor_stack, on_board, backend):
    job = passed(on_board(backend, "SM8650"))
    assert job["result"]["carried_libc"] is None
    assert job["result"]["versions"]["compiler"] == "Android NDK 26.3.11579264 for arm64-v8a, API 28"
    runner = ELFFile(io.BytesIO(bundled(vendor_stack, job)["runner"]))
    assert {segment["p_align"] for segment in runner.iter_segments("PT_LOAD")} == {16384}


@pytest.mark.large
@pytest.mark.parametrize("precision", ["int8", "16a8w"])
def test_mediatek_quantizes_with_the_administrators_wheels(vendor_stack, on_board, precision):
    job = agreed(on_board("executorch-mediatek", "MT6989", f"--precision={precision}", "--samples=4", model="cnn.pt2"))
    assert (job["result"]["precision"], job["result"]["versions"]["mtk_converter"]) == (precision, "8.13.0")
    assert job["result"]["quantization"]["max_abs"] > 0
    assert arrays(vendor_stack, job, "outputs.npz")["scores"].shape == (4, 1, 10)
    assert [name for name in bundled(vendor_stack, job) if "neuron" in name] == ["lib/libneuron_backend.so"]


@pytest.mark.large
def test_the_simulator_takes_the_administrators_sdk_too(vendor_stack, cnn):
    job = agreed(vendor_stack.deploy(cnn, "--soc=SM8650", "--backend=onnxruntime-qnn", *BRIEFLY))
    assert (job["ran_on"], job["result"]["versions"]["qnn"]) == ("simulator", "2.49.40 (the SDK named default)")


@pytest.mark.large
def test_the_hexagon_launchers_stub_and_skel_are_built_pushed_and_run(vendor_stack, on_board):
    job = passed(on_board("tvm-hexagon", "SM8650"))
    assert (job["result"]["versions"]["hexagon"], job["result"]["latency_ms"]["count"]) == ("v75", 2)
    files = bundled(vendor_stack, job)
    assert ("lib/libedgeweb_skel.so" in files, "lib/libgcc.so" in files) == (True, False)


@pytest.mark.large
def test_tvms_android_runtime_is_built_from_the_wheels_sources_and_looks_for_the_vendors_driver(on_board):
    assert passed(on_board("tvm-cpu", "SM8650", model="cnn.pt2"))["result"]["carried_libc"] is None
    finding = failure_of(on_board("tvm-opencl", "SM8650", model="cnn.pt2"))
    assert (finding["id"], finding["stage"]) == ("opencl-driver-missing", "check")
