import io
import pickle
import random
import zipfile

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.core.findings import Problem
from edgeweb.core.sniffing import sniff


def real_model(weights=100, **properties):
    value = onnx.numpy_helper.from_array(np.ones(weights, np.float32), "weights")
    graph = onnx.helper.make_graph([], "graph", [], [], [value])
    model = onnx.helper.make_model(graph, producer_name="tests", model_version=3, doc_string="A model.", domain="a.b")
    onnx.helper.set_model_props(model, properties)
    return model.SerializeToString()


def archive():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as packed:
        packed.writestr("model.onnx", real_model())
    return content.getvalue()


@pytest.fixture(scope="module")
def verdict(tmp_path_factory):
    path = tmp_path_factory.mktemp("sniffing") / "upload"

    def of(content):
        path.write_bytes(content)
        try:
            return sniff(path, "upload")
        except Problem as refused:
            return refused.findings[0].id

    return of


@given(weights=st.integers(0, 10_000), note=st.text())
def test_what_onnx_writes_is_recognised(verdict, weights, note):
    assert verdict(real_model(weights, note=note)) == "onnx"


def test_the_sample_models_are_recognised(cases):
    assert {sniff(path, path.name) for path in (cases / "models").glob("*.onnx")} == {"onnx"}


@given(st.integers(50, 40_000))
def test_a_model_that_is_cut_off_in_its_graph_is_called_truncated(verdict, kept):
    assert verdict(real_model(10_000)[:kept]) == "truncated-file"


@pytest.mark.parametrize(
    "content",
    [
        b"<!doctype html><title>Not found</title>",
        b"version 1\noid sha256:0123\nsize 26454\n",
        b"\x1c\0\0\0TFL3" + bytes(100),
        bytes(1000),
        b"\x08\x01" * 200_000,
        pickle.dumps({"weights": [1.0]}),
        archive(),
        onnx.numpy_helper.from_array(np.ones(3, np.float32), "input").SerializeToString(),
    ],
    ids=["page", "pointer", "tflite", "zeros", "endless", "pickle", "zip", "tensor"],
)
def test_other_files_are_not_models(verdict, content):
    assert verdict(content) == "not-a-model"


def test_noise_is_not_a_model(verdict):
    noise = random.Random(0)
    assert {verdict(noise.randbytes(4096)) for _ in range(500)} == {"not-a-model"}


@given(position=st.integers(0, 60), patch=st.binary(min_size=1, max_size=12))
def test_any_damage_gives_a_verdict_and_no_crash(verdict, position, patch):
    model = real_model()
    assert verdict(model[:position] + patch + model[position + 1 :]) in ("onnx", "not-a-model", "truncated-file")
