import gzip
import pickle
import random
from collections import OrderedDict

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common.findings import Problem
from edgeweb.modelfiles.external_data import needed_by
from edgeweb.modelfiles.sniffing import sniff
from tests.support.packing import tarred, zipped


def real_model(weights=100, **properties):
    value = onnx.numpy_helper.from_array(np.ones(weights, np.float32), "weights")
    graph = onnx.helper.make_graph([], "graph", [], [], [value])
    model = onnx.helper.make_model(graph, producer_name="tests", model_version=3, doc_string="A model.", domain="a.b")
    onnx.helper.set_model_props(model, properties)
    return model.SerializeToString()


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


KINDS = {
    "tflite": b"\x1c\0\0\0TFL3" + bytes(100),
    "pte": b"\x1c\0\0\0ET12" + bytes(100),
    "keras": b"\x89HDF\r\n\x1a\n" + bytes(100),
    "zip": zipped({"model": b"content"}),
    "gzip": gzip.compress(b"content"),
    "tar": tarred({"model": b"content"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_other_formats_and_containers_are_recognised(verdict, kind):
    assert verdict(KINDS[kind]) == kind


@pytest.mark.parametrize(
    ("content", "finding"),
    [
        (b"", "empty-file"),
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:0123\r\nsize 26454\r\n", "lfs-pointer"),
        (b"\xef\xbb\xbf\n\n\n<!DOCTYPE html><title>Not found</title>", "web-page"),
        (b"<!-- saved from url -->\n<HTML>", "web-page"),
        (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "web-page"),
        (b'\x10\0\0\0\0\0\0\0{"weight": {}}  ', "weights-only"),
        *((pickle.dumps(OrderedDict(weights=[1.0]), protocol), "weights-only") for protocol in (2, 4, 5)),
        (b"RKNN\0\0\0\0", "precompiled-model"),
        (b"7z\xbc\xaf\x27\x1c", "unsupported-archive"),
        (b"\x89HDF\r\n\x1a\n" + bytes(32) + (5000).to_bytes(8, "little"), "truncated-file"),
        (b"\x1c\0\0\0ET12eh00\x18\0\0\0" + (5000).to_bytes(8, "little"), "truncated-file"),
        (bytes(1000), "not-a-model"),
        (b"\x08\x01" * 200_000, "not-a-model"),
        (onnx.numpy_helper.from_array(np.ones(3, np.float32), "input").SerializeToString(), "not-a-model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_near_miss_has_its_own_finding(verdict, content, finding):
    assert verdict(content) == finding


@given(st.sampled_from([b"", real_model(), *KINDS.values()]), st.integers(0, 300), st.binary(max_size=64))
def test_any_bytes_get_a_verdict_that_does_not_depend_on_the_name(tmp_path_factory, start, kept, rest):
    verdicts = set()
    for name in ("model.onnx", "MODEL.TFLITE.gz"):
        (path := tmp_path_factory.getbasetemp() / name).write_bytes(start[:kept] + rest)
        try:
            verdicts.add(sniff(path, name))
            needed_by(path)
        except Problem as refused:
            verdicts.add(refused.findings[0].id)
    assert len(verdicts) == 1


def test_weights_are_found_in_constants_and_in_branches(tmp_path):
    def external(location, offset):
        tensor = onnx.numpy_helper.from_array(np.ones(2, np.float32))
        onnx.external_data_helper.set_external_data(tensor, location, offset, 8)
        return tensor

    branch = onnx.helper.make_graph([onnx.helper.make_node("Constant", [], ["c"], value=external("b", 0))], "b", [], [])
    node = onnx.helper.make_node("If", ["x"], ["y"], then_branch=branch)
    graph = onnx.helper.make_graph([node], "graph", [], [], [external("a", 100), external("./a", 0)])
    (tmp_path / "model").write_bytes(onnx.helper.make_model(graph).SerializeToString())
    assert needed_by(tmp_path / "model") == {"a": 108, "b": 8}


def test_noise_is_not_a_model(verdict):
    noise = random.Random(0)
    assert {verdict(noise.randbytes(4096)) for _ in range(500)} == {"not-a-model"}


@given(position=st.integers(0, 60), patch=st.binary(min_size=1, max_size=12))
def test_any_damage_gives_a_verdict_and_no_crash(verdict, position, patch):
    model = real_model()
    assert verdict(model[:position] + patch + model[position + 1 :]) in ("onnx", "not-a-model", "truncated-file")
