"""Which events a webhook is sent, and when."""

import pytest
from standardwebhooks import WebhookVerificationError

from edgeweb.common.findings import problem
from edgeweb.fleet.models import Device
from edgeweb.jobs.models import Job
from edgeweb.protocol.tasks import HealthCheck
from edgeweb.webhooks.models import Delivery
from tests.reports.support import result, scored, unverified
from tests.support.callers import ok
from tests.webhooks.support import send_due

LOST = {"findings": problem("device-lost", "device", "It is gone.", "Plug it in.").findings}
DROP = {"max_drop": ["top1=1%"], "task": "classification"}
WRONG = {"result": result(verdict="fail", why="The outputs differ.")}


@pytest.fixture
def pinned(owner, make_job):
    job = make_job(outcome={"result": scored(0.98, 2.0)})
    ok(owner.api.post(f"/jobs/{job.id}/baseline", {"pinned": True}))
    return job


def test_a_finished_job_is_signed_and_has_its_verdict_figures_and_link(add_webhook, receiver, make_job, owner):
    webhook, other = add_webhook(receiver.url), add_webhook(receiver.url, "--event=job.failed")
    job = make_job(outcome={"result": result(2.5)}, notes="größer")
    send_due()
    (request,) = receiver.requests
    payload = request.verified(webhook.printed)
    data = payload["data"]
    assert (payload["type"], data["id"], data["verdict"], data["notes"]) == ("job.finished", job.id, "pass", "größer")
    assert (data["metrics"]["p50_ms"]["value"], data["baseline"], data["team"]) == (2.5, None, "vision")
    assert owner.pages.get(data["url"].removeprefix("https://edgeweb.test")).context["job"] == job
    with pytest.raises(WebhookVerificationError):
        request.verified(other.printed)


def test_each_ending_has_its_event_and_the_jobs_one_verdict(add_webhook, receiver, make_job):
    add_webhook(receiver.url)
    add_webhook(receiver.url, "--event=job.cancelled")
    make_job("failed"), make_job(outcome=WRONG), make_job(outcome={"result": unverified()}), make_job(run_on="none")
    make_job("cancelled"), make_job("running")
    send_due()
    assert sorted((it.json["data"]["id"], it.json["type"], it.json["data"]["verdict"]) for it in receiver.requests) == [
        (job.id, event, job.verdict)
        for job, event in zip(
            Job.objects.order_by("id")[:5],
            ["job.failed", "job.failed", "job.finished", "job.finished", "job.cancelled"],
            strict=True,
        )
    ]


def test_another_teams_job_and_a_repeated_attempt_send_no_event(add_webhook, receiver, make_job, outsider):
    add_webhook(receiver.url, team="speech")
    make_job()
    add_webhook(receiver.url)
    assert make_job("failed", outcome={"transient": True}).status == "queued"
    assert not Delivery.objects.exists()


def test_a_recoverys_trials_send_no_event(add_webhook, receiver, make_job, stand_in):
    add_webhook(receiver.url)
    job = make_job("queued")
    Job.objects.update(derivation=Job.Derivation.TRIAL)
    stand_in.advance(job, "failed")
    assert not Delivery.objects.exists()


def test_a_regression_is_sent_only_when_the_job_is_worse_than_is_allowed(
    add_webhook, receiver, make_job, pinned, undone
):
    add_webhook(receiver.url, "--event=job.regressed")
    trials = [
        ("succeeded", {"result": scored(0.98, 4.0)}, {}, "2.00 times as slow"),
        ("succeeded", {"result": scored(0.96, 2.0)}, {}, "scores worse"),
        ("succeeded", WRONG, {}, f"where job {pinned.id} passed"),
        ("succeeded", {"result": scored(0.98, 4.0)}, {"max_regression_percent": 10}, "the limit is 10% above"),
        ("succeeded", {"result": scored(0.96, 2.0)}, DROP, "beyond the limit"),
        ("succeeded", {"result": scored(0.975, 4.0)}, DROP, "2.00 times as slow"),
        ("succeeded", {"result": scored(0.975, 2.0)}, DROP, None),
        ("succeeded", {"result": scored(0.98, 2.3)}, {"max_regression_percent": 50}, None),
        ("succeeded", {"result": scored(0.98, 2.01)}, {}, None),
        ("succeeded", {"result": scored(0.98, 2.0)}, {"max_latency_ms": 1}, None),
        ("succeeded", {"result": scored(0.96, 2.0, on="other")}, DROP, None),
        ("failed", LOST, {}, None),
    ]
    for state, outcome, request, reason in trials:
        with undone((request, reason)):
            receiver.requests.clear()
            make_job(state, outcome=outcome, **request)
            send_due()
            told = [each.json["data"] for each in receiver.requests]
            assert [reason in data["regression"] for data in told] == ([True] if reason else [])
            assert all(data["baseline"]["job"] == pinned.id for data in told)


def test_an_unhealthy_device_is_reported_once_to_each_team_that_has_it(
    add_webhook, receiver, make_job, stand_in, outsider, add_person
):
    def check(problem):
        wanted = HealthCheck(id=Device.objects.get(id=phone.id).wanted_check, device="phone-1", problem=problem)
        ok(stand_in.api.post("/advert", stand_in.advert.model_copy(update={"health_checks": [wanted]})))
        return len(send_due())

    phone = Device.objects.get(hardware_id="phone-1")
    phone.teams.add(outsider.team)
    add_person("third", "audio")
    for team in ("vision", "speech", "audio"):
        add_webhook(receiver.url, "--event=device.unhealthy", team=team)
    make_job("failed", soc="SM8650", outcome=LOST)
    assert [check("A file came back changed.") for _ in range(3)] + [check("")] == [0, 2, 0, 0]
    told = [request.json["data"] for request in receiver.requests]
    assert [(data["team"], data["id"], data["problem"]) for data in told] == [
        (team, "phone-1", "A file came back changed.") for team in ("vision", "speech")
    ]
    for _ in range(3):
        make_job("failed", soc="SM8650", outcome=LOST)
    assert len(send_due()) == 2


def test_nothing_of_a_deleted_job_stays_or_is_sent(add_webhook, receiver, make_job, owner, pinned):
    add_webhook(receiver.url, "--event=job.finished")
    gone, kept = make_job(notes="forget me"), make_job(outcome={"result": scored(0.98, 2.0)})
    for job in (gone, pinned):
        ok(owner.api.send("DELETE", f"/jobs/{job.id}"))
    assert [delivery.job for delivery in Delivery.objects.all()] == [kept]
    send_due()
    assert [(it.json["data"]["id"], it.json["data"]["baseline"]) for it in receiver.requests] == [(kept.id, None)]
    ok(owner.api.send("DELETE", f"/model-versions/{kept.version_id}"))
    assert not Delivery.objects.exists()
