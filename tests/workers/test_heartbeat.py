"""A worker's heartbeat keeps a task's lease only while the task's own reports can get through."""

import json
import threading

import httpx
import pytest

from edgeweb.protocol.tasks import ExecuteAssignment, Outcome, WorkerStatus
from edgeweb.sdk.client import Client
from tests.support import samples
from tests.support.waiting import wait_until
from workers.uplink.heartbeat import Heartbeat

LEASE_SECONDS = 1
STATUS = WorkerStatus(prepare_slots=1, backends=[samples.backend()], devices=[])


@pytest.fixture
def running(tmp_path):
    """Gives a heartbeat, its one task's reporter and the messages, for a server that answers reports as told."""
    messages, reply = [], {"status_code": 200, "json": {"cancel": False}}

    def answer(request):
        messages.append((route := request.url.path.rpartition("/")[2], body := json.loads(request.content)))
        return (
            httpx.Response(200, json={"renewed": list(body["attempts"])})
            if route == "advert"
            else httpx.Response(**reply)
        )

    client = Client("http://127.0.0.1", "token")
    client.http = httpx.Client(base_url=client.url, transport=httpx.MockTransport(answer))
    heartbeat = Heartbeat(client, LEASE_SECONDS)
    assignment = ExecuteAssignment.model_construct(task=7, attempt=2, lease_seconds=LEASE_SECONDS, device="phone")
    with heartbeat.keeping(assignment, tmp_path) as reporter:
        yield heartbeat, reporter, messages, reply
        reporter.abandon()
        reporter.finish(Outcome())


def test_a_silent_task_sends_nothing_and_ends_once_the_heartbeat_stops(running):
    heartbeat, reporter, messages, _ = running
    assert heartbeat.send(STATUS).renewed == [7]
    assert reporter.stop.wait(20)
    assert [route for route, _ in messages] == ["advert"]


@pytest.mark.parametrize("answer", [{"status_code": 403, "json": "A proxy's page"}, {"json": {"no": "reply of ours"}}])
def test_a_task_whose_reports_fail_is_stopped_and_loses_its_lease(running, answer, monkeypatch):
    monkeypatch.setattr(threading, "excepthook", lambda _: None)
    heartbeat, reporter, _, reply = running
    assert heartbeat.send(STATUS).renewed == [7]
    reply.update(answer)
    reporter.log("run", "A line")
    wait_until(lambda: not heartbeat.send(STATUS).renewed and reporter.stop.is_set(), seconds=20)


def test_a_task_whose_lines_do_not_get_through_counts_as_talking(running):
    heartbeat, reporter, messages, reply = running

    def talking():
        heartbeat.send(STATUS)
        return next(body for route, body in reversed(messages) if route == "advert")["talking_tasks"]

    assert talking() == 0
    reply.update(status_code=503, json="Too busy")
    reporter.log("run", "A line")
    assert talking() == 1
