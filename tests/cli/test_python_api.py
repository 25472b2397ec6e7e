import json
import os
import sysconfig

import numpy as np
import pytest

import edgeweb
from tests.deployments.support import arrays, assert_close, onnxruntime_outputs, passed
from tests.support.fixtures import MAKERS, run_in
from tests.support.stack import ROOT
from workers.frameworks import toolkits

WHERE = {"soc": "host", "backend": "onnxruntime-cpu", "runs": 2}
IMAGES = np.random.default_rng(0).random((3, 1, 3, 16, 16), np.float32)


@pytest.fixture(autouse=True)
def home(stack, monkeypatch):
    monkeypatch.setenv("EDGEWEB_HOME", str(stack.home))


@pytest.mark.parametrize(
    "inputs", [IMAGES, (IMAGES,), {"image": IMAGES}, list(IMAGES), [{"image": it} for it in IMAGES]]
)
def test_a_file_is_deployed_with_arrays_in_any_form(cnn, inputs, tmp_path):
    job = edgeweb.deploy(cnn, inputs, **WHERE, shapes={"image": "1x3x16x16"}, download=tmp_path)
    wanted = onnxruntime_outputs(cnn, {"image": IMAGES[:, 0]})["scores"][:, None]
    assert_close(dict(np.load(tmp_path / "outputs.npz")), {"scores": wanted})
    assert passed(job)["result"]["latency_ms"]["count"] == 2


@pytest.mark.large
def test_a_live_module_is_exported_for_inference_and_left_as_it_was(stack, tmp_path):
    path = os.pathsep.join([str(ROOT), sysconfig.get_path("purelib")])
    run_in(toolkits.PYTORCH, MAKERS / "training_script.py", tmp_path, env=os.environ | {"PYTHONPATH": path})
    seen = json.loads((tmp_path / "job.json").read_text())
    assert (passed(seen["job"])["model"]["name"], seen["still_training"]) == ("TinyNet", True)
    assert_close(*(dict(np.load(tmp_path / name)) for name in ("out/outputs.npz", "answer.npz")))
    stack.cli("logs", seen["queued"]["id"], "--follow")
    assert list(arrays(stack, passed(stack.job(seen["queued"]["id"])), "inputs.npz")) == ["batch.a"]


def test_a_failed_job_is_returned_or_raised_as_asked(cnn):
    wrong = {"expected": np.zeros((1, 10)), "limits": 0.01, "quiet": True}
    assert edgeweb.deploy(cnn, IMAGES[0], **WHERE, **wrong)["status"] == "failed"
    with pytest.raises(edgeweb.JobFailed, match="Fix: ") as raised:
        edgeweb.deploy(cnn, IMAGES[0], **WHERE, **wrong, check=True)
    assert raised.value.job["findings"][0]["id"] == "outputs-unexpected"


@pytest.mark.parametrize(
    ("changes", "finding"),
    [({"model": {}}, "not-a-model"), ({"rnus": 1}, "bad-value"), ({"soc": "Z80"}, "unknown-soc")],
)
def test_a_refusal_is_raised_with_its_findings(cnn, changes, finding):
    with pytest.raises(edgeweb.Problem) as raised:
        edgeweb.deploy(**{"model": cnn, **WHERE, **changes})
    assert raised.value.findings[0].id == finding
