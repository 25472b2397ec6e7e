"""Short jobs on four virtual boards, all submitted at once: how much of the time the boards or the cores are busy."""

import time
from collections.abc import Iterator

import psutil

from benchmarks.measuring import Row, memory_growth, memory_row, shown, succeeded
from edgeweb.sdk import jobs
from tests.support.models import small_cnn
from tests.support.stack import Stack

_BOARDS = 4


def measure(scale: float) -> Iterator[Row]:
    count = int(200 * scale)
    with Stack(boards=["arm64:linux"] * _BOARDS) as stack:
        request = succeeded(stack.deploy(small_cnn(stack.folder / "cnn.onnx"), "--soc=arm64", "--runs=5"))["request"]
        with memory_growth({"server": stack.server_pid, "worker": stack.worker_pid}) as growth:
            started = time.perf_counter()
            psutil.cpu_percent()
            for _ in range(count):
                stack.client.post("/jobs", request)
            while any(stack.client.get("/jobs", status=status, limit=1) for status in ("queued", "running", "queued")):
                time.sleep(0.5)
            cores, seconds = psutil.cpu_percent() / 100, time.perf_counter() - started
        stages = [stage for job in jobs.newest(stack.client, {}, count) for stage in succeeded(job)["stages"]]
    running = sum(stage["seconds"] for stage in stages if stage["name"] == "run")
    boards = running / _BOARDS / seconds
    what, figure = f"{count:,} jobs on {_BOARDS} boards", f"boards {boards:.0%}, cores {cores:.0%}"
    yield Row(what, f"{shown(running)} of runs", shown(seconds), figure, "either ≥ 85%", max(boards, cores) >= 0.85)
    yield memory_row(what, growth)
