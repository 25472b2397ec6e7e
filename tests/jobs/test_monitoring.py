import re
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.test import Client
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from edgeweb.fleet.models import Device
from edgeweb.jobs import lifecycle
from edgeweb.jobs.models import Job, Task
from edgeweb.library.models import ModelVersion
from tests.support.scheduling import tick
from tests.support.stack import ROOT

TOKEN = "for-prometheus"


@pytest.fixture
def scrape(server, monkeypatch):
    """`scrape()` gives the samples, by names such as `tasks prepare waiting`: the labels' values, sorted by label."""
    monkeypatch.setenv("EDGEWEB_METRICS_TOKEN", TOKEN)

    def read():
        reply = Client().get("/metrics", headers={"Authorization": f"Bearer {TOKEN}"})
        assert reply["Content-Type"].startswith("text/plain; version=0.0.4")
        return {
            " ".join(
                [sample.name.removeprefix("edgeweb_"), *(it for _, it in sorted(sample.labels.items()))]
            ): sample.value
            for family in text_string_to_metric_families(reply.content.decode())
            for sample in family.samples
        }

    return read


def test_without_a_token_there_is_no_such_page(owner):
    assert owner.pages.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_only_the_metrics_token_opens_it_and_it_opens_nothing_else(scrape, owner, stand_in):
    for given in (
        "",
        "Bearer ",
        f"Basic {TOKEN}",
        "Bearer é",
        f"Bearer {owner.api.token}",
        f"Bearer {stand_in.api.token}",
    ):
        assert owner.pages.get("/metrics", headers={"Authorization": given}).status_code == 401
    assert Client().get("/api/v1/jobs", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 401


def test_an_empty_server_reports_zeros_under_the_documented_names(scrape):
    samples = scrape()
    assert set(samples.values()) == {0}
    documented = re.findall(r"^\| `edgeweb_(\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    served = {re.sub(r"_(bucket|count|sum)$", "", name.split()[0]) for name in samples}
    assert served | {"waiting_tasks", "devices", "busy_devices"} == set(documented)


def test_queues_and_the_longest_wait(scrape, make_job, version):
    make_job("running", version=version)
    oldest, _ = make_job("prepared", version=version), make_job("prepared", version=version)
    tick()
    make_job("queued", version=version)
    # Its time in the first queue is no part of its wait for the device.
    earlier = {"created_at": F("created_at") - timedelta(hours=5), "requeued_at": F("requeued_at") - timedelta(hours=1)}
    Job.objects.filter(id=oldest.id).update(**earlier)
    samples = scrape()
    assert {name: value for name, value in samples.items() if value and "tasks " in name} == {
        "tasks execute running": 1,
        "tasks execute waiting": 2,
        "tasks prepare waiting": 1,
        "waiting_tasks execute device-busy": 2,
        "waiting_tasks prepare next": 1,
    }
    assert 3600 <= samples["longest_wait_seconds execute"] < 7200
    assert (samples["busy_devices host"], samples["busy_devices SM8650"]) == (1, 0)


def test_an_offer_that_nobody_claims_does_not_end_an_inspections_wait(scrape, stand_in, version):
    ModelVersion.objects.update(created_at=F("created_at") - timedelta(hours=1))
    task = version.tasks.create(kind=Task.Kind.INSPECT)
    tick()
    task.refresh_from_db()
    lifecycle.withdraw(task)
    assert 3600 <= scrape()["longest_wait_seconds inspect"] < 7200


def test_devices_and_workers_follow_their_states(scrape, stand_in):
    def present():
        return {name for name, value in scrape().items() if value == 1}

    Device.objects.filter(hardware_id="phone-1").update(in_maintenance=True)
    assert present() == {"workers online", "devices host online", "devices SM8650 maintenance"}
    stand_in.fall_silent()
    assert present() == {"workers offline", "devices host offline", "devices SM8650 maintenance"}


def test_each_finished_job_is_counted_once_and_stays_counted(
    scrape, owner, make_job, version, django_capture_on_commit_callbacks
):
    with django_capture_on_commit_callbacks(execute=True):
        jobs = [make_job(state, version=version) for state in ("succeeded", "succeeded", "failed", "cancelled")]
    samples = scrape()
    assert [samples[f"job_seconds_count {state}"] for state in ("pass", "fail", "cancelled")] == [2, 1, 1]
    assert samples["job_wait_seconds_count"] == 3
    assert samples["job_wait_seconds_sum"] == pytest.approx(sum(job.queue_seconds for job in jobs[:3]))
    # The stand-in says that each stage took half a second.
    assert [samples[f"stage_seconds_bucket false {bound} export"] for bound in ("0.25", "0.5", "+Inf")] == [0, 3, 3]
    assert (samples["stage_seconds_sum false run"], samples["stage_seconds_count true run"]) == (1, 0)
    assert owner.api.send("DELETE", f"/jobs/{jobs[0].id}").status_code < 300
    assert scrape() == samples


@pytest.mark.skipif(connection.vendor != "sqlite", reason="It reads the plans of SQLite")
def test_no_query_reads_the_whole_history(scrape, make_job):
    make_job("running")
    with CaptureQueriesContext(connection) as queries:
        scrape()
    with connection.cursor() as cursor:
        steps = [
            row[-1] for query in queries for row in cursor.execute(f"EXPLAIN QUERY PLAN {query['sql']}").fetchall()
        ]
    history = [step for step in steps if re.search(r"jobs_(job|task)\b", step)]
    assert history
    assert [step for step in history if not step.startswith("SEARCH")] == []
