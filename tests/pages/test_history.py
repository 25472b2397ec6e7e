import importlib

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from edgeweb.jobs import history
from edgeweb.jobs.models import Job
from tests.pages.reading import HTMX, text
from tests.support import samples


def listed(reader, **query):
    return list(reader.pages.get("/jobs", query).context["jobs"])


def test_an_empty_history_says_how_to_begin(owner):
    assert "Deploy your first model" in text(owner.pages.get("/jobs"))


def test_each_filter_finds_its_job(owner, teammate, stand_in, make_job, make_version):
    stand_in.advertise(backends=[samples.backend(), samples.backend(id="other")])
    odd_ones = {
        ("model", "large"): make_job(version=make_version("large")),
        ("soc", "SM8650"): make_job(soc="SM8650"),
        ("backend", "other"): make_job(backend="other"),
        ("status", "failed"): make_job("failed"),
        ("person", "teammate"): make_job(by=teammate),
    }
    page = owner.pages.get("/jobs")
    assert list(page.context["jobs"]) == list(reversed(odd_ones.values()))
    for (name, value), job in odd_ones.items():
        assert f'<option value="{value}">' in page.text
        assert listed(owner, **{name: value}) == [job]
    assert "No job matches" in text(owner.pages.get("/jobs", {"model": "large", "status": "failed"}))


def test_pages_keep_the_filters_and_cover_every_job(owner, make_job, monkeypatch):
    monkeypatch.setattr("edgeweb.jobs.views.history.PAGE_SIZE", 2)
    jobs = [make_job("cancelled") for _ in range(3)][::-1]
    assert 'href="?status=cancelled&amp;page=2"' in owner.pages.get("/jobs", {"status": "cancelled"}).text
    assert listed(owner, page=1) + listed(owner, page=2) == jobs
    assert listed(owner, page=99) == jobs[2:]
    assert listed(owner, page="x") == jobs[:2]


def test_a_refresh_gets_only_the_list(owner, make_job):
    make_job()
    response = owner.pages.get("/jobs", headers=HTMX)
    assert "Job Verdict" in text(response)
    assert "<h1>" not in response.text
    assert "HX-Request" in response["Vary"]


def test_a_filter_that_is_not_text_is_a_bad_request(owner):
    assert owner.pages.get("/jobs", {"model": "\0"}).status_code == 400


@pytest.mark.parametrize("url", ["/", "/jobs", "/devices"])
def test_more_rows_take_no_more_queries(owner, teammate, stand_in, make_job, make_version, url):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert owner.pages.get(url).status_code == 200
        return len(captured)

    make_job()
    queries()  # The first visit notes the team in the session.
    few = queries()
    stand_in.advertise(devices=[samples.host(), *(samples.phone(f"phone-{number}") for number in range(4))])
    for number in range(4):
        make_job(by=teammate, version=make_version(f"model-{number}"))
    assert queries() == few


def test_jobs_from_before_the_search_column_are_found(owner, make_job):
    job = make_job("failed", soc="SM8650")
    Job.objects.update(words="")
    importlib.import_module("edgeweb.jobs.migrations.0005_search_words").fill_words(apps, None)
    assert listed(owner, search="phone CRASHED sm8650 failed") == [job]


def test_a_total_is_given_only_on_the_last_page(owner, make_job, monkeypatch):
    monkeypatch.setattr("edgeweb.jobs.views.history.PAGE_SIZE", 2)
    for _ in range(5):
        make_job("cancelled")
    assert "Jobs 1–2 Older" in text(owner.pages.get("/jobs"))
    assert "5–5 of 5 jobs" in text(owner.pages.get("/jobs", {"page": 3}))


def test_a_search_for_common_words_reads_an_index_and_no_rows(owner, make_job, monkeypatch):
    """Rows are wide, so a search that reads them is much slower."""
    monkeypatch.setattr(history, "_FEW_JOBS", 0)
    make_job("queued", notes="common words")
    plan = history.matching(owner.team, history.JobFilter(search="common words")).values_list("id").explain()
    assert "jobs_job USING COVERING INDEX jobs_by_age" in plan
    assert plan.count("USING INDEX jobs_with_more_words") == 2
