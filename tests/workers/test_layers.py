"""The programs that trace an ONNX model's layers, with ONNX Runtime in this process as the target."""

import contextlib
import itertools
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from edgeweb.common.findings import Problem
from edgeweb.modelfiles.signatures import Signature, TensorSpec
from tests.support import layered, models
from workers.backends.onnxruntime.cpu import exporter
from workers.exchange import tensors
from workers.exchange.messages import ExportRequest, Model
from workers.frameworks.onnx import graphs, sessions
from workers.tracing.messages import CompareRequest, ExposeRequest
from workers.tracing.onnx import comparing, exposing

X = np.random.default_rng(0).normal(size=(3, 1, 4)).astype(np.float32)


class TraceCase:
    """Exports a model that has one input, and traces it."""

    def __init__(self, path, samples):
        self.path, self.samples = path, [[sample] for sample in samples]
        self.inputs = path.with_name("inputs.tensors")
        tensors.write(self.inputs, self.samples)
        graph = graphs.read(path).graph
        outputs = [TensorSpec(name=value.name, dtype="any", shape=None) for value in graph.output]
        spec = TensorSpec(name=graph.input[0].name, dtype="float32", shape=list(samples[0].shape))
        self.signature = Signature(inputs=[spec], outputs=outputs)
        self._folders = (path.parent.with_name(f"{path.parent.name}-{number}") for number in itertools.count())

    def _call(self, program, order):
        (folder := next(self._folders)).mkdir()
        with contextlib.chdir(folder):
            return folder, program(order)

    def export(self, precision=None, keep=()):
        order = ExportRequest(
            model=Model(format="onnx", folder=self.path.parent, main=self.path.name),
            signature=self.signature,
            target_precision=precision,
            calibration=self.inputs if precision == "int8" else None,
            options={"optimization": "all"},
            for_tracing=True,
            keep_float=list(keep),
        )
        return self._call(exporter.export, order)[0] / "model/model.onnx"

    def expose(self, precision=None, keep=(), most_layers=500, most_bytes=10**8):
        exported = self.export(precision, keep)
        order = ExposeRequest(
            export=exported.parents[1],
            quantized=exported if precision else None,
            target_precision=precision,
            keep_float=list(keep),
            signature=self.signature,
            inputs=self.inputs,
            most_layers=most_layers,
            most_bytes=most_bytes,
        )
        self.folder, self.exposed = self._call(exposing.expose, order)
        self.precision = precision or "fp32"
        return self.exposed.trace

    def compare(self, sound=b"", damaged=b"", meddle=lambda outputs: None):
        """The target runs the exposed model, with those bytes changed."""
        files = {path.name: path for path in (self.folder / "model").iterdir()}
        content = files["model.onnx"].read_bytes()
        assert sound in content
        target = sessions.Session(onnx.load_from_string(content.replace(sound, damaged)), self.folder / "model")
        found = list(map(target.run, self.samples))
        for outputs in found:
            meddle(outputs)
        tensors.write(self.folder / "found", (list(outputs.values()) for outputs in found))
        order = CompareRequest(
            files=files,
            exposed=self.exposed,
            precision=self.precision,
            inputs=self.inputs,
            outputs=self.folder / "found",
        )
        return self._call(comparing.compare, order)[1]

    def departures(self, *damage, **options):
        return [name for name, error in self.compare(*damage, **options).layers.items() if error.departs]

    def snr_db(self, precision, keep=()):
        """Of the exported file, in a session that shares no code with the ranking."""
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        wanted, found = (
            np.array([session.run(None, {self.signature.inputs[0].name: x})[0] for [x] in self.samples], np.float64)
            for session in (
                onnxruntime.InferenceSession(path, options) for path in (self.path, self.export(precision, keep))
            )
        )
        return 10 * np.log10(np.square(wanted - wanted.mean(0)).sum() / np.square(found - wanted).sum())


@pytest.fixture
def cnn(tmp_path):
    return TraceCase(layered.cnn(tmp_path / "m.onnx"), layered.IMAGES[:8])


@pytest.fixture
def case(tmp_path):
    return lambda graph, **weights: TraceCase(models.from_text(tmp_path / "m.onnx", graph, **weights), X)


def names(trace):
    return [layer.name for layer in trace.layers]


@pytest.mark.parametrize("layer", ["stem", "middle", "late"])
def test_only_the_faulty_layer_departs_and_rounding_does_not(cnn, layer):
    cnn.expose()
    assert cnn.departures(*layered.bias_fault(layer, 0.02)) == [layer]
    slight = cnn.compare(*layered.bias_fault(layer, 1e-5)).layers[layer]
    assert (slight.added > 0, slight.departs) == (True, False)


def test_one_step_of_rounding_in_int8_is_no_departure_and_many_are(cnn):
    cnn.expose("int8")
    probe = [probe for probe in cnn.exposed.probes if probe.step][-1]

    def off_by(steps):
        def meddle(outputs):
            outputs[probe.spec.name][:, ::2] += steps * probe.step

        return cnn.departures(meddle=meddle)

    assert (probe.layer in off_by(1), off_by(3)[:1]) == (False, [probe.layer])


def test_exposing_changes_no_output_of_a_quantized_model(cnn):
    cnn.expose("int8")
    ordinary, traced = (
        sessions.Session(graphs.read(path), path.parent).run(cnn.samples[0])["scores"]
        for path in (cnn.export("int8"), cnn.folder / "model/model.onnx")
    )
    np.testing.assert_array_equal(traced, ordinary)


def test_nan_departs_where_it_first_appears_and_not_where_the_reference_has_it_too(case):
    traced = case(
        "m (float[1,4] x) => (float[1,4] y) { root = Sqrt (x) e = Exp (x) s = Add (e, c) y = Mul (s, root) }",
        c=np.float32([1.5]),
    )
    traced.expose()
    assert traced.departures() == []
    errors = traced.compare(np.float32(1.5).tobytes(), np.float32("nan").tobytes()).layers
    assert [name for name, error in errors.items() if error.departs] == ["s"]
    assert (errors["s"].added, "NaN" in errors["s"].detail) == (None, True)


def test_booleans_indices_branches_and_sequences(case):
    graph = """m (float[1,4] x) => (float[1,4] y, int64[1,1] best) {
        mask = Greater (x, bar)
        picked = Where (mask, x, bar)
        left, right = Split <axis = 1> (picked)
        pair = SequenceConstruct (left, right)
        whole = ConcatFromSequence <axis = 1> (pair)
        total = ReduceSum <keepdims = 0> (whole)
        positive = Greater (total, bar)
        y = If (positive) <
            then_branch = a () => (float[1,4] up) { up = Mul (whole, gain) },
            else_branch = b () => (float[1,4] down) { down = Neg (whole) }
        >
        best = ArgMax <axis = 1> (y)
    }"""
    traced = case(graph, bar=np.float32(0.125), gain=np.float32(2.5))
    trace = traced.expose()
    assert set(names(trace)) == {"mask", "picked", "left", "whole", "total", "positive", "y", "best"}
    assert [note.split()[:3] for note in trace.notes] == [["Left", "out", "for"], ["A", "branch", "or"]]
    assert traced.departures() == []
    assert traced.departures(np.float32(2.5).tobytes(), np.float32(3).tobytes()) == ["y"]
    assert traced.departures(b"\x06ArgMax", b"\x06ArgMin") == ["best"]
    assert traced.departures(meddle=lambda outputs: outputs.update(mask=~outputs["mask"]))[0] == "mask"


def test_an_index_that_the_reference_cannot_use_still_gives_the_first_departure(case):
    graph = "m (float[1,4] x) => (float[1,1] y) { best = ArgMax <axis = 1> (x) y = Gather (table, best) }"
    traced = case(graph, table=np.float32([1, 2, 3, 4]))
    traced.expose()
    compared = traced.compare(meddle=lambda outputs: outputs.update(best=outputs["best"] + 100))
    assert compared.layers["best"].departs
    assert "Only the first departure" in compared.notes[0]


def test_a_big_model_has_only_some_layers_traced_and_says_so(cnn):
    trace = cnn.expose(most_layers=3)
    assert (names(trace), trace.layer_count) == (["middle", "joined", "scores"], 7)
    assert [layer.untraced_before for layer in trace.layers] == [1, 2, 2]
    assert trace.notes[0].startswith("Only 3 of 7 layers")
    assert cnn.departures(*layered.bias_fault("late")) == ["joined"]

    assert 0 < len(cnn.expose(most_bytes=10_000).layers) < 7
    returned = sessions.Session(graphs.read(cnn.folder / "model/model.onnx"), Path()).run(cnn.samples[0])
    assert sum(array.nbytes for array in returned.values()) * cnn.exposed.samples <= 10_000
    with pytest.raises(Problem, match="None of the model's layers"):
        cnn.expose(most_bytes=10)


def test_weights_in_a_file_of_their_own_come_along(tmp_path):
    graph = "m (float[1,4] x) => (float[1,600] y) { wide = MatMul (x, w) y = Tanh (wide) }"
    path = models.from_text(tmp_path / "m.onnx", graph, **models.random_weights(0, w=(4, 600)))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights")
    traced = TraceCase(path, X)
    assert names(traced.expose()) == ["wide", "y"]
    assert traced.departures(b"\x04Tanh", b"\x04Sinh") == ["y"]


def test_the_ranking_is_that_of_what_keeping_a_layer_gains_and_not_of_the_error_so_far(tmp_path):
    case = TraceCase(layered.cnn_with_outliers(tmp_path / "m.onnx", "middle"), layered.IMAGES[:8])
    trace = case.expose("int8")
    gains = {name: case.snr_db("int8", [name]) - case.snr_db("int8") for name in ("middle", "late", "scores")}
    assert (trace.worst[0], trace.advice.keep_float) == ("middle", ["middle"])
    assert gains["middle"] > 15 > 2 > max(gains["late"], gains["scores"])
    assert max(trace.layers, key=lambda layer: layer.precision.accumulated).name != "middle"


def test_two_bad_layers_that_hide_each_other_are_both_advised(tmp_path):
    case = TraceCase(layered.cnn_with_outliers(tmp_path / "m.onnx", "stem", "middle"), layered.IMAGES[:8])
    advice = case.expose("int8").advice
    assert {"stem", "middle"} <= set(advice.keep_float)
    assert case.snr_db("int8", ["middle"]) < advice.snr_db_before + 3
    assert case.snr_db("int8", advice.keep_float) == pytest.approx(advice.snr_db_after, abs=0.1)
    assert advice.snr_db_after > advice.snr_db_before + 15

    again = case.expose("int8", keep=["middle"])
    assert "middle" not in again.worst
    assert "stem" in again.advice.keep_float
    assert case.departures() == []


def test_a_weight_that_fp16_cannot_hold_is_found_and_kept(case):
    graph = """m (float[1,4] x) => (float[1,4] y) {
        first = MatMul (x, a) bent = Tanh (first) huge = Mul (bent, big) curved = Abs (huge) back = Div (curved, bigger)
        y = MatMul (back, b)
    }"""
    traced = case(
        graph,
        big=np.float32([1e6, 1, 1e6, 1]),
        bigger=np.float32([3e4, 1, 3e4, 1]),
        **models.random_weights(0, a=(4, 4), b=(4, 4)),
    )
    trace = traced.expose("fp16")
    assert trace.worst[0] == "huge"
    assert traced.snr_db("fp16") < 6 < 40 < traced.snr_db("fp16", trace.advice.keep_float)
    assert names(traced.expose("fp16", keep=["huge", "curved", "y"])) == names(trace)
    assert traced.departures() == []


def test_a_layer_is_named_by_its_node_or_else_its_output_and_an_unknown_name_is_refused(tmp_path):
    model = onnx.load(layered.cnn(tmp_path / "m.onnx"))
    model.graph.node[0].name = "/features/0/Conv"
    onnx.save(model, tmp_path / "m.onnx")
    case = TraceCase(tmp_path / "m.onnx", layered.IMAGES[:2])
    assert [(layer.name, layer.type) for layer in case.expose().layers][:2] == [
        ("/features/0/Conv", "Conv+Relu"),
        ("middle", "Conv+Relu"),
    ]
    with pytest.raises(Problem, match="no layer named 'midle'") as refusal:
        case.export("int8", ["midle"])
    assert "middle" in refusal.value.findings[0].fix


def test_in_a_transformer_most_layers_are_float_already_and_the_bad_one_is_found(tmp_path):
    case = TraceCase(layered.transformer(tmp_path / "m.onnx"), layered.TOKENS)
    trace = case.expose("int8")
    assert (trace.worst[0], trace.advice.keep_float) == ("down", ["down"])
    assert case.snr_db("int8") + 15 < case.snr_db("int8", ["down"]) == pytest.approx(trace.advice.snr_db_after, abs=0.5)
    assert case.departures() == []
    assert case.snr_db("int8", names(trace)) > 100
