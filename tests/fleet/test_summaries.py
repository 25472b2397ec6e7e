import itertools
import uuid
from datetime import timedelta
from typing import get_args

from django.utils import timezone

from edgeweb.fleet import summaries
from edgeweb.fleet.models import UNHEALTHY_AFTER_FAULTS, Device, Worker
from edgeweb.protocol.devices import DeviceState
from tests.support import samples


def test_a_summary_has_the_name_and_state_of_its_device_in_every_case(db):
    now = timezone.now()
    workers = [
        Worker.objects.create(name=f"rack-{number}", token_digest=number, last_seen=seen)
        for number, seen in enumerate([None, now - timedelta(days=1), now + timedelta(hours=1)])
    ]
    choices = {
        "worker": workers,
        "attached": [True, False],
        "in_maintenance": [True, False],
        "faults": [UNHEALTHY_AFTER_FAULTS - 1, UNHEALTHY_AFTER_FAULTS],
        "wanted_check": [None, uuid.uuid4()],
        "report_data": [samples.phone(name="123", state=state).model_dump() for state in get_args(DeviceState)],
    }
    Device.objects.bulk_create(
        Device(hardware_id=f"id-{number}", **dict(zip(choices, values, strict=True)))
        for number, values in enumerate(itertools.product(*choices.values()))
    )
    whole = [(str(device), device.state) for device in Device.objects.select_related("worker").order_by("id")]
    assert [(str(summary), summary.state) for summary in summaries.of(Device.objects.all())] == whole
    assert {state for _, state in whole} == {*get_args(DeviceState), "unhealthy", "maintenance"}
