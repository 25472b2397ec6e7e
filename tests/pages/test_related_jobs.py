"""A job, and the jobs that were made from it."""

import pytest

from edgeweb.jobs.models import Job
from tests.pages.reading import text
from tests.reports.support import result
from tests.support import samples
from tests.support.callers import ok


@pytest.fixture
def family(owner, stand_in, make_job):
    """An int8 job, its trace, and the job that keeps one of the trace's layers in float."""
    backend = samples.backend(precisions=["fp32", "int8"], traces_layers=True, keeps_float_at=["int8"])
    stand_in.advertise(backends=[backend])
    first = make_job(precision="int8", outcome={"result": result(precision="int8")})
    trace = ok(owner.api.post(f"/jobs/{first.id}/trace"))
    kept = ok(owner.api.post(f"/jobs/{trace['id']}/keep-float", {"layers": ["conv1"]}))
    return first, Job.objects.get(id=trace["id"]), Job.objects.get(id=kept["id"])


def test_history_and_the_api_tell_a_job_from_its_trace_and_its_reruns(owner, family):
    first, trace, _ = family
    again = ok(owner.api.post(f"/jobs/{first.id}/rerun"))
    assert (again["origin"], again["precision"]) == ({"job": first.id, "derivation": "rerun"}, "int8")
    page = text(owner.pages.get("/jobs", follow=True))
    for words in (f"trace of #{first.id}", "int8, traced", f"from #{trace.id}", "int8, 1 layer in float"):
        assert words in page
    assert f"#{again['id']} · v1 · rerun of #{first.id}" in page


@pytest.mark.parametrize("state", ["queued", "cancelled"])
@pytest.mark.parametrize(("asked", "shown"), [(None, "fp32"), ("fp16", "fp16")])
def test_a_job_that_has_not_run_shows_its_precision(owner, make_job, state, asked, shown):
    job = make_job(state, precision=asked)
    assert f"{shown} · 1 thread" in text(owner.pages.get(job.get_absolute_url(), follow=True))
    assert f"{samples.BACKEND} · {shown}" in text(owner.pages.get("/jobs", follow=True))
