import numpy as np
import onnx
import onnxruntime

from edgeweb.library import sample


def test_the_sample_is_valid_onnx():
    model = onnx.load_from_string(sample.onnx_bytes())
    onnx.checker.check_model(model, full_check=True)
    assert {node.op_type for node in model.graph.node} == {"Conv", "Relu", "MaxPool", "Flatten"}


def test_every_score_follows_the_input():
    session = onnxruntime.InferenceSession(sample.onnx_bytes())
    images = np.random.default_rng(0).normal(size=(8, 1, 3, 32, 32)).astype(np.float32)
    scores = np.concatenate([session.run(None, {"image": image})[0] for image in images])
    assert scores.shape == (8, 10)
    assert scores.std(axis=0).min() > 0.1


def test_trying_it_twice_makes_one_version(owner):
    first, second = (owner.add_version("sample", owner.pages.get("/sample-cnn.onnx").content) for _ in range(2))
    assert first == second
