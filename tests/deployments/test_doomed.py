"""Bundles that cannot run, really built and then damaged between the prepare task and the execute task."""

import contextlib
import io
import json
import sqlite3
import tarfile
import uuid

import numpy as np
import pytest

from tests.deployments.support import BRIEFLY, artifact, passed, saved, stage
from tests.support import boards, models
from tests.support.stack import PATIENCE_SECONDS
from tests.support.vendors import supplies
from tests.support.waiting import wait_until
from workers.host.context import Context
from workers.toolchains import gcc, glibc

SKEL = "lib/libQnnHtpV75Skel.so"
RUNTIME = "lib/libonnxruntime.so"


@pytest.fixture
def doomed(tmp_path):
    """`swaps` names the files to put in the bundle, and with None those to take out."""

    def deploy(stack, soc, model, *flags, swaps):
        device, hold = stack.device_with(soc), f"/holds/{uuid.uuid4()}"
        store = boards.work_folder(stack.home / "worker", device)
        before = set(store.glob("team-*/store/*"))
        with contextlib.closing(sqlite3.connect(stack.home / "edgeweb.sqlite3", timeout=20)) as database:
            stack.client.send("PUT", hold, json={"device": device})
            job = stack.deploy(model, f"--soc={soc}", f"--device={device}", *BRIEFLY, *flags, "--no-wait")

            def waiting_task():
                stack.client.send("PUT", hold, json={"device": device})
                assert stack.job(job["id"])["status"] in ("queued", "running"), stack.job(job["id"])["findings"]
                query = "SELECT id, handover, readable_files FROM jobs_task WHERE job_id = ? AND kind = 'execute'"
                return database.execute(query, [job["id"]]).fetchone()

            try:
                task, handover, readable = wait_until(waiting_task, "the bundle", PATIENCE_SECONDS)
                plan = json.loads(handover)
                added = [{"name": name, "sha256": stack.client.upload(path)} for name, path in swaps.items() if path]
                plan["run"]["files"] = [file for file in plan["run"]["files"] if file["name"] not in swaps] + added
                readable = json.loads(readable) + [file["sha256"] for file in added]
                with database:
                    change = "UPDATE jobs_task SET handover = ?, readable_files = ? WHERE id = ?"
                    database.execute(change, [json.dumps(plan), json.dumps(readable), task])
            finally:
                stack.client.send("DELETE", hold)
        job = wait_until(lambda: (now := stack.job(job["id"]))["finished_at"] and now, "the end", PATIENCE_SECONDS)
        assert (job["status"], stage(job, "check")["status"], stage(job, "push")["status"]) == (
            "failed",
            "failed",
            "skipped",
        )
        assert set(store.glob("team-*/store/*")) <= before
        return {finding["id"]: finding["cause"] for finding in job["findings"]}

    return deploy


@pytest.fixture
def on_npu(doomed, vendor_stack, tmp_path):
    graph = "m (float[1,8] image) => (float[1,8] output) { output = Sigmoid (image) }"
    model = models.from_text(tmp_path / "m.onnx", graph)
    inputs = saved(tmp_path / "x.npz", image=np.random.default_rng(0).normal(size=(4, 1, 8)))
    flags = ("--backend=onnxruntime-qnn", "--precision=int8", f"--inputs={inputs}")
    return lambda swaps: doomed(vendor_stack, "SM8650", model, *flags, swaps=swaps)


def bundled(stack, job, name, destination):
    with tarfile.open(fileobj=io.BytesIO(artifact(stack, job, "bundle.tar.gz"))) as bundle:
        destination.write_bytes(bundle.extractfile(f"bundle/{name}").read())
    return destination


@pytest.mark.large
def test_a_missing_skel(on_npu):
    found = on_npu({SKEL: None})
    assert (list(found), "libQnnHtpV75Skel.so" in found["skel-not-found"]) == (["skel-not-found"], True)


def test_a_skel_of_another_hexagon(on_npu, tmp_path):
    found = on_npu({SKEL: supplies.dsp_library(tmp_path / "skel.so", 68)})
    assert found == {"skel-wrong-version": f"{SKEL} is built for Hexagon v68, and the device has a v75."}


@pytest.mark.large
def test_a_tvm_runtime_without_the_loader(doomed, stack, cnn, tmp_path):
    for_the_cpu = stack.deploy(cnn, "--soc=arm64", "--os=linux", "--backend=tvm-cpu", "--run-on=none")
    swaps = {"runner": bundled(stack, for_the_cpu, "runner", tmp_path / "runner")}
    found = doomed(stack, "arm64", cnn, "--backend=tvm-opencl", swaps=swaps)
    assert list(found) == ["tvm-loader-missing", "opencl-driver-missing"]
    assert found["tvm-loader-missing"].endswith("that the model needs: opencl.")


def test_an_x86_library_in_an_arm64_bundle(doomed, stack, cnn, tmp_path):
    of_the_host = bundled(stack, passed(stack.deploy(cnn, *BRIEFLY)), RUNTIME, tmp_path / "x86.so")
    found = doomed(stack, "arm64", cnn, swaps={RUNTIME: of_the_host})
    assert found == {"wrong-architecture": f"{RUNTIME} is built for 64-bit x86_64, and the device is 64-bit aarch64."}


def test_too_new_a_glibc_and_a_missing_library_are_reported_together(doomed, stack, cnn, tmp_path):
    libc = glibc.toolkit("aarch64").ensure(Context()) / "aarch64-conda-linux-gnu/sysroot/lib64/libc.so.6"
    absent = supplies.library(tmp_path / "libabsent.so", "void absent(void) {}", "-Wl,-soname=libabsent.so")
    source = "void absent(void), *dlopen(const char *, int); void use(void) { absent(); dlopen(0, 0); }"
    library = supplies.library(tmp_path / "new.so", source, "-Wl,--no-as-needed", libc, absent)
    found = doomed(stack, "arm64", cnn, swaps={RUNTIME: library})
    assert list(found) == ["libc-too-old", "library-missing"]
    assert "libonnxruntime.so needs glibc 2.34 on the device, and it has 2." in found["libc-too-old"]
    assert found["library-missing"].startswith("libabsent.so is neither in the bundle nor on the device")


def test_a_glibc_runner_on_android(doomed, stack, cnn, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }")
    gcc.cross("aarch64").link([tmp_path / "main.c", "-o", tmp_path / "main"], Context())
    found = doomed(stack, "SM8650", cnn, swaps={"glibc/ld-linux-aarch64.so.1": tmp_path / "main"})
    assert (list(found), "/lib/ld-linux-aarch64.so.1" in found["wrong-libc"]) == (["wrong-libc"], True)


@pytest.mark.large
def test_an_uploaded_pte_is_checked_against_the_runtimes_operators(stack, executorch_models, tmp_path):
    program = (executorch_models / "channels_last.pte").read_bytes()
    assert b"aten::relu" in program
    (tmp_path / "odd.pte").write_bytes(program.replace(b"aten::relu", b"team::ramp"))
    job = stack.deploy(tmp_path / "odd.pte", "--backend=executorch-xnnpack", *BRIEFLY)
    [finding] = job["findings"]
    assert (finding["id"], finding["stage"], job["result"]["pushed_bytes"]) == (
        "executorch-operator-missing",
        "check",
        0,
    )
    assert finding["cause"].endswith("team::ramp.out.")


@pytest.mark.large
def test_a_board_without_a_gpu_offers_the_simulator(stack, cnn):
    job = stack.deploy(cnn, "--soc=arm64", f"--device={stack.device_with('arm64')}", "--backend=tvm-opencl", *BRIEFLY)
    assert [finding["id"] for finding in job["findings"]] == ["opencl-driver-missing"]
    assert "rerun" in stack.cli("show", job["id"]).stdout
    again = passed(json.loads(stack.cli("rerun", job["id"], "--fix=opencl-driver-missing", "--json").stdout))
    assert again["ran_on"] == "simulator"
