from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import ProtectedError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django.views.decorators.vary import vary_on_headers

from edgeweb.fleet import registry
from edgeweb.fleet.models import Device
from edgeweb.teams.access import MemberRequest, member_page


@member_page
@vary_on_headers("HX-Request")
def devices(request: MemberRequest) -> HttpResponse:
    known = list(registry.devices_of(request.auth.team))
    forgettable = [device for device in known if request.auth.is_admin and _is_gone(device)]
    template = "devices/list.html" if request.headers.get("HX-Request") else "devices/page.html"
    return render(request, template, {"devices": known, "forgettable": forgettable})


@member_page
@require_POST
def forget_device(request: MemberRequest, device_id: int) -> HttpResponse:
    device = get_object_or_404(registry.devices_of(request.auth.team), id=device_id)
    if not request.auth.is_admin:
        raise PermissionDenied("Only an admin of your team can forget a device.")
    if not _is_gone(device):
        messages.error(request, f"{device.report.name} is attached. Unplug it before you forget it.")
        return redirect("devices")
    try:
        with transaction.atomic():
            # Another team that shares the device may still be waiting for it.
            device.teams.remove(request.auth.team)
            if not device.teams.exists():
                device.delete()
    except ProtectedError:
        messages.error(request, f"A job still holds {device.report.name}. Try again once it has let go.")
    else:
        messages.success(request, f"{device.report.name} is forgotten. Its jobs stay in the history.")
    return redirect("devices")


def _is_gone(device: Device) -> bool:
    return not (device.attached and device.worker.is_online)
