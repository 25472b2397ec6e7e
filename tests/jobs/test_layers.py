"""Starting a trace and keeping layers in float, by the API and from a job's page."""

import pytest

from edgeweb.common.findings import Finding
from edgeweb.jobs.models import Job
from edgeweb.protocol.layers import Advice, Layer, LayerTrace, PrecisionError, TargetError
from tests.pages.reading import text
from tests.support import samples
from tests.support.callers import ok, refusal

DIFFER = Finding(id="outputs-differ", owner="device", cause="They differ.", fix="Look.")
TRACE = LayerTrace(
    outcome="departs",
    first_departure="<b>conv</b>",
    worst=["dense"],
    advice=Advice(keep_float=["dense"], snr_db_before=2, snr_db_after=31),
    layer_count=2,
    samples=[1],
    layers=[
        Layer(
            name="<b>conv</b>",
            type="Conv",
            position=1,
            target=TargetError(accumulated=None, added=None, departs=True, detail="It has NaN."),
        ),
        Layer(name="dense", type="Gemm", position=2, precision=PrecisionError(accumulated=0.5, harm=0.025)),
    ],
)


@pytest.fixture
def traced(make_job):
    result = samples.RESULT.model_copy(update={"layers": TRACE, "latency_ms": None, "precision": "fp16"})
    return make_job(precision="fp16", trace_layers=True, keep_float=["earlier"], outcome={"result": result})


def page_of(person, job):
    return text(person.pages.get(job.get_absolute_url()))


def test_a_trace_is_a_new_job_on_the_same_device(teammate, make_job):
    job = make_job(soc="SM8650", threads=3)
    request = ok(teammate.api.post(f"/jobs/{job.id}/trace"))["request"]
    assert (request["trace_layers"], request["device"], request["threads"]) == (True, "phone-1", 3)
    assert not Job.objects.get(id=job.id).request.trace_layers


def test_a_backend_that_cannot_trace_is_refused_and_offers_no_button(owner, stand_in, make_job):
    job = make_job(precision="fp16")
    unable = samples.backend(traces_layers=False, keeps_float_at=[])
    stand_in.advertise(backends=[unable, samples.backend(id="able")])
    finding = refusal(owner.api.post(f"/jobs/{job.id}/trace"), 422)
    assert (finding["id"], finding["fix"]) == ("cannot-trace", "These can: able.")
    assert refusal(owner.api.post(f"/jobs/{job.id}/keep-float", {"layers": ["a"]}), 422)["id"] == "cannot-keep-float"
    assert "cannot trace a model's layers" in text(owner.pages.post(f"/jobs/{job.id}/trace", follow=True))
    assert "Trace the layers" not in page_of(owner, job)
    assert Job.objects.count() == 1


@pytest.mark.parametrize(
    ("choices", "id"),
    [
        ({"trace_layers": True, "run_on": "none"}, "cannot-trace"),
        ({"keep_float": ["a"]}, "cannot-keep-float"),
        ({"keep_float": ["a"], "precision": "fp32"}, "cannot-keep-float"),
        ({"keep_float": ["a\n"], "precision": "fp16"}, "bad-value"),
    ],
)
def test_a_request_that_could_tell_nothing_is_refused(owner, version, choices, id):
    body = {"model_version": version.id, "soc": "host", "backend": samples.BACKEND, **choices}
    assert refusal(owner.api.post("/jobs", body), 422)["id"] == id


def test_the_button_is_prominent_only_for_wrong_outputs_and_absent_for_a_crash(owner, add_person, make_job):
    wrong = make_job("failed", outcome={"result": samples.RESULT, "findings": [DIFFER]})
    assert "Find the layer" in page_of(owner, wrong)
    assert "Find the layer" not in page_of(add_person("viewer", "vision", "viewer"), wrong)
    assert "Trace the layers" in page_of(owner, make_job())
    assert "the layer" not in page_of(owner, make_job("failed"))


def test_the_card_has_the_verdict_the_advice_and_the_table(owner, add_person, traced):
    page = page_of(owner, traced)
    for words in (
        "first departs at <b>conv</b> (Conv, layer 1 of 2). It has NaN.",
        "from 2.0 dB to 31.0 dB",
        "dense Worst #1 2 · Gemm – – 2.5% 50%",
        "Keep these in float and run again",
    ):
        assert words in page
    html = owner.pages.get(traced.get_absolute_url()).content.decode()
    assert "<b>conv" not in html
    assert 'value="dense" checked' in html
    assert '<input type="hidden" name="layer" value="earlier">' in html
    assert "Keep these" not in page_of(add_person("viewer", "vision", "viewer"), traced)


def test_the_ticked_layers_start_a_job_that_is_timed(owner, traced):
    owner.pages.post(f"/jobs/{traced.id}/keep-float", {"layer": ["dense", "earlier"]})
    request = Job.objects.latest("id").request
    assert (request.keep_float, request.trace_layers, request.precision) == (["dense", "earlier"], False, "fp16")


def test_a_name_that_the_trace_lacks_is_refused_with_the_nearest(owner, traced):
    finding = refusal(owner.api.post(f"/jobs/{traced.id}/keep-float", {"layers": ["dens"]}), 422)
    assert (finding["id"], "dense" in finding["fix"]) == ("unknown-layer", True)
    assert "not valid" in text(owner.pages.post(f"/jobs/{traced.id}/keep-float", {"layer": "x" * 300}, follow=True))
    assert Job.objects.count() == 1
