"""Whether a model got worse, and what counts as one target."""

import re

import pytest

from edgeweb.jobs.models import Job
from tests.pages.reading import finding_ids, text
from tests.reports.support import around, timed
from tests.support import samples
from tests.support.callers import ok, refusal


@pytest.fixture
def run(stand_in, make_job, make_version):
    stand_in.advertise(devices=[samples.host(), samples.phone(), samples.phone("phone-2")])

    def timed_job(number, ms, spread=0.0, shape="1×3×8×8", **request):
        job = make_job("running", version=make_version(content=samples.onnx(f"v{number}")), **request)
        return timed(stand_in, job, around(ms, spread), input_shapes=[shape])

    return timed_job


def pin(person, *jobs):
    for job in jobs:
        ok(person.api.post(f"/jobs/{job.id}/baseline", {}))
    return jobs[0]


def unfolded(person, subject):
    response = person.pages.get(subject.get_absolute_url(), follow=True)
    response.content = re.sub(r"<details.*?</details>", "", response.text, flags=re.DOTALL)
    return text(response)


def test_a_slow_creep_is_measured_from_the_baseline(owner, teammate, run):
    baseline = pin(owner, run(1, 1))
    assert "Nothing to compare yet" in unfolded(teammate, baseline.version)
    run(2, 5.3)
    slow = run(3, 11.9)
    sentence = f"Job {slow.id} is 11.90 times as slow as job {baseline.id}, beyond the noise"
    for version in (slow.version, baseline.version):
        page = unfolded(teammate, version)
        assert "Did it get worse? Yes, v3 is worse on 1 of 1 target v3 against the baseline, v1" in page
        assert sentence in page
    assert f"Slower than the baseline. {sentence}" in unfolded(teammate, slow)
    assert "than the baseline" not in unfolded(teammate, baseline)


@pytest.mark.parametrize(
    ("ms", "spread", "relation", "answer"),
    [
        (1.02, 0, "within_noise", "No,"),
        (1.2, 0.3, "within_noise", "No,"),
        (1.2, 0, "slower", "Yes"),
        (0.5, 0, "faster", "No,"),
    ],
)
def test_both_pages_agree_with_a_comparison(owner, run, ms, spread, relation, answer):
    baseline, job = pin(owner, run(1, 1, spread)), run(2, ms, spread)
    (compared,) = ok(owner.api.get("/comparison", jobs=f"{baseline.id},{job.id}"))["verdicts"]
    assert compared["relation"] == relation
    assert f"Did it get worse? {answer}" in unfolded(owner, job.version)
    for subject in (job, job.version):
        assert compared["summary"] in unfolded(owner, subject)


def test_a_version_that_fails_is_worse_and_a_cancelled_job_says_nothing(owner, run, make_job):
    pin(owner, run(1, 1))
    second = run(2, 1).version
    make_job("cancelled", version=second)
    assert "Did it get worse? No," in unfolded(owner, second)
    crashed = make_job("failed", version=second)
    page = unfolded(owner, second)
    assert ("Did it get worse? Yes" in page, f"Job {crashed.id} failed. The runner crashed." in page) == (True, True)


def test_the_answer_is_not_borrowed_from_another_version(owner, run, make_version):
    old, baseline = run(1, 9), pin(owner, run(2, 1))
    assert "Did it get worse? Nothing to compare yet" in unfolded(owner, old.version)
    slow, fixed = run(3, 5), run(4, 1)
    for job, answer in ((slow, "Yes, v3"), (fixed, "No, v4"), (baseline, "No, v4")):
        assert f"Did it get worse? {answer}" in unfolded(owner, job.version)
    assert "Nothing to compare v5 with yet" in unfolded(owner, make_version(content=samples.onnx("v5")))


def test_without_a_baseline_the_previous_version_is_the_reference(owner, run):
    run(1, 1)
    page = unfolded(owner, run(2, 2).version)
    assert ("Yes, v2 is worse on 1 of 1 target v2 against v1" in page, "This target has no baseline" in page) == (
        True,
        True,
    )


@pytest.mark.parametrize("other", [{"threads": 2}, {"device": "phone-2"}, {"shape": "4×3×8×8"}])
def test_what_the_models_page_shows_as_two_targets_has_two_baselines(owner, run, other):
    usual = {"soc": "SM8650", "device": "phone-1"}
    first, second = run(1, 1, **usual), run(1, 8, **usual | other)
    pin(owner, first)
    assert "This target has no baseline" in unfolded(owner, second)
    pin(owner, second)
    assert set(Job.objects.filter(is_baseline=True)) == {first, second}
    for baseline, ms, request in ((first, 1, usual), (second, 8, usual | other)):
        gated = run(2, ms, max_regression_percent=10, **request)
        assert (gated.verdict, gated.target.baseline.job) == ("pass", baseline.id)
    assert "No, v2 is no worse on the 2 targets compared" in unfolded(owner, gated.version)


def test_a_gate_that_names_no_device_goes_to_the_baseline_that_was_pinned_last(owner, run):
    first, second = (run(1, 1, soc="SM8650", device=device) for device in ("phone-1", "phone-2"))
    pin(owner, second, first)
    assert run(2, 1, soc="SM8650", max_regression_percent=10).device.hardware_id == "phone-1"
    refused = owner.ask_for_job(first.version, soc="SM8650", max_regression_percent=10, threads=4)
    assert refusal(refused)["id"] == "not-like-the-baseline"


def test_ticked_jobs_are_compared_oldest_first_and_a_list_keeps_its_order(owner, run):
    old, new = run(1, 1), run(2, 2)
    ticked = owner.pages.get("/compare", {"jobs": [new.id, old.id]}, follow=True)
    assert f"Job {new.id} is 2.00 times as slow" in text(ticked)
    listed = owner.pages.get(f"/compare?jobs={new.id},{old.id}", follow=True)
    assert f"Job {old.id} is 2.00 times as fast" in text(listed)


@pytest.mark.parametrize(
    ("limit", "is_read"),
    [
        *((each, False) for each in ("0,01", "0, 01", ",5", "30,5dB", "scores=0,5", "1,5e-3")),
        *((each, True) for each in ("0.01,30dB", "30dB,1", "1e-3,30dB", "1, 30dB")),
    ],
)
def test_a_decimal_comma_is_refused(owner, version, limit, is_read):
    sweep = ok(owner.api.post("/sweeps", {"socs": ["host"], "request": {"model_version": version.id}}))
    response = owner.pages.get(f"/sweeps/{sweep['id']}", {"limit": limit}, follow=True)
    assert finding_ids(response) == ([] if is_read else ["bad-limit"])
