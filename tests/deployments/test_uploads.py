"""Ordinary variations give a clean file's result, and a hostile file gets nowhere."""

import gzip
import json
import pickle
import socket
import zipfile

import numpy as np
import onnx
import pytest

from tests.deployments.support import BRIEFLY, arrays, assert_close, onnxruntime_outputs, passed, refused, saved
from tests.support import models
from tests.support.packing import MAC_LITTER, written, zipped
from tests.support.stack import Stack


def answers_like(stack, job, clean):
    wanted = onnxruntime_outputs(clean, arrays(stack, passed(job), "inputs.npz"))
    assert_close(arrays(stack, job, "outputs.npz"), wanted)


@pytest.mark.large
def test_a_packed_or_misnamed_model_gives_the_same_result(stack, cnn, tmp_path):
    files = {
        "MODEL.tflite.gz": gzip.compress(cnn.read_bytes()),
        "a": zipped({**MAC_LITTER, "folder/m": cnn.read_bytes()}),
    }
    for path in written(tmp_path, files):
        answers_like(stack, stack.deploy(path, *BRIEFLY), cnn)


def test_external_data_is_picked_up_from_beside_the_model_or_named(stack, cnn, tmp_path):
    model, weights = models.with_external_data(cnn, "data/weights.bin")
    path, data = written(tmp_path, {"split.onnx": model, "data/weights.bin": weights})
    answers_like(stack, stack.deploy(path, *BRIEFLY), cnn)
    data.unlink()
    assert "data/weights.bin" in refused(stack, path)["cause"]


@pytest.mark.large
def test_a_model_over_two_gigabytes_runs(stack, tmp_path):
    rows, columns = 140_000, 4096
    graph = f"m (int64[2] ids) => (float[2,{columns}] y) {{ y = Gather (table, ids) }}"
    model = onnx.load(path := models.from_text(tmp_path / "huge.onnx", graph))
    table = model.graph.initializer.add(name="table", dims=[rows, columns], data_type=1, data_location=1)
    table.external_data.add(key="location", value="table.bin")
    onnx.save(model, path)
    values = np.memmap(tmp_path / "table.bin", np.float32, "w+", shape=(rows, columns))
    values[[1, -1]] = np.random.default_rng(0).random((2, columns))
    values.flush()

    job = passed(stack.deploy(path, *BRIEFLY, "--inputs", saved(tmp_path / "x.npz", ids=[1, rows - 1])))
    assert np.array_equal(arrays(stack, job, "outputs.npz")["y"], values[[1, -1]])


@pytest.mark.large
def test_an_exported_model_with_a_weights_file_loads_on_every_device(stack, target, cnn, tmp_path):
    model, weights = models.with_external_data(cnn)
    [path, _] = written(tmp_path, {"split.onnx": model, "weights.bin": weights})
    job = passed(stack.deploy(path, *target, *BRIEFLY))
    assert "model.onnx.data" in [each["name"] for each in job["artifacts"]]


@pytest.mark.parametrize(
    ("node", "finding", "word"),
    [
        ("acme.Sharpen (x)", "custom-operator", "acme::Sharpen"),
        ('com.microsoft.EPContext <source = "QNN"> (x)', "precompiled-model", "QNN"),
    ],
)
def test_an_onnx_model_that_needs_more_than_the_runtime_is_refused(stack, tmp_path, node, finding, word):
    graph = f"m (float[4] x) => (float[4] y) {{ z = {node} y = Relu (z) }}"
    refusal = refused(stack, models.from_text(tmp_path / "m.onnx", graph, '"" : 17, "acme" : 1, "com.microsoft" : 1'))
    assert refusal["id"] == finding
    assert word in refusal["cause"]
    assert "Relu" not in refusal["cause"]


PAYLOAD = """
import socket
said = []
def attempt(name, action):
    try:
        said.append(f"{{name}} gave {{action()}}")
    except OSError as error:
        said.append(f"{{name}} was denied: {{type(error).__name__}}")
attempt("a file", lambda: open({secret!r}).read())
attempt("the token", lambda: open({token!r}).read())
attempt("a socket", lambda: socket.create_connection({address!r}))
raise RuntimeError("; ".join(said))
"""


class Payload:
    def __init__(self, code):
        self.code = code

    def __reduce__(self):
        return exec, (self.code, {})


@pytest.fixture
def pickled_into(pytorch_models, tmp_path):
    """Makes a .pt2 whose example inputs run the given code when PyTorch loads them."""

    def make(code):
        with zipfile.ZipFile(pytorch_models / "counter.pt2") as model:
            members = {name: model.read(name) for name in model.namelist()}
        [name] = [name for name in members if "/sample_inputs/" in name]
        members[name] = zipped({"a/data.pkl": pickle.dumps(Payload(code), 2), "a/version": b"3\n"})
        return written(tmp_path, {"payload.pt2": zipped(members)})[0]

    return make


def test_a_pickled_payload_runs_but_reads_no_file_and_opens_no_socket(stack, pickled_into, tmp_path):
    [secret] = written(tmp_path, {"secret": b"another job's file"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = PAYLOAD.format(secret=str(secret), token=str(stack.home / "local.json"), address=server.getsockname())
        finished = stack.cli("deploy", pickled_into(code), "--soc=host", "--backend=onnxruntime-cpu")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    log = finished.stderr
    assert "a file was denied: FileNotFoundError" in log
    assert "the token was denied: FileNotFoundError" in log
    assert "a socket was denied: OSError" in log


def test_without_a_sandbox_code_is_refused_unless_the_administrator_opts_in(cnn, pickled_into, tmp_path):
    model = pickled_into(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with Stack(env={"EDGEWEB_BWRAP": "/bin/false"}) as stack:
        assert refused(stack, model)["id"] == "no-sandbox"
        assert not (tmp_path / "ran").exists()
        passed(stack.deploy(cnn, *BRIEFLY))
        checks = {check["name"]: check for check in json.loads(stack.cli("doctor", "--json").stdout)["checks"]}
        assert "are refused" in checks["sandbox"]["detail"]

        stack.stop()
        stack.env["EDGEWEB_ALLOW_UNSANDBOXED"] = "1"
        stack.start().cli("deploy", model, "--soc=host", "--backend=onnxruntime-cpu")
        assert (tmp_path / "ran").exists()


def test_a_frameworks_own_error_is_the_evidence_without_a_traceback(stack, tmp_path):
    model = models.from_text(tmp_path / "m.onnx", "m (float[4] x, int64[4] n) => (float[4] y) { y = Add (x, n) }")
    finding = refused(stack, model)
    assert finding["id"] == "onnx-graph-type-mismatch"
    assert "Type Error" in finding["evidence"][0]
