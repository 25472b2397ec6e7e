"""What every backend does. A new one is covered by being in the registry."""

import io
import json
import subprocess
import tarfile

import numpy as np
import pytest

from tests.deployments.support import BRIEFLY, arrays, artifact, assert_close, onnxruntime_outputs, passed, saved, stage
from tests.support import models
from tests.support.stack import UNTIL_TIME_IS_UP
from workers.frameworks import tensors


@pytest.fixture
def deploy(stack, backend, native_cnn):
    return lambda *flags: stack.deploy(native_cnn, f"--backend={backend}", *flags)


def test_it_measures_profiles_and_answers_every_sample(stack, deploy, cnn, target, tmp_path):
    images = np.random.default_rng(0).random((3, 1, 3, 16, 16), np.float32)
    job = passed(deploy(*target, "--runs=7", "--threads=2", "--inputs", saved(tmp_path / "x.npz", image=images)))

    wanted = onnxruntime_outputs(cnn, {"image": images[:, 0]})["scores"][:, None]
    assert_close(arrays(stack, job, "outputs.npz"), {"scores": wanted})
    result, samples = job["result"], json.loads(artifact(stack, job, "latency.json"))["samples_ms"]
    assert len(samples) == result["latency_ms"]["count"] == 7
    assert result["latency_ms"]["p50"] == pytest.approx(np.median(samples), abs=1e-5)
    assert min(result["load_ms"], result["first_run_ms"], min(samples)) > 0
    assert result["peak_memory_bytes"] > 1_000_000
    assert any("conv" in operator["type"].lower() for operator in result["operators"])
    assert not result["generated_inputs"]


def test_measuring_ends_when_its_time_is_up(deploy):
    result = passed(deploy(*UNTIL_TIME_IS_UP, "--warmup=1000000000", "--max-seconds=0.2"))["result"]
    assert any("Measuring stopped" in note for note in result["notes"])


def test_the_second_time_nothing_is_made_or_pushed_but_it_really_runs(deploy):
    first, second = (passed(deploy("--soc=SM8650", *BRIEFLY)) for _ in range(2))
    assert [stage(second, name)["cached"] for name in ("export", "build", "push", "run")] == [True, True, True, False]
    assert second["result"]["pushed_bytes"] == 0
    assert second["result"]["load_ms"] != first["result"]["load_ms"]


def test_the_bundle_replays_the_run_without_edgeweb(stack, deploy, tmp_path):
    job = passed(deploy(*BRIEFLY))
    with tarfile.open(fileobj=io.BytesIO(artifact(stack, job, "bundle.tar.gz"))) as bundle:
        assert {member.mtime for member in bundle} == {0}
        bundle.extractall(tmp_path, filter="data")
    subprocess.run([tmp_path / "bundle/replay.sh"], check=True, env={})
    [[scores]] = tensors.read(tmp_path / "bundle/out/outputs.tensors", 1)
    assert np.array_equal(scores, arrays(stack, job, "outputs.npz")["scores"])


def test_it_builds_for_a_chip_that_is_not_there(deploy):
    job = deploy("--soc=MT6989", "--run-on=none")
    assert (job["status"], job["ran_on"], job["result"]["accuracy"]["verdict"]) == ("succeeded", None, "unverified")
    assert "bundle.tar.gz" in [each["name"] for each in job["artifacts"]]


def test_other_weights_under_the_same_name_are_not_mistaken_for_cached_ones(stack, tmp_path):
    jobs = [passed(stack.deploy(models.small_cnn(tmp_path / "same.onnx", seed))) for seed in (101, 102)]
    assert not np.allclose(*(arrays(stack, job, "outputs.npz")["scores"] for job in jobs))
