"""Artifacts travel to the server while their job goes on."""

import threading

import pytest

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
