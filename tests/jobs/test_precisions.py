"""Which precisions submitting takes for an upload that is not plain fp32."""

import pytest

from tests.support import samples
from tests.support.callers import ok, refusal


@pytest.fixture
def ask(owner, stand_in, make_version):
    def job(wanted, **upload):
        formats = ["onnx", "tflite", "pt2", "pte"]
        stand_in.advertise(backends=[samples.backend(formats=formats, precisions=["fp32", "fp16", "int8"])])
        version = make_version("m", inspection=samples.INSPECTION.model_copy(update=upload))
        return owner.ask_for_job(version, precision=wanted)

    return job


@pytest.mark.parametrize(
    ("wanted", "upload", "words"),
    [
        ("fp32", {"precision": "int8"}, "arrived as int8"),
        ("fp16", {"precision": "int8"}, "arrived as int8"),
        ("fp32", {"precision": "fp16"}, "arrived as fp16"),
        ("int8", {"precision": "fp16", "format": "pt2"}, "model.float()"),
        ("int8", {"format": "pte"}, "arrived compiled"),
    ],
)
def test_an_impossible_precision_is_refused_before_a_job_exists(ask, wanted, upload, words):
    finding = refusal(ask(wanted, **upload))
    assert (finding["id"], finding["owner"]) == ("precision-fixed", "request")
    assert words in f"{finding['cause']} {finding['fix']}"


@pytest.mark.parametrize(
    ("wanted", "upload"),
    [
        (None, {"precision": "int8"}),
        ("int8", {"precision": "int8"}),
        ("fp32", {"format": "pte"}),
        ("int8", {"precision": "fp16", "format": "onnx"}),
        ("int8", {"precision": "fp16", "format": "tflite"}),
    ],
)
def test_a_precision_that_the_upload_has_or_can_be_given_is_accepted(ask, wanted, upload):
    assert ok(ask(wanted, **upload))["request"]["precision"] == wanted
