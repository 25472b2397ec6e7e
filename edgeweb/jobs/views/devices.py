"""The devices page: each one's state, who has it and what waits for it."""

from dataclasses import dataclass

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.vary import vary_on_headers

from edgeweb.common.findings import Problem
from edgeweb.fleet import listing, pairing, registry
from edgeweb.fleet.models import Device, Worker, lease_cutoff
from edgeweb.fleet.views.devices import RESERVATION_HOURS
from edgeweb.jobs import selftests
from edgeweb.jobs.models import Job, Task
from edgeweb.jobs.queue import lines
from edgeweb.jobs.submitting import placement
from edgeweb.teams.access import MemberRequest, member_page
from edgeweb.teams.models import Member
from edgeweb.web.messages import report_refusal

_PAGE_SIZE = 24
_JOBS_NAMED = 5


@dataclass(frozen=True)
class Waiting:
    job_ids: list[int]  # The oldest.
    more: int


class _Queue:
    """A team's jobs that wait for a device."""

    def __init__(self, team_id: int) -> None:
        every = lines.of(lines.waiting())
        self._lines = [line for line in every if line.need.is_for_device and line.need.team_id == team_id]
        self._found: dict[tuple[str, ...], Waiting] = {(): Waiting([], 0)}

    def of(self, device: Device) -> Waiting:
        own = [line for line in self._lines if line.need.target and placement.matches(device, line.need.target)]
        if (keys := tuple(line.key for line in own)) not in self._found:
            oldest = list(
                lines.waiting().filter(line__in=keys).order_by("id").values_list("job", flat=True)[:_JOBS_NAMED]
            )
            self._found[keys] = Waiting(oldest, max(sum(line.length for line in own) - len(oldest), 0))
        return self._found[keys]


@dataclass(frozen=True)
class DeviceUsage:
    """Who is using a device or waiting for it. Another team's use shows only as `is_busy_elsewhere`."""

    job: Job | None
    holder: str
    reserver: Member | None
    is_busy_elsewhere: bool
    waiting: Waiting
    may_maintain: bool
    self_test: selftests.Progress | None


@member_page
@vary_on_headers("HX-Request")
def page(request: MemberRequest) -> HttpResponse:
    team = request.auth.team
    listed = listing.page_of(request, registry.devices_of(team), _PAGE_SIZE, listing.texts_of_devices)
    shown = listed["page"]
    held = lines.with_jobs(Task.objects.filter(device__in=[device.id for device in shown]))
    running = {task.device_id: task.job for task in held.select_related("job__created_by")}
    queue = _Queue(team.id)
    tested = selftests.of_team(team)

    def usage_of(device: Device) -> DeviceUsage:
        job, reserver = running.get(device.id), device.reserver
        teams = [job and job.team_id, reserver and reserver.team_id, device.is_held and device.held_for_id]
        return DeviceUsage(
            job=job if teams[0] == team.id else None,
            reserver=reserver if teams[1] == team.id else None,
            holder=device.held_by if device.is_held and device.held_for_id == team.id else "",
            is_busy_elsewhere=any(each and each != team.id for each in teams),
            waiting=queue.of(device),
            may_maintain=device.may_be_maintained_by(request.auth),
            self_test=tested.get(device.id),
        )

    context = {
        "devices": [(device, usage_of(device)) for device in shown],
        **listed,
        "spans": RESERVATION_HOURS,
        "pairings": pairing.recent() if request.auth.is_administrator else (),
        "workers": Worker.objects.filter(last_seen__gt=lease_cutoff()).defer("backends_data").order_by("name"),
    }
    return render(request, "devices/list.html" if request.headers.get("HX-Request") else "devices/page.html", context)


@member_page
@vary_on_headers("HX-Request")
def self_test(request: MemberRequest, device_id: int) -> HttpResponse:
    """Shows the team's last self-test of a device. Whoever may start jobs on the device may start another."""
    device = get_object_or_404(registry.devices_of(request.auth.team), id=device_id)
    if request.method == "POST":
        try:
            selftests.start(request.auth, device)
        except Problem as refusal:
            report_refusal(request, refusal)
        return redirect("self-test", device.id)
    context = {"device": device, "progress": selftests.of_team(request.auth.team).get(device.id)}
    return render(request, f"devices/{'trials' if request.headers.get('HX-Request') else 'selftest'}.html", context)
