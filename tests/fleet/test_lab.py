"""Workers and devices as several people and teams share them."""

import re
import uuid
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db.models import F

from edgeweb.common.findings import problem
from edgeweb.fleet.models import Device
from edgeweb.jobs.models import Task
from edgeweb.protocol.tasks import HealthCheck, Hello
from edgeweb.scheduling import dispatch
from tests.pages.reading import text
from tests.support import samples
from tests.support.callers import Api, ok, refusal
from tests.support.scheduling import tick
from tests.support.stand_in import StandIn

LOST = {"status": "failed", "findings": problem("device-lost", "device", "It is gone.", "Plug it in.").findings}


@pytest.fixture
def phone(stand_in):
    return Device.objects.get(hardware_id="phone-1")


def waits_for(job):
    tick(reap=False)
    job.refresh_from_db()
    return job.waiting_for if job.tasks.filter(state=Task.State.WAITING).exists() else None


def test_a_worker_is_added_in_the_browser_told_of_a_wrong_version_and_revoked(owner):
    command = text(owner.pages.post("/workers", {"name": "rack"}))
    worker = Api(
        re.search(r"EDGEWEB_URL=http://testserver EDGEWEB_WORKER_TOKEN=(\S+) \S*edgeweb worker", command)[1],
        "/api/v1/worker",
    )
    assert "revoke it first" in text(owner.pages.post("/workers", {"name": "rack"}))
    assert refusal(worker.post("/hello", {"protocol": 99}))["id"] == "worker-version"
    assert "speaks protocol 99" in text(owner.pages.get("/workers"))
    assert ok(worker.post("/hello", Hello()))["name"] == "rack"
    page = owner.pages.get("/workers")
    assert ("protocol" in text(page), worker.token in page.text) == (False, False)
    owner.pages.post(re.search(r"/workers/\d+/revoke", page.text)[0])
    refusal(worker.post("/hello", {}), 401)
    assert "EDGEWEB_WORKER_TOKEN" in text(owner.pages.post("/workers", {"name": "rack"}))
    refusal(worker.post("/hello", {}), 401)


def test_a_draining_worker_finishes_its_task_and_gets_no_more(owner, stand_in, make_job):
    running, prepared, queued = make_job("running"), make_job("prepared", soc="SM8650"), make_job("queued")
    owner.pages.post(f"/workers/{stand_in.row.id}/drain", {"begin": ""})
    assert ("drained" in waits_for(prepared), "drained" in waits_for(queued)) == (True, True)
    assert "bench Draining" in text(owner.pages.get("/workers"))
    ok(stand_in.held(running).finish(result=samples.RESULT))
    assert "bench Drained" in text(owner.pages.get("/workers"))
    owner.pages.post(f"/workers/{stand_in.row.id}/drain", {"end": ""})
    assert (waits_for(prepared), waits_for(queued)) == (None, None)


def test_the_worker_that_prepared_a_model_is_preferred_while_it_has_a_slot(owner, stand_in, make_job):
    other = StandIn("other", owner.team)
    stand_in.advertise(prepare_slots=2)
    make_job(run_on="none")
    other.advertise()
    jobs = [make_job("queued", run_on="none") for _ in range(3)]
    dispatch.offer_waiting_tasks()
    assert [job.tasks.get().worker.name for job in jobs] == ["bench", "bench", "other"]


def test_people_take_turns_on_a_device(owner, teammate, add_person, stand_in, phone, make_job):
    third = add_person("third", "vision")
    owner.pages.post(f"/devices/{phone.id}/maintenance", {"begin": ""})
    jobs = [make_job("prepared", by=person, soc="SM8650") for person in [owner] * 3 + [teammate] * 2 + [third]]
    assert "in maintenance" in waits_for(jobs[0])
    assert f"Waiting #{jobs[0].id} #{jobs[1].id}" in text(owner.pages.get("/devices"))
    owner.pages.post(f"/devices/{phone.id}/maintenance", {"end": ""})
    order = []
    for _ in jobs:
        dispatch.offer_waiting_tasks()
        task = phone.tasks.get()
        order.append(jobs.index(task.job))
        ok(stand_in.claim(task.id).finish(result=samples.RESULT))
    assert order == [0, 3, 5, 1, 4, 2]


def test_a_reservation_lets_only_that_persons_jobs_run_until_it_ends(owner, teammate, stand_in, phone, make_job):
    teammate.pages.post(f"/devices/{phone.id}/reserve", {"hours": "8"})
    assert "teammate has reserved" in text(owner.pages.post(f"/devices/{phone.id}/reserve", follow=True))
    assert refusal(owner.api.send("PUT", f"/holds/{uuid.uuid4()}", {"device": "phone-1"}))["id"] == "device-held"
    kept_off = make_job("prepared", soc="SM8650")
    assert make_job(by=teammate, soc="SM8650").status == "succeeded"
    assert "which teammate has reserved until" in waits_for(kept_off)
    Device.objects.update(reserved_until=F("reserved_until") - timedelta(hours=8))
    assert waits_for(kept_off) is None


def test_a_reservation_is_ended_by_its_holder_or_their_admin(owner, teammate, outsider, phone):
    phone.teams.add(outsider.team)
    for holder, ender, ends in (
        (owner, teammate, False),
        (owner, outsider, False),
        (owner, owner, True),
        (teammate, owner, True),
    ):
        holder.pages.post(f"/devices/{phone.id}/reserve")
        ender.pages.post(f"/devices/{phone.id}/release")
        assert (Device.objects.get(id=phone.id).reserver is None) == ends


@pytest.mark.parametrize("use", ["job", "hold", "reservation"])
def test_another_team_sees_only_that_a_shared_device_is_busy(owner, outsider, phone, make_job, use):
    owner.pages.post(f"/devices/{phone.id}/teams/{outsider.team.id}", {"grant": ""})
    if use == "job":
        make_job("running", soc="SM8650")
    elif use == "hold":
        ok(owner.api.send("PUT", f"/holds/{uuid.uuid4()}", {"device": "phone-1"}))
    else:
        owner.pages.post(f"/devices/{phone.id}/reserve")
    theirs = make_job("prepared", by=outsider, soc="SM8650")
    seen = text(outsider.pages.get("/devices"))
    assert ("Use Busy" in seen, "Running" in seen) == (True, False)
    assert "owner" not in seen + waits_for(theirs) + outsider.api.get("/devices").text
    assert re.search(r"Use (Running job #\d+ of|Held by|Reserved by) owner", text(owner.pages.get("/devices")))
    owner.pages.post(f"/devices/{phone.id}/teams/{outsider.team.id}", {"take": ""})
    assert ok(outsider.api.get("/devices")) == []


def test_a_fault_asks_for_a_check_and_repeated_ones_take_the_device_out_until_it_passes(
    owner, stand_in, phone, make_job
):
    def answer(*checks):
        advert = stand_in.advert.model_copy(update={"health_checks": list(checks)})
        return ok(stand_in.api.post("/advert", advert))["health_checks"].get("phone-1")

    def state():
        return next(device for device in ok(owner.api.get("/devices")) if device["id"] == "phone-1")

    make_job("failed", soc="SM8650")
    assert answer() is None
    make_job("failed", soc="SM8650", outcome=LOST)
    first = HealthCheck(id=answer(), device="phone-1", problem="A file came back changed.")
    second = answer(first)
    assert answer(first) == second
    assert state()["state"] == "online"
    third = answer(first.model_copy(update={"id": second}))
    assert (state()["state"], "came back changed" in state()["advice"]) == ("unhealthy", True)
    job = make_job("prepared", soc="SM8650")
    assert "unhealthy" in waits_for(job)
    assert answer(HealthCheck(id=second, device="phone-1")) == third
    assert answer(HealthCheck(id=third, device="phone-1")) is None
    assert (state()["state"], waits_for(job)) == ("online", None)


def test_a_team_cannot_lift_anothers_maintenance_nor_leave_its_own_claims_behind(teammate, outsider, phone):
    phone.teams.add(outsider.team)
    outsider.pages.post(f"/devices/{phone.id}/reserve")
    outsider.pages.post(f"/devices/{phone.id}/maintenance", {"begin": ""})
    assert "Another team" in text(teammate.pages.post(f"/devices/{phone.id}/maintenance", {"end": ""}, follow=True))
    call_command("grant_device", "phone-1", "speech", "--revoke")
    teammate.pages.post(f"/devices/{phone.id}/maintenance", {"end": ""})
    phone.refresh_from_db()
    assert (phone.reserver, phone.state) == (None, "online")
