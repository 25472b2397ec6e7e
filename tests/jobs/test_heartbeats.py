"""A worker's one heartbeat renews all its leases, and costs little when it brings no news."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from edgeweb.fleet import registry
from edgeweb.fleet.models import Device, Worker
from edgeweb.jobs.models import Task
from edgeweb.protocol.tasks import Finish, Outcome, Progress, backends_digest
from tests.support import samples
from tests.support.callers import ok
from tests.support.logs import log_text
from tests.support.scheduling import tick
from tests.support.stand_in import StandIn, let_pass


def beat(worker, attempts=None, **changes):
    status = worker.advert.model_copy(update={"attempts": attempts or {}, **changes})
    return ok(worker.api.post("/advert", status))


def test_it_renews_only_the_attempts_that_the_worker_names_and_holds(owner, stand_in, make_job):
    named, forgotten, outdated = (stand_in.held(make_job("preparing")).id for _ in range(3))
    other = StandIn("laptop", owner.team)
    for _ in range(3):
        let_pass(6)
        assert beat(stand_in, {named: 1, outdated: 0, 2**62: 1})["renewed"] == [named]
        assert beat(other, {forgotten: 1})["renewed"] == []
    let_pass(6)
    assert [task.id for task in Task.objects.filter(state="running")] == [named]


def test_a_cancel_reaches_the_worker_through_redis_and_through_its_heartbeat(owner, stand_in, make_job, monkeypatch):
    job, other, told = make_job("running"), make_job("preparing"), []
    monkeypatch.setattr("edgeweb.scheduling.notifier.notify_worker", lambda _, task: told.append(task.id))
    ok(owner.api.post(f"/jobs/{job.id}/cancel"))
    tick()
    cancelled, running = stand_in.held(job).id, stand_in.held(other).id
    assert (told, beat(stand_in, {cancelled: 1, running: 1})["renewed"]) == ([cancelled], [running])


def test_backends_are_needed_only_until_the_server_holds_them(owner, stand_in):
    assert beat(stand_in, backends=None)["backends_digest"] == backends_digest(stand_in.advert.backends)
    assert list(registry.backends()) == [samples.BACKEND]

    new = StandIn("laptop", owner.team)
    assert beat(new, backends=None)["backends_digest"] == ""
    assert not Worker.objects.get(name="laptop").is_online
    beat(new, backends=[samples.backend(id="other")])
    assert list(registry.backends()) == ["other", samples.BACKEND]


def test_more_devices_and_tasks_cost_it_no_more_queries(stand_in, make_job):
    def queries(count):
        stand_in.advertise(devices=[samples.host(), *(samples.phone(f"phone-{number}") for number in range(count))])
        attempts = {stand_in.held(make_job("preparing")).id: 1 for _ in range(count)}
        with CaptureQueriesContext(connection) as made:
            beat(stand_in, attempts)
        return [query["sql"].split()[0] for query in made if "SUM(" not in query["sql"]]

    assert queries(1) == queries(6)


def test_a_changed_reading_is_stored(stand_in):
    beat(stand_in, devices=[samples.host(), samples.phone(temperature_c=41.5)])
    assert Device.objects.get(hardware_id="phone-1").report.temperature_c == 41.5


def test_the_last_lines_may_come_with_the_outcome(stand_in, make_job):
    job = make_job("running")
    task = stand_in.held(job)
    last = Progress(attempt=1, offset=task.log_bytes, text="The last line\n")
    ok(stand_in.api.post(f"{task.path}/finish", Finish(attempt=1, outcome=Outcome(), progress=last)))
    assert log_text(job).splitlines()[-2] == "The last line"
