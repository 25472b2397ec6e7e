"""Made-up messages of a worker, for tests of the server alone."""

from edgeweb.common.findings import Finding
from edgeweb.modelfiles.signatures import Inspection, TensorSpec
from edgeweb.protocol.backends import BackendInfo, Option, Readiness
from edgeweb.protocol.devices import DeviceReport, Platform
from edgeweb.protocol.results import Accuracy, Latency, OperatorTime, OutputAgreement, Result

BACKEND = "sample-cpu"
LINUX = Platform(os="linux", abi="x86_64", libc="glibc", libc_version="2.36")
ARM_LINUX = Platform(os="linux", abi="aarch64", libc="glibc", libc_version="2.28")
ANDROID = Platform(os="android", abi="aarch64", libc="bionic")


def onnx(graph_name="tiny"):
    """The smallest file that is recognized as ONNX: an IR version, and a graph with only a name."""
    name = graph_name.encode()
    return bytes([0x08, 8, 0x3A, len(name) + 2, 0x12, len(name)]) + name


ONNX = onnx()
ARRAYS = b"\x93NUMPY"  # The server looks only at how a file of samples begins.
INSPECTION = Inspection(
    format="onnx",
    description="ONNX, opset 17",
    inputs=[TensorSpec(name="image", dtype="float32", shape=["batch", 3, 32, 32])],
    outputs=[TensorSpec(name="scores", dtype="float32", shape=["batch", 10])],
    operators={"Conv": 2, "Gemm": 1},
    parameters=5994,
    precision="fp32",
)
RESULT = Result(
    verdict="pass",
    why="The device's outputs agree with the upload's.",
    latency_ms=Latency(p50=1.9, p90=2.1, p99=2.6, min=1.8, max=2.7, mean=2.0, count=50),
    load_ms=12.5,
    first_run_ms=4.2,
    peak_memory_bytes=31_000_000,
    pushed_bytes=26_454,
    operators=[
        OperatorTime(name="conv1", type="Conv", ms=1.4, share=0.74),
        OperatorTime(name="classifier", type="Gemm", ms=0.3, share=0.16),
    ],
    accuracy=Accuracy(
        verdict="pass",
        max_abs=2e-6,
        reference="ONNX Runtime",
        samples=1,
        outputs=[
            OutputAgreement(name="scores", dtype="float32", shape=[1, 10], verdict="pass", max_abs=2e-6, snr_db=121.0)
        ],
    ),
    precision="fp32",
    generated_inputs=True,
)
FINDING = Finding(
    id="runner-crashed",
    owner="model",
    cause="The runner crashed.",
    fix="Export the model again.",
    evidence=["Segmentation fault"],
    stage="run",
)


def backend(**changes):
    described = {
        "id": BACKEND,
        "name": "Sample CPU",
        "description": "A backend that only tests have.",
        "formats": ["onnx"],
        "socs": ["host", "arm64", "SM8650", "SM8550", "SA8295"],
        "precisions": ["fp32", "fp16"],
        "options": [
            Option(name="level", type="choice", default="all", choices=["none", "all"], help="How much to optimise."),
            Option(name="arena", type="bool", default=True, help="Keep a memory arena."),
        ],
        "abis": ["x86_64", "aarch64"],
        "systems": ["linux", "android"],
        "export": Readiness(),
        "device": Readiness(),
        "traces_layers": True,
        "keeps_float_at": ["fp16"],
    }
    return BackendInfo(**described | changes)


def host(hardware_id="host-1", **changes):
    return _device(hardware_id, {"transport": "host", "name": "Bench", "soc": "host", "platform": LINUX} | changes)


def phone(hardware_id="phone-1", **changes):
    return _device(hardware_id, {"transport": "usb", "name": "Phone", "soc": "SM8650", "platform": ANDROID} | changes)


def board(hardware_id="board-1", **changes):
    return _device(hardware_id, {"transport": "virtual", "name": "Board", "platform": ARM_LINUX} | changes)


def _device(hardware_id, described):
    return DeviceReport(**{"hardware_id": hardware_id, "address": f"at-{hardware_id}", "state": "online"} | described)
