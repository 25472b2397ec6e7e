import importlib
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.signals import post_init
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from edgeweb.fleet.models import Device, Worker
from edgeweb.jobs import lifecycle
from edgeweb.jobs.models import Job, Task
from edgeweb.protocol.backends import Readiness
from edgeweb.protocol.results import Stage
from edgeweb.protocol.tasks import PROTOCOL
from edgeweb.scheduling import dispatch
from tests.support import samples
from tests.support.callers import ok, refusal
from tests.support.logs import apps_with_log_end, log_text
from tests.support.scheduling import tick
from tests.support.stand_in import StandIn, let_pass

DEVICE_FAULT = {"status": "failed", "findings": [samples.FINDING], "transient": True}


def now(job):
    tick()
    return Job.objects.get(id=job.id)


def test_jobs_take_turns_on_a_device_oldest_first(stand_in, make_job):
    running, second, third = make_job("running"), make_job("prepared"), make_job("prepared")
    assert now(second).waiting_for == "Bench (host-1), which is running another job. It is next in the queue."
    ok(stand_in.held(running).finish())
    stand_in.take(second)
    assert now(second).waiting_for == ""
    assert "another job" in now(third).waiting_for


def test_a_job_that_waits_does_not_hold_up_one_for_another_device(make_job):
    make_job("running"), make_job("prepared")
    assert make_job(soc="SM8650").status == "succeeded"


def test_a_job_that_names_a_device_waits_although_an_identical_one_is_free(stand_in, make_job):
    stand_in.advertise(devices=[samples.phone(), samples.phone("phone-2")])
    make_job("running", soc="SM8650", device="phone-2")
    assert "phone-2" in now(make_job("prepared", soc="SM8650", device="phone-2")).waiting_for
    assert make_job(soc="SM8650").device_data["hardware_id"] == "phone-1"


def test_a_full_worker_takes_no_more_prepares_but_still_inspects(owner, stand_in, make_job, make_version):
    stand_in.advertise(prepare_slots=1)
    make_job("preparing")
    waiting = make_job("queued")
    assert now(waiting).waiting_for == "a worker to finish other jobs. It is next in the queue."
    assert make_version("other").status == "ready"

    laptop = StandIn("laptop", owner.team)
    laptop.advertise(backends=[samples.backend(export=Readiness(ready=False))])
    assert now(waiting).tasks.get().state == "waiting"
    laptop.advertise(backends=[samples.backend()])
    laptop.take(waiting)


def test_a_simulated_job_holds_no_device(stand_in, make_job):
    stand_in.advertise(backends=[samples.backend(simulator=Readiness())])
    job = make_job(soc="SM8650", run_on="simulator")
    assert (job.ran_on, job.device_data) == ("simulator", None)


def test_an_offer_that_nobody_claims_is_made_again(stand_in, make_job, monkeypatch):
    job, rings = make_job("queued"), []
    monkeypatch.setattr(
        "edgeweb.scheduling.notifier.notify_worker", lambda worker, task: rings.append((worker, task.job))
    )
    let_pass(0), let_pass(1)
    assert rings == [(stand_in.row, job)]
    let_pass(6)
    assert rings == [(stand_in.row, job)] * 2
    assert stand_in.take(job).assignment.attempt == 1


def test_a_job_waits_for_an_unplugged_phone_over_a_night(stand_in, make_job):
    job = make_job("prepared", soc="SM8650")
    stand_in.advertise(devices=[])
    let_pass(86_400)
    assert "which is offline" in now(job).waiting_for
    stand_in.advertise(devices=[samples.phone()])
    stand_in.take(job)


def test_a_job_waits_while_the_devices_worker_lacks_the_backend(stand_in, make_job):
    job = make_job("prepared")
    stand_in.advertise(backends=[])
    assert now(job).waiting_for.startswith("Bench (host-1), whose worker, bench, lacks sample-cpu. It fails at ")


def test_a_job_fails_once_its_device_is_no_longer_the_teams(owner, make_job):
    job = make_job("prepared", soc="SM8650")
    owner.team.devices.clear()
    assert now(job).is_active
    let_pass(31)
    failed = now(job)
    assert (failed.status, failed.ran_on) == ("failed", "")
    assert failed.findings[0].items() >= {"id": "no-device", "stage": "check"}.items()


def test_a_board_that_drops_out_and_returns_is_still_leased(stand_in, make_job):
    stand_in.advertise(devices=[samples.board(soc="SA8295")])
    running, waiting = make_job("running", soc="SA8295"), make_job("prepared", soc="SA8295")
    stand_in.advertise(devices=[])
    stand_in.advertise(devices=[samples.board(soc="SA8295")])
    assert "another job" in now(waiting).waiting_for

    ok(stand_in.held(running).finish())
    stand_in.advertise(devices=[])
    assert not Device.objects.filter(hardware_id="board-1").exists()


def test_a_device_fault_is_retried_a_bounded_number_of_times(stand_in, make_job):
    job = make_job("prepared")
    for attempt in range(1, lifecycle.MAX_ATTEMPTS + 1):
        let_pass(3)
        task = stand_in.take(job)
        assert task.assignment.attempt == attempt
        ok(task.finish(**DEVICE_FAULT))
    assert (now(job).status, now(job).findings) == ("failed", [samples.FINDING.model_dump()])


def test_a_retry_that_succeeds_leaves_no_findings(stand_in, make_job):
    job = make_job("running")
    ok(stand_in.held(job).finish(**DEVICE_FAULT))
    assert now(job).status == "queued"
    let_pass(3)
    ok(stand_in.take(job).finish(transient=True))
    assert (now(job).status, now(job).findings) == ("succeeded", [])
    assert f"will be tried again. {samples.FINDING.cause}\n" in log_text(job)


def test_a_device_that_vanished_mid_job_and_stays_away_fails_it_with_that_cause(stand_in, make_job):
    job = make_job("running", soc="SM8650")
    stand_in.advertise(devices=[])
    ok(stand_in.held(job).finish(**DEVICE_FAULT))
    let_pass(31)
    assert now(job).findings == [samples.FINDING.model_dump()]


def test_a_silent_workers_task_goes_to_another_and_its_late_reports_are_refused(owner, stand_in, make_job):
    job = make_job("preparing")
    laptop = StandIn("laptop", owner.team)
    laptop.advertise()
    stand_in.fall_silent()
    tick(reap=False)
    assert job.tasks.get().state == "running"

    let_pass(0), let_pass(3)
    assert laptop.take(job).assignment.attempt == 2
    refusal(stand_in.held(job).log("export", "late"), 409)
    refusal(stand_in.held(job).finish(), 409)
    assert "The worker bench stopped answering" in log_text(job)


def test_a_heartbeat_that_beats_the_reaper_keeps_the_task(stand_in, make_job):
    job = make_job("preparing")
    stand_in.fall_silent()
    as_the_reaper_read_it = job.tasks.get()
    ok(stand_in.held(job).progress())
    with pytest.raises(lifecycle.Stale):
        lifecycle.lose(as_the_reaper_read_it)
    ok(stand_in.held(job).finish())


def test_a_failure_without_findings_still_names_a_cause_and_a_stage(stand_in, make_job):
    job = make_job("prepared")
    task = stand_in.take(job)
    ok(task.progress(stages=[Stage(name="push", status="failed"), Stage(name="run", status="skipped")]))
    ok(task.finish(status="failed"))
    assert now(job).findings[0].items() >= {"owner": "bug", "stage": "push"}.items()
    assert now(job).ran_on == ""


@pytest.mark.parametrize("state", ["queued", "prepared"])
def test_a_job_that_no_worker_has_begun_is_cancelled_at_once(teammate, stand_in, make_job, state):
    job = make_job(state)
    tick()
    offered = job.tasks.get(state=Task.State.OFFERED)
    assert ok(teammate.api.post(f"/jobs/{job.id}/cancel"))["status"] == "cancelled"
    refusal(stand_in.api.post(f"/tasks/{offered.id}/claim"), 409)


@pytest.mark.parametrize("state", ["preparing", "running"])
@pytest.mark.parametrize("outcome", [{"status": "cancelled"}, {"status": "succeeded"}, DEVICE_FAULT])
def test_a_running_job_is_cancelled_once_its_worker_has_stopped(owner, stand_in, make_job, state, outcome):
    job = make_job(state)
    task = stand_in.held(job)
    assert ok(task.progress()) == {"cancel": False}
    assert ok(owner.api.post(f"/jobs/{job.id}/cancel"))["status"] == "running"
    assert ok(task.progress()) == {"cancel": True}
    ok(task.finish(**outcome))
    assert (now(job).status, now(job).findings) == ("cancelled", [])


def test_one_damaged_job_does_not_stop_the_others(stand_in, make_job, caplog):
    damaged = make_job("prepared")
    Job.objects.filter(id=damaged.id).update(target_data={})
    assert make_job().status == "succeeded"
    assert "The scheduler failed on execute task" in caplog.text


@pytest.mark.parametrize("excuse", ["restart", "maintenance", "worker away", "worker's fault", "came back"])
def test_a_retry_keeps_waiting_if_its_device_was_not_at_fault(stand_in, make_job, excuse):
    job = make_job("running", soc="SM8650")
    stopped = samples.FINDING.model_copy(update={"id": "worker-stopped"})
    ok(stand_in.held(job).finish(**DEVICE_FAULT | ({"findings": [stopped]} if excuse == "worker's fault" else {})))
    if excuse == "came back":
        Worker.objects.update(draining=True)
        let_pass(3)
        Worker.objects.update(draining=False)
    stand_in.advertise(devices=[])
    Device.objects.update(in_maintenance=excuse == "maintenance")
    if excuse == "worker away":
        stand_in.fall_silent()
    Task.objects.update(touched_at=timezone.now() - timedelta(hours=1))
    tick(reap=excuse != "restart")
    assert Job.objects.get(id=job.id).is_active


@pytest.mark.parametrize("fault", ["deaf", "disk"])
def test_a_task_moves_from_a_silent_or_failing_worker_to_another(owner, stand_in, make_job, fault):
    job = make_job("queued" if fault == "deaf" else "preparing")
    tick()
    if fault == "disk":
        full = samples.FINDING.model_copy(update={"id": "worker-disk-full"})
        ok(stand_in.held(job).finish(**DEVICE_FAULT | {"findings": [full]}))
    StandIn("laptop", owner.team).advertise()
    let_pass(6)
    assert job.tasks.get().worker.name == "laptop"


def test_a_worker_for_devices_only_runs_what_another_prepares(owner, stand_in, make_job, version):
    job = make_job("prepared")
    stand_in.advertise(prepare_slots=0)
    other, queued = owner.add_version("other", samples.onnx("other")), make_job("queued", version=version)
    stand_in.take(job)
    assert [other.tasks.get().state, queued.tasks.get().state] == ["waiting", "waiting"]


@pytest.mark.parametrize("route", ["/hello", "/advert"])
@pytest.mark.parametrize("named", [{"protocol": PROTOCOL - 1}, {}])
def test_an_old_worker_is_told_to_upgrade_whatever_else_it_sends(stand_in, make_job, route, named):
    job = make_job("queued")
    finding = refusal(stand_in.api.post(route, {"backends": "in an earlier form", **named}))
    assert (finding["id"], finding["fix"].startswith("Upgrade edgeweb on the worker")) == ("worker-version", True)
    assert "come online" in now(job).waiting_for


def test_a_job_that_the_first_protocol_prepared_is_prepared_again(stand_in, make_job):
    job = make_job("running")
    importlib.import_module("edgeweb.jobs.migrations.0003_prepare_again").prepare_again(apps_with_log_end(), None)
    let_pass(3)
    stand_in.advance(job, "succeeded")
    assert now(job).status == "succeeded"
    assert log_text(job).count("The run stage is running") == 2


@pytest.mark.parametrize("state", ["queued", "prepared"])
def test_a_longer_queue_costs_a_pass_no_more_queries(stand_in, make_job, state):
    def queries_with_more(count):
        for _ in range(count):
            make_job(state)
        tick()
        with CaptureQueriesContext(connection) as queries:
            tick()
        return len(queries)

    make_job("running")
    if state == "queued":
        stand_in.advertise(prepare_slots=1)
        make_job("preparing")
    assert queries_with_more(1) == queries_with_more(5)


def test_dispatching_loads_neither_busy_devices_nor_the_tasks_that_wait_for_them(stand_in, make_job):
    make_job("running")
    for _ in range(3):
        make_job("prepared")
    tick()
    loaded = []

    def note(sender, **_):
        loaded.append(sender)

    post_init.connect(note)
    try:
        assert dispatch.offer_waiting_tasks()
    finally:
        post_init.disconnect(note)
    assert loaded == []


def test_devices_that_come_free_together_go_to_people_in_turn(teammate, stand_in, make_job):
    stand_in.advertise(devices=[samples.phone(f"phone-{number}") for number in range(4)])
    Device.objects.update(in_maintenance=True)
    own = [make_job("prepared", soc="SM8650") for _ in range(4)]
    theirs = [make_job("prepared", soc="SM8650", by=teammate) for _ in range(3)]
    Device.objects.update(in_maintenance=False)
    tick()
    offered = Task.objects.filter(state=Task.State.OFFERED).order_by("id")
    assert [task.job for task in offered] == [*own[:2], *theirs[:2]]


def test_one_damaged_device_does_not_stop_the_others(stand_in, make_job, caplog):
    stand_in.advertise(devices=[samples.phone(), samples.phone("phone-2")])
    job = make_job("prepared", soc="SM8650")
    Device.objects.filter(hardware_id="phone-1").update(report_data={"soc": "SM8650"})
    assert stand_in.take(job).assignment.device == "phone-2"
    assert "The scheduler failed on device" in caplog.text
