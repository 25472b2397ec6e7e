"""TVM's GPU plug-ins under the strictest compiler settings and the sanitizers, on real drivers."""

import dataclasses
import io
import os
import subprocess
import tarfile

import pytest

from edgeweb.common import socs
from tests.deployments.support import BRIEFLY, agreed, artifact, passed
from tests.support.vendors.supplies import SOURCES
from tests.workers.test_runner import STRICT
from workers.backends import readiness, registry
from workers.backends.base import Destination
from workers.host.context import Context
from workers.toolkits.conda import CondaToolkit
from workers.workloads.inference.workload import WORKLOAD

pytestmark = pytest.mark.large

LAYERS = CondaToolkit("vulkan-validation")


def unpacked(stack, model, name, folder, *flags):
    ended_well = agreed if "--precision=fp16" in flags else passed
    job = ended_well(stack.deploy(model, f"--backend={name}", "--soc=SM8650", *flags, *BRIEFLY))
    with tarfile.open(fileobj=io.BytesIO(artifact(stack, job, "bundle.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    backend = registry.require(name)
    return backend, backend.runtime(Destination(socs.require("SM8650"), "simulator", readiness.this_machine(), {}))


def test_vulkan_checks_a_kernels_features_at_load_and_takes_no_cpu_for_a_gpu(stack, cnn, tmp_path):
    backend, runtime = unpacked(stack, cnn, "tvm-vulkan", tmp_path, "--precision=fp16")
    weak, include = tmp_path / "weak.so", runtime.engine.plugin.headers.folder / "include"
    runtime.toolchain.link(
        ["-shared", "-fPIC", f"-I{include}", SOURCES / "weak_vulkan.c", "-ldl", "-o", weak], Context()
    )
    real = backend.simulator("fp16").variables
    usual = {**real, "REAL_VULKAN": real["EDGEWEB_VULKAN_DRIVER"], "EDGEWEB_VULKAN_DRIVER": str(weak)}
    on_a_device = {name: value for name, value in real.items() if name != "EDGEWEB_SIMULATED"}
    for variables, status, words in (
        (usual, 13, "needs shaderFloat16"),
        (usual | {"SMALL_GROUPS": "1"}, 13, "allows 2"),
        (on_a_device, 15, "is a GPU"),
    ):
        finished = subprocess.run([tmp_path / "bundle/replay.sh"], env=variables, capture_output=True, text=True)
        assert (finished.returncode, words in finished.stderr) == (status, True), finished.stderr
        assert "loaded the model" not in finished.stdout


@pytest.mark.parametrize(("name", "options"), [("tvm-opencl", ["--option=memory=textures"]), ("tvm-vulkan", [])])
def test_a_whole_run_has_no_warning_undefined_behaviour_or_leak_of_ours(stack, cnn, name, options, tmp_path):
    backend, runtime = unpacked(stack, cnn, name, tmp_path, *options)
    # The sanitizer of vtables needs type information that TVM's library does not export.
    strict = dataclasses.replace(runtime.toolchain, flags=(*STRICT, "-fno-sanitize=vptr"))
    runtime.engine.build(tmp_path / "bundle", WORKLOAD.driver, strict, Context(print))

    variables = {
        **backend.simulator("fp32").variables,
        "HOME": str(tmp_path),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
        # Drivers leak, so only what our own code allocated counts.
        "LSAN_OPTIONS": "exitcode=0",
        "VK_ADD_LAYER_PATH": str(LAYERS.ensure(Context(print)) / "share/vulkan/explicit_layer.d"),
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LOADER_DEBUG": "layer",
        "VK_LAYER_VALIDATE_SYNC": "1",
    }
    # The simulator names only its own programs, and the script needs the system's too.
    variables["PATH"] = os.pathsep.join(filter(None, [variables.get("PATH"), os.defpath]))
    command = ["setarch", "--addr-no-randomize", "env", *(f"{key}={value}" for key, value in variables.items())]
    script = (tmp_path / "bundle/replay.sh").read_text().replace('"$PWD"/lib', f'"$PWD"/lib:{LAYERS.folder}/lib')
    (tmp_path / "bundle/replay.sh").write_text(script)
    finished = subprocess.run([*command, tmp_path / "bundle/replay.sh"], capture_output=True, text=True, timeout=600)
    printed = finished.stdout + finished.stderr
    assert finished.returncode == 0, printed
    assert "ERROR: AddressSanitizer" not in printed
    assert "Validation Error" not in printed
    assert name != "tvm-vulkan" or 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in printed
    assert not [leak for leak in printed.split("\n\n") if "bundle/runner" in "".join(leak.splitlines()[2:3])]
