from uuid import UUID

from django.conf import settings
from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import BaseModel

from edgeweb.common import socs
from edgeweb.fleet import holds, registry
from edgeweb.fleet.models import Device
from edgeweb.protocol.backends import BackendInfo
from edgeweb.protocol.devices import Hold, HoldRequest
from edgeweb.teams.access import MemberRequest, token_behind
from edgeweb.teams.models import Team

router = Router(tags=["fleet"])


class DeviceOut(BaseModel):
    id: str
    name: str
    state: str
    advice: str
    kind: str
    transport: str
    address: str
    worker: str
    soc: str | None
    chip: str
    os: str | None = None
    os_version: str
    abi: str | None = None
    libc: str | None = None
    libc_version: str | None = None
    free_bytes: int | None

    @classmethod
    def of(cls, device: Device, team: Team) -> "DeviceOut":
        report = device.report
        described = report.model_dump() | (report.platform.model_dump() if report.platform else {})
        kept = device.why_unavailable(team.id, None)
        advice = device.advice or (f"Jobs may wait for this device, which {kept}." if kept else "")
        live = {"state": device.state, "advice": advice, "kind": device.runs_on, "worker": device.worker.name}
        return cls.model_validate({**described, **live, "id": device.hardware_id})


@router.get("/devices", response=list[DeviceOut])
def list_devices(request: MemberRequest) -> list[DeviceOut]:
    """The devices that are granted to your team."""
    return [DeviceOut.of(device, request.auth.team) for device in registry.devices_of(request.auth.team)]


@router.put("/holds/{uuid:hold_id}", response=Hold)
def hold_device(request: MemberRequest, hold_id: UUID, body: HoldRequest) -> Hold:
    """Keeps jobs off a device. The caller makes up the id, and repeats the request to renew the hold."""
    device = get_object_or_404(registry.devices_of(request.auth.team), hardware_id=body.device)
    holds.take(device, hold_id, request.auth, token_behind(request))
    return Hold(lease_seconds=settings.LEASE_SECONDS, busy=device.tasks.exists(), team=request.auth.team.key.hex)


@router.delete("/holds/{uuid:hold_id}", response=dict[str, str])
def release_device(request: MemberRequest, hold_id: UUID) -> dict[str, str]:
    holds.release(registry.devices_of(request.auth.team), hold_id)
    return {}


@router.get("/backends", response=list[BackendInfo])
def list_backends(request: MemberRequest) -> list[BackendInfo]:
    return list(registry.backends().values())


@router.get("/socs", response=list[socs.Soc])
def list_socs(request: MemberRequest) -> list[socs.Soc]:
    return socs.catalogue()
