"""An exported model's files travel to the server while its job goes on."""

import threading
import time
from types import SimpleNamespace

import pytest

from edgeweb.protocol.results import Result
from tests.support.packing import written
from workers.workloads.graph_exporter import GraphExporter


def publish_with(send, folder):
    """Returns an exporter whose files go to `send`, and a function that publishes one graph."""
    attempt = SimpleNamespace(outcome=SimpleNamespace(), publish=send)
    exporter = GraphExporter(attempt, None, None, SimpleNamespace(versions={}))
    [model] = written(folder, {"model.onnx": b"weights"})
    graph = SimpleNamespace(export=SimpleNamespace(delegation=None, versions={}), files={"": model}, folder=folder)
    return exporter, lambda: exporter.publish({"main": graph}, Result(precision="fp32"))


def test_a_later_failure_does_not_lose_the_exported_files(tmp_path):
    has_gone_on, arrived = threading.Event(), []

    def send(path, prefix):
        assert has_gone_on.wait(60)
        time.sleep(0.1)
        arrived.append(path.name)

    def job():
        with exporter.publishing():
            publish()
            has_gone_on.set()
            raise ValueError("a later step")

    exporter, publish = publish_with(send, tmp_path)
    with pytest.raises(ValueError, match="a later step"):
        job()
    assert arrived == ["model.onnx"]


def test_a_failure_to_send_the_exported_files_fails_the_job(tmp_path):
    def send(path, prefix):
        raise ConnectionError

    exporter, publish = publish_with(send, tmp_path)
    with pytest.raises(ConnectionError), exporter.publishing():
        publish()
