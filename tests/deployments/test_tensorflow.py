"""Keras, SavedModel and TFLite files, on every route. The right answers were recorded from the live models."""

import numpy as np
import pytest

from tests.deployments.support import arrays, artifact, deploy_recorded, failure_of, passed, refused, saved


@pytest.fixture(params=["onnxruntime-cpu", "litert-cpu"])
def backend(request):
    """One for each format that TensorFlow's models are converted to."""
    return request.param


@pytest.mark.parametrize(("name", "reference"), [("keras3.keras", "Keras 3"), ("keras2.h5", "Keras 2")])
def test_keras_keeps_its_names_order_and_layout(stack, tensorflow_models, backend, name, reference):
    job = deploy_recorded(stack, tensorflow_models / name, f"--backend={backend}")
    assert list(arrays(stack, job, "inputs.npz")) == ["photo", "bias"]
    assert job["result"]["accuracy"]["reference"].startswith(reference)


@pytest.mark.large
def test_a_recurrent_keras_model_takes_its_length_from_the_inputs(stack, tensorflow_models, backend):
    deploy_recorded(stack, tensorflow_models / "recurrent.h5", f"--backend={backend}")


@pytest.mark.large
def test_a_saved_model_may_be_zipped_or_a_folder(stack, tensorflow_models):
    zipped = deploy_recorded(stack, tensorflow_models / "service.zip")
    folder = deploy_recorded(stack, tensorflow_models / "service", "--backend=litert-cpu")
    assert [job["result"]["route"] for job in (zipped, folder)] == [["savedmodel", "onnx"], ["savedmodel", "tflite"]]
    assert zipped["model"]["name"] == folder["model"]["name"] == "service"


def test_a_tflite_file_goes_to_litert_unchanged_at_any_batch_size(stack, tensorflow_models):
    model = tensorflow_models / "service.tflite"
    job = deploy_recorded(stack, model, "--backend=litert-cpu")
    assert artifact(stack, job, "model.tflite") == model.read_bytes()


@pytest.mark.large
def test_another_signature_runs_with_its_state_fed_back(stack, tensorflow_models, backend):
    flags = (f"--backend={backend}", "--method=step", "--state=next=memory")
    job = deploy_recorded(stack, tensorflow_models / "service.tflite", *flags, record="service.step")
    assert len(drift := job["result"]["accuracy"]["drift"]) == 6
    assert max(drift) < 1e-4
    assert np.array_equal(
        arrays(stack, job, "inputs.npz")["memory"][1:], arrays(stack, job, "outputs.npz")["next"][:-1]
    )


@pytest.mark.large
def test_a_tflite_output_may_vary_in_length(stack, tensorflow_models, backend, tmp_path):
    values = np.arange(1000, dtype=np.float32) - np.float32([[990], [9], [1000], [500]])
    inputs = saved(tmp_path / "x.npz", values=values)
    job = passed(stack.deploy(tensorflow_models / "positives.tflite", f"--backend={backend}", "--inputs", inputs))
    found = arrays(stack, job, "outputs.npz")
    for index, row in enumerate(values):
        assert np.array_equal(found[f"positive/{index}"], row[row > 0])
        assert np.array_equal(found[f"where/{index}"], np.argwhere(row > 0))


@pytest.mark.large
@pytest.mark.parametrize(
    ("name", "finding", "word"),
    [
        ("weights.h5", "weights-only", "save_weights"),
        ("custom_layer.keras", "custom-operator", "Sharpen"),
        ("service/saved_model.pb", "savedmodel-incomplete", "variables"),
    ],
)
def test_near_misses_are_named(stack, tensorflow_models, name, finding, word):
    refusal = refused(stack, tensorflow_models / name)
    assert refusal["id"] == finding
    assert word in refusal["cause"]


@pytest.mark.parametrize("name", ["cnn.tflite", "keras2.h5", "keras3.keras", "service.zip"])
@pytest.mark.parametrize("share", [0.3, 0.98])
def test_a_truncated_file_is_called_so(stack, tensorflow_models, tmp_path, name, share):
    whole = (tensorflow_models / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: int(len(whole) * share)])
    assert refused(stack, tmp_path / name)["id"] == "truncated-file"


@pytest.mark.large
def test_an_operator_that_the_converter_lacks_is_named_with_the_backend_that_has_it(stack, cases):
    finding = failure_of(stack.deploy(cases / "models/mnist_lstm_fp32.tflite"))
    assert (finding["id"], finding["stage"]) == ("conversion-unsupported", "export")
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in finding["cause"]
    assert "litert-cpu" in finding["fix"]


@pytest.mark.large
@pytest.mark.parametrize("name", ["dynamic_range.tflite", "int8_inside.tflite"])
def test_a_model_quantized_by_tensorflow_is_known_as_such(stack, tensorflow_models, backend, name):
    result = passed(stack.deploy(tensorflow_models / name, f"--backend={backend}", "--samples=4"))["result"]
    assert result["precision"] == "int8"


@pytest.mark.large
def test_mixed_precision_and_a_lambda_that_names_tensorflow_run(stack, tensorflow_models, backend):
    job = passed(stack.deploy(tensorflow_models / "mixed_with_lambda.keras", f"--backend={backend}", "--samples=16"))
    assert [array.dtype for array in arrays(stack, job, "outputs.npz").values()] == ["float32"]
