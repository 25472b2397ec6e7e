import pytest

from edgeweb.jobs.models import Job
from edgeweb.protocol.results import Loss, Stage
from tests.pages.reading import finding_ids, text
from tests.support import samples
from tests.support.scheduling import tick


def page_of(person, job):
    return text(person.pages.get(job.get_absolute_url()))


def test_a_result_shows_all_that_was_measured(teammate, make_job):
    result = samples.RESULT.model_copy(deep=True, update={"notes": ["Carried glibc."], "versions": {"items": "14.2"}})
    result.accuracy.warnings = ["One sample is weak evidence."]
    result.accuracy.outputs[0].rule = "Within 1e-4."
    page = page_of(teammate, make_job(soc="SM8650", outcome={"result": result}))
    for words in (
        "tiny v1 Pass",
        "SoC SM8650 Snapdragon 8 Gen 3 Backend sample-cpu",
        "Ran on Phone Hardware",
        "by owner",
        "p50 1.9 ms p90 2.1 ms p99 2.6 ms Load time 12.5 ms First run 4.2 ms Peak memory 31 MB",
        "Conv conv1 1.4 ms 74.0%",
        "Against ONNX Runtime, on 1 sample One sample is weak evidence.",
        "scores float32 · 1×10 Pass 2e-06 121 dB Within 1e-4.",
        "Carried glibc.",
        "items 14.2",
        "outputs.npz",
    ):
        assert words in page
    assert "emulat" not in page


def test_emulated_times_are_marked_wherever_they_show(owner, stand_in, make_job):
    stand_in.advertise(devices=[samples.board()])
    assert "not the speed of real hardware" in page_of(owner, make_job(soc="arm64", device="board-1"))
    assert "1.9 ms emulated" in text(owner.pages.get("/jobs"))


def test_a_failure_names_its_owner_stage_cause_fix_and_evidence(owner, make_job):
    words = "A problem with the model · run stage The runner crashed. Fix: Export the model again. Segmentation fault"
    assert words in page_of(owner, make_job("failed"))


def test_an_output_that_disagrees_says_why(owner, make_job):
    result = samples.RESULT.model_copy(deep=True)
    output = result.accuracy.outputs[0]
    result.accuracy.verdict = output.verdict = "fail"
    output.max_abs, output.snr_db, output.detail = None, None, "It holds NaN."
    assert "Fail – – It holds NaN." in page_of(owner, make_job("failed", outcome={"result": result}))


def test_a_build_claims_no_run(owner, make_job):
    page = page_of(owner, make_job(soc="SA8295", run_on="none"))
    assert "build only" in page
    assert "bundle.tar.gz" in page
    assert not any(words in page for words in ("Ran on", "p50", "Agreement"))


def test_stages_show_their_state_time_and_cache(owner, stand_in, make_job):
    job = make_job("preparing")
    stand_in.held(job).progress(stages=[Stage(name="export", status="succeeded", seconds=0.25, cached=True)])
    assert "Export succeeded, cached · 250 ms Build running Check pending" in page_of(owner, job)


def test_a_waiting_job_says_what_for(owner, make_job):
    make_job("running")
    job = make_job("prepared")
    tick(reap=False)
    assert "Waiting for Bench (host-1), which is running another job" in page_of(owner, job)


@pytest.mark.parametrize(("state", "words"), [("queued", "Cancelled"), ("running", "Cancelling…")])
def test_cancelling_shows_what_happens_to_the_job(teammate, make_job, state, words):
    assert words in text(teammate.pages.post(f"/jobs/{make_job(state).id}/cancel", follow=True))


def test_running_again_makes_a_job_of_the_same_request(teammate, make_job):
    first = make_job(runs=9)
    response = teammate.pages.post(f"/jobs/{first.id}/rerun")
    second = Job.objects.exclude(id=first.id).get()
    assert response.url == teammate.address(second.get_absolute_url())
    assert (second.request, second.created_by) == (first.request, teammate.user)


def test_running_again_without_the_device_says_so(owner, make_job):
    job = make_job()
    owner.team.devices.clear()
    response = owner.pages.post(f"/jobs/{job.id}/rerun")
    assert (response.status_code, finding_ids(response)) == (422, ["no-device"])


def test_markup_in_a_finding_stays_text(owner, make_job):
    markup = {"cause": "<i>cause</i>", "fix": "Run `<i>fix</i>`", "evidence": ["<i>one</i>", "<i>two</i>"]}
    job = make_job("failed", outcome={"findings": [samples.FINDING.model_copy(update=markup)]})
    page = owner.pages.get(job.get_absolute_url()).text
    assert "<i>" not in page
    assert "<code>&lt;i&gt;fix&lt;/i&gt;</code>" in page


def test_the_route_the_loss_the_drift_and_the_expected_outputs_are_shown(owner, make_job):
    result = samples.RESULT.model_copy(deep=True, update={"route": ["pt2", "onnx"]})
    [output] = result.accuracy.expected = result.accuracy.outputs
    result.accuracy.drift = [1e-7, None]
    lost = output.model_copy(update={"max_abs": 0.4, "same_top_class": 0.95})
    result.quantization = Loss(precision="int8", verdict="pass", outputs=[lost], warnings=["It was noise."])
    page = page_of(owner, make_job(outcome={"result": result}))
    for words in (
        "Route PyTorch → ONNX → sample-cpu",
        "Against the outputs that you supplied Output",
        "step by step 1 1e-07 2 –",
        "What int8 lost Pass",
        "It was noise.",
        "same top score in 95.0% of samples",
    ):
        assert words in page


@pytest.mark.parametrize(("generated", "words"), [(True, "Inputs generated"), (False, "Inputs held out of the calib")])
def test_it_says_where_the_inputs_came_from_when_none_were_given(owner, make_job, generated, words):
    result = samples.RESULT.model_copy(update={"generated_inputs": generated})
    job = make_job(calibration=[owner.api.upload("c.npz", samples.ARRAYS)], outcome={"result": result})
    assert words in page_of(owner, job)
