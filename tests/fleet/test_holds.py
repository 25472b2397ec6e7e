"""A person's hold on a device, against other people and against jobs."""

import json
import uuid
from datetime import timedelta

from django.utils import timezone

from edgeweb.fleet.models import Device
from edgeweb.jobs import lifecycle
from tests.support.callers import ok, refusal
from tests.support.scheduling import tick

FIRST, SECOND = uuid.UUID(int=1), uuid.UUID(int=2)


def hold(caller, hold_id):
    return caller.api.send("PUT", f"/holds/{hold_id}", json.dumps({"device": "phone-1"}).encode())


def test_one_hold_at_a_time_until_it_is_released_or_lapses(owner, outsider, stand_in):
    assert not ok(hold(owner, FIRST))["busy"]
    ok(hold(owner, FIRST))
    assert refusal(hold(owner, SECOND))["id"] == "device-held"
    refusal(hold(outsider, SECOND), 404)
    ok(outsider.api.send("DELETE", f"/holds/{FIRST}", b""))
    refusal(hold(owner, SECOND))
    ok(owner.api.send("DELETE", f"/holds/{FIRST}", b""))
    ok(hold(owner, SECOND))
    Device.objects.update(held_until=timezone.now() - timedelta(seconds=1))
    ok(hold(owner, FIRST))


def test_a_job_waits_for_a_hold_and_a_hold_for_a_job(owner, stand_in, make_job):
    job = make_job("prepared", soc="SM8650")
    ok(hold(owner, FIRST))
    tick()
    job.refresh_from_db()
    assert "is holding" in job.waiting_for
    device = Device.objects.get(hardware_id="phone-1")
    assert not lifecycle.offer(job.tasks.get(kind="execute"), device.worker, device)

    ok(owner.api.send("DELETE", f"/holds/{FIRST}", b""))
    tick()
    assert ok(hold(owner, FIRST))["busy"]
