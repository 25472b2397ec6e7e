"""Finds a free worker or device for a task, or else what the task must wait for."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Exists, OuterRef, QuerySet

from edgeweb.fleet import registry
from edgeweb.fleet.models import Device, Worker, having_soc, lease_cutoff
from edgeweb.jobs.models import Task
from edgeweb.jobs.queue import waits
from edgeweb.jobs.queue.isolation import isolated
from edgeweb.jobs.queue.lines import Need
from edgeweb.jobs.queue.waits import Availability, Wait
from edgeweb.jobs.submitting import placement
from edgeweb.protocol.backends import Part
from edgeweb.protocol.deployments import Placement, Target
from edgeweb.protocol.devices import ANY_ARM64_SOC
from edgeweb.teams.models import Member

# Of the tasks that execute, only those on a simulator take a worker's slot.
_SLOTS: dict[str, int] = {Task.Kind.INSPECT: 2, Task.Kind.PREVIEW: 1, Task.Kind.EXECUTE: 1}


@dataclass(frozen=True)
class Blocked:
    wait: Wait
    # The ids of the devices, or else workers, that are only busy: those for which the task stands in line.
    busy: frozenset[int] = frozenset()


class Capacity:
    """The workers and devices at one moment, less what has been given out since. Each is read when first needed."""

    def __init__(self, needs: Iterable[Need], *, only_free: bool = False) -> None:
        """With `only_free` it leaves out the devices that no task could have, and so cannot tell why one waits."""
        socs = {need.target.soc for need in needs if need.target and need.is_for_device}
        self._wanted = Device.objects.filter(having_soc(socs))
        self._only_free = only_free
        self._matches: dict[object, list[Device]] = {}
        self._waits: dict[object, Wait | None] = {}

    @cached_property
    def _workers(self) -> list[Worker]:
        return list(Worker.objects.defer("backends_data").order_by("id"))

    @cached_property
    def _busy_slots(self) -> collections.Counter[tuple[int | None, str]]:
        return collections.Counter(Task.objects.filter(state__in=Task.HELD, device=None).values_list("worker", "kind"))

    @cached_property
    def _leased(self) -> set[int]:
        return set() if self._only_free else set(_leases().values_list("device", flat=True))

    @cached_property
    def _devices(self) -> dict[tuple[int, str], list[Device]]:
        """By each team that has them, and each SoC that they may count as."""
        wanted = self._wanted
        if self._only_free:
            in_use = {"in_maintenance": False, "worker__draining": False, "worker__last_seen__gt": lease_cutoff()}
            wanted = wanted.filter(~Exists(_leases().filter(device=OuterRef("id"))), attached=True, **in_use)
        devices = {device.id: device for device in registry.with_workers(wanted)}
        grants = Device.teams.through.objects.filter(device__in=list(devices)).order_by("device_id")
        found = collections.defaultdict(list)
        for team_id, device_id in grants.values_list("team", "device"):
            with isolated(f"device {device_id}"):
                for soc in {devices[device_id].report.soc or ANY_ARM64_SOC, ANY_ARM64_SOC}:
                    found[team_id, soc].append(devices[device_id])
        return found

    def load(self, worker: Worker, kind: str) -> int:
        return self._busy_slots[worker.id, kind]

    def take_slot(self, worker: Worker, kind: str) -> None:
        self._busy_slots[worker.id, kind] += 1

    def take_device(self, device: Device) -> None:
        self._leased.add(device.id)

    def has_room_for(self, need: Need) -> bool:
        """Whether the task could start now. It is quicker than finding out why not."""
        if need.is_for_device:
            return any(self._wait_for(it, need) is None for it in self._matching(need) if it.id not in self._leased)
        return any(self._has_slot(it, need.kind) and not _missing_requirement(it, need) for it in self._workers)

    def device_for(self, need: Need) -> Device | Blocked:
        assert need.target
        found: dict[int, Wait] = {}
        for device in sorted(self._matching(need), key=lambda it: it.id in self._leased):
            if (wait := self._wait_for(device, need)) is None:
                return device
            found[device.id] = wait
        best = min(found.values(), key=_soonest, default=None) or waits.for_lost_device(need.target)
        return Blocked(best, frozenset(id for id, wait in found.items() if wait.availability == Availability.BUSY))

    def _matching(self, need: Need) -> list[Device]:
        assert need.target
        target = need.target
        if (key := (need.team_id, target.soc, target.platform, target.runs_on, target.device)) not in self._matches:
            granted = self._devices.get((need.team_id, target.soc), ())
            self._matches[key] = [device for device in granted if placement.matches(device, target)]
        return self._matches[key]

    def _wait_for(self, device: Device, need: Need) -> Wait | None:
        # Only a reservation tells one person from another, so a team's lines mostly share their answers.
        asker = (need.backend, need.team_id, need.user_id if device.reserved_by_id else None)
        if (key := (device.id, is_leased := device.id in self._leased, asker)) not in self._waits:
            self._waits[key] = waits.for_device(device, *asker, is_leased=is_leased)
        return self._waits[key]

    def _has_slot(self, worker: Worker, kind: str) -> bool:
        has_room = self.load(worker, kind) < _slots(worker, kind)
        return has_room and worker.is_online and not (worker.draining or worker.revoked)

    def workers_for(self, need: Need) -> list[Worker] | Blocked:
        enrolled = [worker for worker in self._workers if not worker.revoked]
        lacks = {worker: _missing_requirement(worker, need) for worker in enrolled}
        able = [worker for worker in enrolled if not lacks[worker]]
        online = [worker for worker in able if worker.is_online]
        willing = [worker for worker in online if not worker.draining]
        if free := [worker for worker in willing if self._has_slot(worker, need.kind)]:
            return free
        if willing:
            return Blocked(waits.for_busy_workers(), frozenset(worker.id for worker in willing))
        if online:
            return Blocked(waits.for_drained_worker(online[0]))
        # What a worker can do is not known until it has joined.
        if absent := able or [worker for worker in enrolled if not (worker.is_online or worker.backends_digest)]:
            return Blocked(waits.for_absent_worker(absent[0]))
        if not enrolled:
            return Blocked(waits.for_any_worker(were_revoked=bool(self._workers)))
        reading = "preview a data set" if need.kind == Task.Kind.PREVIEW else "inspect a model"
        work = f"take this {need.backend} job" if need.target else reading
        return Blocked(waits.for_able_worker(work, list(lacks.values())))


@dataclass(frozen=True)
class Forecast:
    """What a job would find if it were submitted now."""

    device: Device | None  # One that is free.
    wait: Wait | None  # The worst that the job would meet.


def forecast(member: Member, request: Placement, target: Target) -> Forecast:
    """Predicts which device a job would get, and what it would wait for, if the member started it now."""
    backend = placement.require_backend(request.backend)
    options = placement.settle_options(backend, request.options)
    kinds = [Task.Kind.EXECUTE, Task.Kind.PREPARE] if target.runs_on else [Task.Kind.PREPARE]
    needs = [
        Need(
            kind=kind,
            target=target,
            backend=backend.id,
            options=options,
            team_id=member.team_id,
            user_id=member.user_id,
        )
        for kind in kinds
    ]
    capacity = Capacity(needs)
    found = [capacity.device_for(need) if need.is_for_device else capacity.workers_for(need) for need in needs]
    ahead = [each.wait for each in found if isinstance(each, Blocked)]
    device = found[0] if isinstance(found[0], Device) else None
    return Forecast(device, max(ahead, key=lambda wait: wait.availability, default=None))


def _leases() -> QuerySet[Task]:
    return Task.objects.filter(state__in=Task.HELD, device__isnull=False)


def _soonest(wait: Wait) -> tuple[Availability, float, int]:
    return wait.availability, wait.ends_at.timestamp() if wait.ends_at else 0, wait.device.id if wait.device else 0


def _missing_requirement(worker: Worker, need: Need) -> str:
    """Returns why the worker cannot do the task, going by its last status report, or "" if it can."""
    if not worker.prepare_slots:
        return f"The worker {worker} only serves its devices."
    if need.target is None:
        return ""
    backend = worker.backends.get(need.backend)
    if backend is None:
        return f"The worker {worker} does not have {need.backend}."
    # An option may name what only some workers have, such as an SDK.
    for option in backend.options:
        if option.choices and (value := need.options.get(option.name, option.default)) not in option.choices:
            return f"The worker {worker} does not have {value} for {option.name}."
    parts: list[Part] = ["export"] if need.kind == Task.Kind.PREPARE else []
    if need.target.runs_on:
        parts.append("simulator" if need.target.runs_on == "simulator" else "device")
    for part in parts:
        if not (readiness := backend.readiness(part, need.options, need.target.platform, need.target.soc)).ready:
            return f"On the worker {worker}, {need.backend} is not ready. {readiness.missing}".strip()
    return ""


def _slots(worker: Worker, kind: str) -> int:
    return worker.prepare_slots if kind == Task.Kind.PREPARE else _SLOTS[kind]
