"""The comparisons that make up a verdict: loss, device, the whole way, expected outputs and the baseline."""

import numpy as np
import pytest

from edgeweb.protocol.results import Loss, Result
from edgeweb.protocol.tolerances import parse_limits
from tests.workers.verification.support import class_logits, noisy, normal, softmax
from workers.exchange import tensors
from workers.samples.archive import write_npz
from workers.verification import input_range, loss
from workers.verification.verify import VerifyRequest, verify
from workers.workloads.inference.verdict import settle

INPUTS, UPLOAD = normal(20, 1, 3, seed=5), normal(20, 1, 3, 50)[..., :1, :]
QUANTIZED = noisy(UPLOAD, 0.02)


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Returns the result of an int8 job from its three sets of outputs, as the worker would make it."""
    monkeypatch.chdir(tmp_path)

    def written(name, samples):
        tensors.write(tmp_path / name, [[each] for each in samples])
        return tmp_path / name

    def run(upload=UPLOAD, quantized=QUANTIZED, device=None, *, limits=(), loss_limits=(), generated="", **more):
        specs = {
            side: [{"name": name, "dtype": "float32", "shape": None}]
            for side, name in [("inputs", "x"), ("outputs", "y")]
        }
        reference = {"runtime": "a runtime", "samples": len(upload), "signature": specs, "generated": generated}
        limits, loss_limits = parse_limits(limits), parse_limits(loss_limits)
        paths = {"original": written("upload", upload), "quantized": written("quantized", quantized)}
        lost = loss.measure(loss.LossRequest(reference=reference, limits=limits, loss_limits=loss_limits, **paths))
        if "expected" in more:
            more["expected"] = {"names": ["y"], "tensors": written("expected", more["expected"])}
        order = VerifyRequest(
            reference=reference,
            arithmetic="lossy",
            limits=limits,
            state={},
            inputs=written("inputs", INPUTS),
            reference_outputs=paths["quantized"],
            original={"tensors": paths["original"], "loss": lost.outputs, "loss_limits": loss_limits},
            outputs=written("device", quantized if device is None else device),
            **more,
        )
        quantization = Loss(**dict(lost), precision="int8")
        result = Result(
            **dict(verify(order)), quantization=quantization, precision="int8", generated_inputs=bool(generated)
        )
        settle(result)
        return result

    return run


@pytest.mark.parametrize(
    ("noise", "settings", "expected"),
    [
        (0.02, {}, "pass"),
        (0.3, {}, "fail"),
        (0.3, {"loss_limits": ["5dB"]}, "pass"),
        (0.3, {"limits": ["5dB"]}, "fail"),
        (0.02, {"limits": ["0"]}, "fail"),
        (0.02, {"limits": ["y=40dB"], "loss_limits": ["5dB"]}, "fail"),
        (0.02, {"generated": "noise"}, "unverified"),
        (1, {"generated": "noise"}, "unverified"),
        (0.02, {"generated": "noise", "loss_limits": ["5dB"]}, "unverified"),
        (0.02, {"generated": "noise", "limits": ["0"]}, "fail"),
    ],
)
def test_the_loss_is_part_of_the_verdict(job, noise, settings, expected):
    result = job(quantized=noisy(UPLOAD, noise), **settings)
    assert (result.accuracy.verdict, result.verdict) == ("pass", expected)
    assert ("--inputs" in result.why) == (expected == "unverified")


@pytest.mark.parametrize(("noise", "limits"), [(0.14, []), (0.05, ["24dB"])])
def test_two_errors_that_each_pass_can_fail_together(job, noise, limits):
    upload = UPLOAD[..., :1]
    quantized = upload + noise * upload.std() * np.sign(normal(*upload.shape, seed=1))
    result = job(upload, quantized, 2 * quantized - upload, limits=limits)
    assert (result.quantization.verdict, result.accuracy.verdict, result.verdict) == ("pass", "pass", "fail")
    assert result.why.startswith("Against the upload")


@pytest.mark.parametrize("side", ["device", "expected"])
def test_what_is_far_beyond_the_measured_loss_is_not_put_down_to_quantization(job, side):
    verdicts = [job(**{side: noisy(UPLOAD, size, seed=7)}).verdict for size in (0.03, 0.1)]
    assert verdicts == ["pass", "fail"]


def test_a_device_is_not_blamed_for_drifting_as_far_as_a_loss_that_was_accepted(job):
    quantized = noisy(UPLOAD, 0.4)
    verdicts = [job(UPLOAD, quantized, noisy(quantized, size, 7), loss_limits=["-9dB"]).verdict for size in (0.4, 1)]
    assert verdicts == ["pass", "fail"]


def test_the_verdict_says_how_sure_it_is(job):
    scores = class_logits(20)
    assert "at least 88% of such inputs" in job(softmax(scores), softmax(noisy(scores, 0.05))).certainty
    assert "fewer than 14% of such inputs" in job(UPLOAD[..., :1], QUANTIZED[..., :1]).certainty


@pytest.mark.parametrize(
    ("inputs", "outputs", "moved"),
    [
        (INPUTS, QUANTIZED, False),
        (INPUTS, QUANTIZED[::-1], True),
        (INPUTS, QUANTIZED[..., :9], True),
        (INPUTS[:5], QUANTIZED[:5], None),
        (-INPUTS, QUANTIZED, None),
    ],
)
def test_a_baseline_on_the_same_inputs_shows_whether_the_outputs_moved(job, tmp_path, inputs, outputs, moved):
    write_npz(tmp_path / "x.npz", ["x"], [[each] for each in inputs])
    write_npz(tmp_path / "y.npz", ["an older name"], [[each] for each in outputs])
    result = job(baseline={"job": 3, "inputs": tmp_path / "x.npz", "outputs": tmp_path / "y.npz"})
    assert (result.against_baseline and result.against_baseline.moved, result.verdict) == (moved, "pass")


@pytest.mark.parametrize("head", [softmax, lambda logits: logits])
@pytest.mark.parametrize(
    ("trained_on", "given", "expected"), [(255, 1, "starved"), (1, 255, "saturated"), (1, 1, None), (255, 255, None)]
)
def test_inputs_on_the_wrong_scale_are_detected_from_the_models_own_answers(head, trained_on, given, expected):
    weights, bias = normal(64, 10) - normal(64, 10).mean(0), normal(10, seed=1)

    def answers(images):
        return [[head(image / trained_on @ weights + bias)] for image in images]

    images = np.random.default_rng(0).random((16, 1, 64), "f") * given
    symptom = input_range.suspect(list(images), answers(images))
    rescaled = answers(images * (255 if symptom == "starved" else 1 / 255))
    is_confirmed = symptom and input_range.confirms(symptom, answers(images), rescaled, answers(images * 0)[0])
    assert (symptom if is_confirmed else None) == expected
