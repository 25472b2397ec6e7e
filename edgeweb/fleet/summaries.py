"""What is needed to list or search all of a lab's devices. A thousand whole `Device` objects take long to make."""

from typing import Any, NamedTuple

from django.db.models import Case, Q, QuerySet, TextField, Value, When
from django.db.models.fields.json import KT

from edgeweb.fleet.models import UNHEALTHY_AFTER_FAULTS, Device, lease_cutoff


class DeviceSummary(NamedTuple):
    id: int
    hardware_id: str
    worker_id: int
    worker_name: str
    state: str
    report_data: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.report_data['name']} ({self.hardware_id})"

    @property
    def platform_data(self) -> dict[str, Any]:
        return self.report_data.get("platform") or {}


def of(devices: QuerySet[Device]) -> list[DeviceSummary]:
    rows = devices.order_by("id").values_list("id", "hardware_id", "worker", "worker__name", _state(), "report_data")
    return list(map(DeviceSummary._make, rows))


def _state() -> Case:
    """Returns `Device.state` as an expression."""
    is_gone = Q(attached=False) | Q(worker__last_seen=None) | Q(worker__last_seen__lte=lease_cutoff())
    is_unhealthy = Q(report_data__state="online", faults__gte=UNHEALTHY_AFTER_FAULTS, wanted_check__isnull=False)
    return Case(
        When(in_maintenance=True, then=Value("maintenance")),
        When(is_gone, then=Value("offline")),
        When(is_unhealthy, then=Value("unhealthy")),
        default=KT("report_data__state"),
        output_field=TextField(),
    )
