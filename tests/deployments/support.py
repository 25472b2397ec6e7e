"""What the tests of whole deployments share."""

import csv
import io

import numpy as np
import onnxruntime

from tests.support.stack import HOST, refusal_of

BRIEFLY = ("--runs=2", "--warmup=0")


def artifact(stack, job, name):
    response = stack.client.http.get(f"/jobs/{job['id']}/artifacts/{name}")
    response.raise_for_status()
    return response.content


def arrays(stack, job, name):
    return dict(np.load(io.BytesIO(artifact(stack, job, name))))


def table(stack, job, name):
    return list(csv.DictReader(io.StringIO(artifact(stack, job, name).decode())))


def passed(job):
    assert (job["status"], job["findings"]) == ("succeeded", []), job["findings"]
    assert job["result"]["verdict"] == "pass", job["result"]["why"]
    return job


def unverified(job):
    assert (job["status"], job["findings"]) == ("succeeded", []), job["findings"]
    assert job["result"]["verdict"] == "unverified", job["result"]["why"]
    return job


def agreed(job):
    """For a lower precision on generated inputs: the device agrees, and only the loss is not verified."""
    result = unverified(job)["result"]
    assert "only on generated inputs" in result["why"]
    assert result["accuracy"]["verdict"] == "pass" or not result["quantization"]
    return job


def failure_of(job):
    assert job["status"] == "failed"
    return job["findings"][0]


def stage(job, name):
    return next(each for each in job["stages"] if each["name"] == name)


def saved(path, **named):
    np.savez(path, **named)
    return path


def onnxruntime_outputs(model, inputs):
    """Runs the model directly in ONNX Runtime, which shares no code with edgeweb's reference."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # On an x86 processor without VNNI, its integer kernels overflow unless this is set.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def assert_close(found, wanted, tolerance=1e-4):
    assert list(found) == list(wanted)
    for name, array in wanted.items():
        np.testing.assert_allclose(found[name], array, rtol=tolerance, atol=tolerance, strict=True)


def deploy_recorded(stack, model, *flags, record=None):
    """Deploys one of the makers' models with its recorded inputs, and requires the outputs that its maker saw."""
    stem = model.with_name(record or model.stem)
    job = passed(stack.deploy(model, f"--inputs={stem}.inputs.npz", *BRIEFLY, *flags))
    assert_close(arrays(stack, job, "outputs.npz"), dict(np.load(f"{stem}.outputs.npz")))
    return job


def refused(stack, *arguments):
    return refusal_of(stack.cli("deploy", *HOST, "--json", *arguments))
