"""Fixtures that start the real product."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from edgeweb.common import environment
from edgeweb.common.hashing import sha256_of
from tests.support import models
from tests.support.stack import ROOT, Stack
from tests.support.vendors import supplies
from workers.backends.registry import BACKENDS
from workers.cache.entries import Cache
from workers.devices.virtual.debian import DebianToolkit
from workers.frameworks import toolkits
from workers.host.context import Context
from workers.toolkits.pip_locks import pins_file
from workers.toolkits.python import PythonToolkit

MAKERS = Path(__file__).with_name("makers")
HUB = PythonToolkit("hugging-face", (pins_file("hugging-face"),), "import transformers", toolkits.PYTORCH)
_QUICK = ("onnxruntime-cpu", "litert-cpu")
# The others run only language models, and tests/generation covers them.
GRAPH_BACKENDS = {name: backend for name, backend in BACKENDS.items() if backend.runs_any_graph}
CPU_BACKENDS = [name for name, backend in GRAPH_BACKENDS.items() if not backend.describe().accelerator]


@pytest.fixture(scope="session")
def stack():
    """A shared `edgeweb up` with a board of each kind. A test that stops or kills a part starts its own Stack."""
    with Stack(boards=["arm64:linux", "SM8650:android"]) as running:
        yield running


@pytest.fixture(scope="session")
def vendor_stack():
    """A Stack with stand-ins for every vendor's SDK and source tree, and a board for each kind of NPU."""
    boards = ["SA8295:linux", "SM8650:android", "MT6989:android"]
    with Stack(boards=boards, env=supplies.Supplies().settings()) as running:
        for device in running.client.get("/devices"):
            if device["kind"] == "emulator":
                supplies.furnish(running.home / "worker", device)
        yield running


@pytest.fixture
def idle_stack():
    """A Stack that has not been started: a home of its own on which to run commands, or to start."""
    unstarted = Stack()
    yield unstarted
    unstarted.close()


@pytest.fixture(scope="session")
def cnn(tmp_path_factory):
    """The path of `small_cnn`."""
    return models.small_cnn(tmp_path_factory.mktemp("models") / "cnn.onnx")


def run_in(toolkit, script, folder, **options):
    """Runs a script with a toolkit's Python, since the frameworks are too large to be dependencies of the tests."""
    toolkit.ensure(Context(print))
    subprocess.run([toolkit.python, script], cwd=folder, check=True, **options)
    return folder


def run_check(toolkit, script, folder):
    """Runs a script that imports the worker's code, and fails if one of its assertions does."""
    return run_in(toolkit, script, folder, env=os.environ | {"PYTHONPATH": str(ROOT)})


def made_by(toolkit, script, cnn=None):
    """The folder that a script of `makers` fills. It is kept with the toolkits, so tests must not change it."""
    sources = [path.read_text() for path in sorted(MAKERS.glob("*.py"))]

    def make(folder):
        if cnn:
            weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(cnn).graph.initializer}
            np.savez(folder / "cnn.weights.npz", **weights)
        run_in(toolkit, MAKERS / script, folder)

    ingredients = [script, sources, toolkit.key, cnn and sha256_of(cnn)]
    return Cache(environment.toolkits()).get("test-models", ingredients, make, Context(print)).folder


@pytest.fixture(scope="session")
def pretrained_models(tmp_path_factory):
    env = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    return run_in(HUB, MAKERS / "pretrained_models.py", tmp_path_factory.mktemp("pretrained"), env=env)


@pytest.fixture(scope="session")
def pytorch_models():
    return made_by(toolkits.PYTORCH, "pytorch_models.py")


@pytest.fixture(scope="session")
def tensorflow_models(cnn):
    return made_by(toolkits.TENSORFLOW, "tensorflow_models.py", cnn)


@pytest.fixture(scope="session")
def executorch_models(cnn):
    return made_by(toolkits.EXECUTORCH, "executorch_models.py", cnn)


@pytest.fixture(
    params=[pytest.param(name, marks=[] if name in _QUICK else [pytest.mark.large]) for name in CPU_BACKENDS]
)
def backend(request):
    """Each backend that runs on a CPU. A test of other backends parametrizes `backend` itself."""
    return request.param


@pytest.fixture
def native_cnn(request, backend):
    """`small_cnn` in the backend's own format."""
    format = BACKENDS[backend].describe().formats[0]
    if format == "onnx":
        return request.getfixturevalue("cnn")
    return request.getfixturevalue("executorch_models" if format == "pt2" else "tensorflow_models") / f"cnn.{format}"


def librivox_clips():
    """The folder of five spoken sentences and their `transcription`."""
    package = DebianToolkit("speech-clips", ("pocketsphinx-testdata",)).ensure(Context(print))
    return package / "usr/share/pocketsphinx/test/data/librivox"
