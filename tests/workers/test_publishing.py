"""Artifacts travel to the server while their job goes on."""

import threading

import httpx
import pytest

from edgeweb.sdk.client import Client
from tests.support.packing import written
from workers.host.context import Context
from workers.uplink.files import TaskFiles
from workers.uplink.sender import Sender


def test_files_arrive_in_order_even_if_the_task_fails_without_waiting_for_them():
    sender, has_gone_on, arrived = Sender(), threading.Event(), []
    sender.start(lambda: has_gone_on.wait(60) and arrived.append("first"))
    sender.start(lambda: arrived.append("second"))
    threading.Timer(0.1, has_gone_on.set).start()
    sender.close()
    assert arrived == ["first", "second"]


def test_a_failure_to_send_reaches_the_stage_that_waits():
    def send():
        raise ConnectionError

    sender = Sender()
    sender.start(send)
    with pytest.raises(ConnectionError):
        sender.wait()
    sender.close()


def test_uploads_that_meet_one_outage_log_one_line(tmp_path):
    names, all_failed, log, arrived = "abc", threading.Barrier(3, timeout=60), [], []

    def answer(request):
        if request.method == "POST":
            return httpx.Response(200, content=request.content)  # It lacks them all.
        if not log:
            all_failed.wait()
            raise httpx.ConnectError("Refused.")
        arrived.append(request.content.decode())
        return httpx.Response(200, json={})

    client = Client("http://127.0.0.1", "token")
    client.http = httpx.Client(base_url=client.url, transport=httpx.MockTransport(answer))
    paths = written(tmp_path, {name: name.encode() for name in names})
    files = TaskFiles(client, 1, tmp_path / "store", lambda _: None, Context(log.append))
    files.send_all(dict(zip(names, paths, strict=True)))
    assert sorted(arrived) == list(names)
    assert log == ["Waiting to move a file. The edgeweb server at http://127.0.0.1 did not answer: Refused."]
