"""Transfers stream. `pytest -s` shows the figures."""

import contextlib
import re
from pathlib import Path

import pytest

from edgeweb.common.units import format_size
from tests.support import remote
from tests.support.stack import Stack
from tests.support.waiting import wait_until

FILE_BYTES = 10**9
ALLOWED_BYTES = 100 * 10**6


def memory(pid, field):
    return 1024 * int(re.search(rf"{field}:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())[1])


@contextlib.contextmanager
def adding_little(stack, transfer):
    pid = stack.server_pid
    before = memory(pid, "VmRSS")
    yield
    added = memory(pid, "VmHWM") - before
    print(f"The {transfer} added {format_size(added)} to the server's {format_size(before)}")
    assert added < ALLOWED_BYTES


@pytest.mark.large
def test_a_gigabyte_goes_in_and_out_in_little_memory():
    with Stack() as stack:
        source, copy = stack.folder / "source.bin", stack.folder / "copy.bin"
        with source.open("wb") as sparse:
            sparse.truncate(FILE_BYTES)
        version = remote.ready_version(stack)

        with adding_little(stack, "upload"):
            sha256 = stack.client.upload(source)

        worker = remote.RemoteStandIn(stack)
        job = remote.submit(stack, version, run_on="none")
        task = wait_until(lambda: worker.claim_any(2), "the job's task")
        worker.report(task, "finish", outcome={"artifacts": [{"name": "big.bin", "sha256": sha256}]})
        worker.http.close()
        # A new server, so that the download cannot hide in memory that the upload left behind.
        stack.stop()
        stack.start()

        with adding_little(stack, "download"):
            stack.client.download(f"/jobs/{job}/artifacts/big.bin", copy, sha256)
        assert copy.stat().st_size == FILE_BYTES
