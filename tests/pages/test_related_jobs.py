"""A job, and the jobs that were made from it."""

import csv
import io
from urllib.parse import unquote

import pytest

from edgeweb.jobs.models import Job
from edgeweb.protocol.results import Accuracy
from tests.pages.reading import text
from tests.reports.support import result
from tests.support import samples
from tests.support.callers import ok, streamed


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


def test_each_of_the_three_links_to_the_other_two(owner, stand_in, family):
    for job in family[1:]:
        stand_in.advance(job, "succeeded")
    for job in family:
        markup = owner.pages.get(job.get_absolute_url(), follow=True).text
        assert [f'id="related-{other.id}"' in markup for other in family] == [other != job for other in family]


def test_a_job_that_was_cancelled_after_its_run_does_not_blame_the_reference(owner, stand_in, make_job):
    job = make_job("running")
    ok(owner.api.post(f"/jobs/{job.id}/cancel"))
    ok(stand_in.held(job).finish(status="cancelled", result=result(accuracy=Accuracy())))
    assert "no reference" not in text(owner.pages.get(job.get_absolute_url(), follow=True))


def test_downloads_show_their_hash_and_are_saved_under_the_jobs_name(owner, make_job, make_version):
    version = make_version("x")
    ok(owner.api.send("PATCH", f"/model-versions/{version.id}", {"name": '../Ü "a" ' + "語" * 200}))
    job = make_job(version=version)
    page = text(owner.pages.get(job.get_absolute_url(), follow=True))
    assert all(f"SHA-256 {artifact.file.sha256}" in page for artifact in job.artifacts.all())
    assert version.named_files[0].sha256 in text(owner.pages.get(version.get_absolute_url(), follow=True))
    for route, ending in (("artifacts/bundle.tar.gz", "bundle.tar.gz"), ("log", "log.txt")):
        name = unquote(owner.api.get(f"/jobs/{job.id}/{route}")["Content-Disposition"].partition("''")[2])
        assert name == f"Ü-a-{'語' * 18}-v1-host-sample-cpu-fp32-job{job.id}-{ending}"


def test_a_spreadsheet_has_the_whole_error_and_a_waiting_jobs_precision(owner, make_job):
    make_job(outcome={"result": result(lost=0.4)}), make_job("queued", precision="fp16")
    waiting, lossy = csv.DictReader(io.StringIO(streamed(owner.api.get("/export")).decode()))
    assert (waiting["precision"], lossy["max_abs"], lossy["device_max_abs"]) == ("fp16", "0.4", "2e-06")
