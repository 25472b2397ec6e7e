"""The administrator's page: workers, and which teams may use their devices."""

import shlex
import sys
from pathlib import Path

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from edgeweb.fleet import listing, registry
from edgeweb.fleet.models import Device, Worker
from edgeweb.fleet.views.devices import DEVICE_GONE
from edgeweb.teams import names, record
from edgeweb.teams.access import MemberRequest, administrator_page
from edgeweb.teams.forms import NameForm
from edgeweb.teams.models import Team
from edgeweb.web import links
from edgeweb.web.messages import reported, unless_gone

_PAGE_SIZE = 10


@administrator_page
@never_cache
def page(request: MemberRequest) -> HttpResponse:
    form, command = NameForm(request.POST or None), ""
    if form.is_valid() and names.find(Worker.objects.filter(revoked=False), form.cleaned_data["name"]):
        form.add_error("name", "A worker has this name. To give it a new token, revoke it first.")
    if form.is_valid():
        token = registry.enrol(form.cleaned_data["name"], request.auth.team)
        record.note_for_server(request.auth, f"added the worker {form.cleaned_data['name']}")
        variables = f"EDGEWEB_URL={shlex.quote(links.for_others(request))} EDGEWEB_WORKER_TOKEN={token}"
        form, command = NameForm(), f"{variables} {shlex.quote(_program_in_clone() or 'edgeweb')} worker"
    workers = Worker.objects.filter(listed=True).defer("backends_data")
    listed = listing.page_of(request, workers.order_by("revoked", "name"), _PAGE_SIZE, listing.texts_of_workers)
    shown = list(listed["page"])
    prefetch_related_objects(shown, "devices__teams")
    held = Worker.objects.filter(tasks__state__in=["offered", "running"]).values_list("id").annotate(Count("tasks"))
    busy = dict(held)
    context = {
        "form": form,
        "command": command,
        "is_clone": bool(command and _program_in_clone()),
        **listed,
        "workers": [(worker, busy.get(worker.id, 0)) for worker in shown],
        "teams": Team.objects.order_by("name"),
        "has_private_redis": settings.BROKER_URL.startswith("redis+socket:"),
    }
    return render(request, "workers/list.html" if request.headers.get("HX-Request") else "workers/page.html", context)


@administrator_page
@require_POST
def set_draining(request: MemberRequest, worker_id: int) -> HttpResponse:
    worker, begins = get_object_or_404(Worker, id=worker_id), "begin" in request.POST
    if Worker.objects.filter(id=worker.id, revoked=False).update(draining=begins):
        record.note_for_server(request.auth, f"{'drained' if begins else 'resumed'} the worker {worker}")
    else:
        messages.error(request, f"{worker} is revoked, and takes no tasks.")
    return listing.back_to(request, "workers")


@administrator_page
@require_POST
def revoke(request: MemberRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, id=worker_id)
    if worker.revoked:
        messages.success(request, f"{worker} is already revoked.")
        return listing.back_to(request, "workers")
    registry.revoke(worker)
    record.note_for_server(request.auth, f"revoked the worker {worker}")
    messages.success(request, f"The token of {worker} no longer works.")
    return listing.back_to(request, "workers")


@administrator_page
@require_POST
def remove(request: MemberRequest, worker_id: int) -> HttpResponse:
    worker = get_object_or_404(Worker, id=worker_id)
    with reported(request, f"{worker} and its devices are off the list. Their jobs stay in the history."):
        registry.unlist(worker)
        if worker.listed:
            record.note_for_server(request.auth, f"removed the worker {worker}")
    return listing.back_to(request, "workers")


@administrator_page
@require_POST
def set_grant(request: MemberRequest, device_id: int, team_id: int) -> HttpResponse:
    team = get_object_or_404(Team, id=team_id)
    if not (device := unless_gone(request, Device.with_retired.all(), device_id, DEVICE_GONE)):
        return listing.back_to(request, "workers")
    if "grant" in request.POST:
        device.teams.add(team)
        record.note_for_server(request.auth, f"granted {device} to {team}")
    else:
        registry.withdraw_grant(device, team)
        record.note_for_server(request.auth, f"took {device} from {team}")
    return listing.back_to(request, "workers")


def _program_in_clone() -> str:
    """Returns the full path of `edgeweb` if this server runs from a clone, where it is not on PATH. Otherwise ""."""
    program = Path(sys.executable).with_name("edgeweb")
    return str(program) if program.is_file() and (Path(sys.prefix).parent / "pyproject.toml").is_file() else ""
