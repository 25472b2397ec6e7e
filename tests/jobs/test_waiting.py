"""A wait counts as queue time, says for what and until when, and ends with a finding when it cannot succeed."""

import csv
import importlib
import re
import uuid
from datetime import timedelta

import pytest
from django.apps import apps
from django.db.models import F
from django.utils import timezone

from edgeweb.cli.output import job_text
from edgeweb.fleet import holds, registry
from edgeweb.fleet.models import Device, Worker
from edgeweb.jobs.models import Job
from edgeweb.protocol.backends import Readiness
from tests.pages.reading import text
from tests.support import samples
from tests.support.callers import ok, refusal, streamed
from tests.support.logs import log_text
from tests.support.scheduling import tick
from tests.support.stand_in import StandIn, let_pass

MOMENT, DAYS = 30, 3 * 86_400
NO_SDK = samples.backend(export=Readiness(ready=False, missing="The SDK is not there."))


@pytest.fixture
def phone(stand_in):
    return Device.objects.get(hardware_id="phone-1")


@pytest.fixture
def happen(owner, stand_in, phone):
    """Makes one of the things happen that keep a task waiting."""
    events = {
        "revoked": lambda: registry.revoke(stand_in.row),
        "added again": lambda: (registry.revoke(stand_in.row), registry.enrol("bench", owner.team)),
        "silent": lambda: Worker.objects.update(last_seen=timezone.now() - timedelta(days=1)),
        "other release": lambda: stand_in.api.post("/hello", {"protocol": 99}),
        "drained": lambda: Worker.objects.update(draining=True),
        "backend gone": lambda: stand_in.advertise(backends=[]),
        "sdk gone": lambda: stand_in.advertise(backends=[NO_SDK]),
        "devices only": lambda: stand_in.advertise(prepare_slots=0),
        "removed": lambda: Worker.objects.all().delete(),
        "grant withdrawn": lambda: registry.withdraw_grant(phone, owner.team),
        "forgotten": phone.delete,
        "reinstalled": lambda: stand_in.advertise(devices=[samples.phone(platform=samples.ARM_LINUX)]),
        "unplugged": lambda: stand_in.advertise(devices=[]),
        "unauthorized": lambda: stand_in.advertise(devices=[samples.phone(state="unauthorized", advice="Accept it.")]),
        "unhealthy": lambda: Device.objects.update(faults=3, wanted_check=uuid.uuid4()),
        "maintenance": lambda: Device.objects.update(in_maintenance=True),
    }
    return lambda name: events[name]()


def now(job):
    tick()
    return Job.objects.get(id=job.id)


def printed(described):
    return " ".join(re.sub(r"\x1b\[\d+m", "", job_text.describe(described)).split())


def clock(moment):
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def wait_longer(job, seconds):
    span = timedelta(seconds=seconds)
    Job.objects.filter(id=job.id).update(requeued_at=F("requeued_at") - span)


def test_a_job_that_waits_for_its_device_is_queued_everywhere(owner, stand_in, make_job):
    first, job = make_job("running"), now(make_job("prepared"))
    described = ok(owner.api.get(f"/jobs/{job.id}"))
    assert described["status"] == "queued"
    assert printed(described).startswith(f"Job {job.id} queued")
    assert "v1 Queued" in text(owner.pages.get(job.get_absolute_url()))
    for query in ({"status": "queued"}, {"search": "queued"}):
        assert [each["id"] for each in ok(owner.api.get("/jobs", **query))] == [job.id]
    ok(stand_in.held(first).finish())
    stand_in.take(job)
    assert (now(job).status, now(job).waiting_for) == ("running", "")


def test_a_job_whose_device_is_free_does_not_go_back_to_queued(make_job):
    assert now(make_job("prepared")).status == "running"


def test_every_wait_counts_as_queue_time(owner, stand_in, make_job):
    job = make_job("prepared")
    Job.objects.update(created_at=F("created_at") - timedelta(seconds=100))
    wait_longer(job, 200)
    described = ok(owner.api.get(f"/jobs/{job.id}"))
    assert described["queue_seconds"] == pytest.approx(100, abs=20)
    assert "In the queue 5 min" in printed(described)
    assert re.search(r"5 min \d+ s in the queue", text(owner.pages.get(job.get_absolute_url())))
    ok(stand_in.take(job).finish(status="failed", findings=[samples.FINDING], transient=True))
    wait_longer(job, 400)
    let_pass(3)
    task = stand_in.take(job)
    waited = now(job).queue_seconds
    ok(task.finish(result=samples.RESULT))
    described = ok(owner.api.get(f"/jobs/{job.id}"))
    assert described["queue_seconds"] == waited == pytest.approx(700, abs=19)
    (row,) = csv.DictReader(streamed(owner.api.get("/export")).decode().splitlines())
    assert float(row["queue_seconds"]) == waited
    shown = f"11 min {round(waited) - 660} s"
    assert f"{shown} in the queue" in text(owner.pages.get(job.get_absolute_url()))
    assert f"In the queue {shown}" in printed(described)


@pytest.mark.parametrize("state", ["queued", "prepared"])
def test_queue_time_stops_when_a_waiting_job_is_cancelled(owner, make_job, state):
    job = make_job(state)
    field = "created_at" if state == "queued" else "requeued_at"
    Job.objects.update(**{field: F(field) - timedelta(seconds=500)})
    waited = ok(owner.api.post(f"/jobs/{job.id}/cancel"))["queue_seconds"]
    assert now(job).queue_seconds == waited == pytest.approx(500, abs=20)


def test_a_wait_that_began_before_the_upgrade_counts(make_job):
    running, waiting = make_job("running"), make_job("prepared")
    Job.objects.update(requeued_at=None)
    let_pass(10)
    importlib.import_module("edgeweb.jobs.migrations.0009_waits").count_present_waits(apps, None)
    assert now(running).requeued_at is None
    assert now(waiting).queue_seconds_so_far >= 10


def test_the_note_gives_the_place_in_which_people_take_turns(teammate, make_job):
    make_job("running"), make_job("running", soc="SM8650")
    own = [make_job("prepared") for _ in range(11)]
    theirs, elsewhere = make_job("prepared", by=teammate), make_job("prepared", soc="SM8650")
    places = [now(job).waiting_for.partition("another job. ")[2] for job in (theirs, own[0], *own[-3:], elsewhere)]
    assert places == [
        "It is next in the queue.",
        "It is number 2 in the queue.",
        "It is number 10 in the queue.",
        *["At least 10 others are ahead of it in the queue."] * 2,
        "It is next in the queue.",
    ]


def test_the_note_gives_the_earliest_end_of_a_reservation(teammate, outsider, stand_in, phone, make_job):
    stand_in.advertise(devices=[samples.phone(), samples.phone("phone-2"), samples.phone("phone-3", state="offline")])
    holds.reserve(phone, teammate.member, timedelta(hours=8))
    job = make_job("prepared", soc="SM8650")
    for holder, use in ((teammate, "teammate has reserved"), (outsider, "is busy")):
        until = timezone.now() + timedelta(hours=1)
        Device.objects.filter(hardware_id="phone-2").update(reserved_by=holder.member, reserved_until=until)
        assert now(job).waiting_for == f"Phone (phone-2), which {use} until {clock(until)}."


def test_a_removed_members_job_runs_and_their_reservation_holds_nobody_up(teammate, stand_in, phone, make_job):
    holds.reserve(phone, teammate.member, timedelta(hours=8))
    kept_off, theirs = make_job("prepared", soc="SM8650"), make_job("prepared", by=teammate)
    teammate.member.delete()
    assert [stand_in.take(job).assignment.device for job in (kept_off, theirs)] == ["phone-1", "host-1"]


@pytest.mark.parametrize(
    ("state", "event", "limit", "note", "id", "cause"),
    [
        ("prepared", "revoked", MOMENT, "has been revoked", "worker-revoked", "bench, which has been revoked"),
        ("prepared", "added again", DAYS, "has not joined", "worker-absent", "has not joined"),
        ("prepared", "silent", DAYS, "Start it again", "worker-absent", "still offline after 3 days"),
        ("prepared", "other release", DAYS, "same release", "worker-absent", "another release"),
        ("prepared", "backend gone", MOMENT, "lacks sample-cpu", "backend-missing", "no longer has sample-cpu"),
        ("prepared", "grant withdrawn", MOMENT, "no longer has", "no-device", "no longer has the SM8650 device"),
        ("prepared", "forgotten", MOMENT, "no longer has", "no-device", "no longer has the SM8650 device"),
        ("prepared", "reinstalled", MOMENT, "no longer has", "no-device", "(android"),
        ("prepared", "unplugged", DAYS, "Plug it in again", "device-absent", "still offline after 3 days"),
        ("prepared", "unauthorized", DAYS, "Accept it.", "device-absent", "still unauthorized"),
        ("prepared", "unhealthy", DAYS, "health check", "device-absent", "still unhealthy"),
        ("queued", "revoked", MOMENT, "has been revoked", "worker-revoked", "Every worker has been revoked"),
        ("queued", "added again", DAYS, "has not joined", "worker-absent", "has not joined"),
        ("queued", "silent", DAYS, "bench is not answering", "worker-absent", "in 3 days"),
        ("queued", "other release", DAYS, "same release", "worker-absent", "another release"),
        ("queued", "backend gone", MOMENT, "does not have sample-cpu", "no-worker", "does not have sample-cpu"),
        ("queued", "sdk gone", MOMENT, "The SDK is not there.", "no-worker", "The SDK is not there."),
        ("queued", "devices only", MOMENT, "only serves its devices", "no-worker", "only serves its devices"),
        ("queued", "removed", MOMENT, "has no worker", "no-worker", "has no worker"),
    ],
)
def test_a_wait_for_what_may_never_come_has_a_deadline(make_job, happen, state, event, limit, note, id, cause):
    job = make_job(state, soc="SM8650")
    happen(event)
    waiting = now(job)
    deadline = job.tasks.latest("id").touched_at + timedelta(seconds=limit)
    assert waiting.status == "queued"
    assert note in waiting.waiting_for
    assert waiting.waiting_for.endswith(f"It fails at {clock(deadline)} if that has not changed.")
    assert ("Start it again" in waiting.waiting_for) == (event == "silent")
    let_pass(limit - 10)
    assert now(job).is_active
    let_pass(11)
    failed = now(job)
    (finding,) = failed.findings
    assert (failed.status, failed.verdict, failed.waiting_for) == ("failed", "fail", "")
    assert (finding["id"], finding["stage"]) == (id, "export" if state == "queued" else "check")
    assert cause.lower() in finding["cause"].lower()
    assert finding["cause"] in log_text(job)


@pytest.mark.parametrize(
    ("state", "event"), [("queued", "drained"), ("prepared", "drained"), ("prepared", "maintenance")]
)
def test_a_wait_that_a_person_will_end_has_no_deadline(make_job, happen, state, event):
    job = make_job(state, soc="SM8650")
    happen(event)
    let_pass(10 * DAYS)
    assert event in now(job).waiting_for
    assert "The wait lasts until" in now(job).waiting_for


def test_a_long_wait_in_line_does_not_use_up_the_time_to_come_back(owner, teammate, stand_in, phone, make_job, happen):
    holds.reserve(phone, teammate.member, timedelta(hours=8))
    job = make_job("prepared", soc="SM8650")
    let_pass(3600)
    happen("grant withdrawn")
    let_pass(0), let_pass(10)
    phone.teams.add(owner.team)
    assert stand_in.take(job).assignment.device == "phone-1"


def test_a_revoked_workers_device_may_move_to_another(owner, make_job, happen):
    job = make_job("prepared", soc="SM8650")
    happen("revoked")
    let_pass(10)
    laptop = StandIn("laptop", owner.team)
    laptop.advertise(devices=[samples.phone()])
    assert laptop.take(job).assignment.device == "phone-1"


def test_a_job_that_loses_its_worker_to_a_revocation_says_so(make_job, happen):
    job = make_job("running")
    happen("revoked")
    let_pass(21), let_pass(31)
    assert now(job).findings[0]["id"] == "worker-revoked"
    assert "stopped answering" not in log_text(job)


def test_a_worker_that_does_not_answer_an_offer_is_named(make_job):
    job = make_job("prepared")
    let_pass(0), let_pass(6)
    assert (now(job).status, now(job).waiting_for[:37]) == ("queued", "the worker bench. It has not answered")


@pytest.mark.parametrize(
    ("event", "limit", "note", "id"),
    [
        ("revoked", MOMENT, "Every worker has been revoked", "worker-revoked"),
        ("devices only", MOMENT, "a worker that can inspect a model", "no-worker"),
        ("silent", DAYS, "bench is not answering", "worker-absent"),
        ("drained", None, "bench, which is drained", None),
    ],
)
def test_an_inspection_waits_as_a_job_does(owner, happen, event, limit, note, id):
    happen(event)
    version = owner.add_version()
    let_pass(0), let_pass(0)
    assert note in ok(owner.api.get(f"/model-versions/{version.id}"))["progress"]
    let_pass((limit or DAYS) + 1)
    described = ok(owner.api.get(f"/model-versions/{version.id}"))
    assert [finding["id"] for finding in described["findings"]] == ([id] if id else [])
    assert described["status"] == ("refused" if id else "inspecting")


def preview(person, **choices):
    page = person.pages.get("/deploy/placement", {"soc": "SM8650", "backend": samples.BACKEND} | choices)
    return text(page).partition(" What this SoC can run")[0]


def test_the_preview_knows_whose_reservation_it_is_and_what_is_busy(owner, teammate, phone, make_job):
    holds.reserve(phone, teammate.member, timedelta(hours=1))
    phone.refresh_from_db()
    assert preview(owner) == f"Will wait for Phone, which teammate has reserved until {clock(phone.reserved_until)}"
    assert preview(teammate).startswith("Will run on Phone")
    make_job("running", by=teammate, soc="SM8650")
    assert preview(teammate) == "Will wait for Phone, which is running another job"


@pytest.mark.parametrize(
    ("event", "run_on", "words"),
    [
        ("maintenance", "auto", "Will wait for Phone, which is in maintenance"),
        ("drained", "auto", "Will wait for Phone, whose worker, bench, is drained"),
        ("drained", "none", "Will wait for the worker bench, which is drained"),
        ("silent", "auto", "Start it again. The job fails if that has not changed after 3 days."),
        ("revoked", "auto", "Every worker has been revoked."),
    ],
)
def test_the_preview_says_what_the_job_would_wait_for(owner, happen, event, run_on, words):
    happen(event)
    assert words in preview(owner, run_on=run_on)
    assert "Will run" not in preview(owner, run_on=run_on)


def test_a_job_for_a_revoked_workers_device_is_refused_for_that_reason(owner, version, happen):
    StandIn("laptop", owner.team).advertise()
    happen("revoked")
    for choices in ({}, {"device": "phone-1"}):
        finding = refusal(owner.ask_for_job(version, soc="SM8650", **choices))
        assert "the worker bench, which has been revoked" in finding["cause"]
    assert "which has been revoked" in preview(owner)
