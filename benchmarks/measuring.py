"""What the benchmarks share."""

import contextlib
import os
import shutil
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import Page, sync_playwright

from edgeweb.common import environment
from tests.support.browsers import launch
from tests.support.fixtures import HUB, MAKERS, run_in
from tests.support.stack import Stack


@dataclass(frozen=True)
class Row:
    what: str
    baseline: str
    ours: str
    figure: str
    target: str
    met: bool

    def __str__(self) -> str:
        cells = [self.what, self.baseline, self.ours, self.figure, self.target, "yes" if self.met else "**no**"]
        return f"| {' | '.join(cells)} |"


def shown(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.1 else 1}f} ms"


def ratio_row(what: str, baseline: float, ours: float, most: float) -> Row:
    return Row(what, shown(baseline), shown(ours), f"{ours / baseline:.2f}×", f"≤ {most:g}×", ours <= baseline * most)


def time_row(what: str, ours: float, most: float) -> Row:
    return Row(what, "", shown(ours), "", f"≤ {most:g} s", ours <= most)


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_turns(rounds: int, *works: Callable[[], object]) -> list[list[float]]:
    """Returns each function's times. They take turns, so that a slow period of the machine affects all alike."""
    return [list(times) for times in zip(*([seconds_of(work) for work in works] for _ in range(rounds)), strict=True)]


def p95(values: Sequence[float]) -> float:
    return statistics.quantiles(values, n=20)[-1]


def succeeded(job: dict[str, Any]) -> dict[str, Any]:
    if job["status"] != "succeeded":
        sys.exit(f"A job did not succeed: {job['findings']}")
    return job


def run_script(stack: Stack, script: str, **variables: str) -> str:
    """Runs a file of scripts/ inside the server's Django, and returns what it printed."""
    code = Path(__file__).with_name("scripts").joinpath(script).read_text()
    finished = stack.cli("manage", "shell", "--verbosity=0", "--command", f"exec({code!r}, {{}})", env=variables)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def pretrained_models() -> Path:
    """The folder that makers/pretrained_models.py filled. It is kept beside the toolkits."""
    folder = environment.toolkits() / "benchmark-models"
    if not (folder / "minilm.onnx").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        variables = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
        run_in(HUB, MAKERS / "pretrained_models.py", folder, env=variables)
    return folder


def random_file(path: Path, size: int) -> Path:
    block = os.urandom(1_000_000)  # Longer than any window of adb's compression.
    with path.open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
        os.fsync(file.fileno())
    return path


@contextlib.contextmanager
def signed_in_page(stack: Stack) -> Iterator[Page]:
    with sync_playwright() as playwright:
        page = launch(playwright).new_page(base_url=stack.url)
        page.goto(stack.sign_in_link())
        yield page


@contextlib.contextmanager
def memory_growth(pids: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """Fills in how far each process's resident bytes rose."""
    processes = {name: psutil.Process(pid) for name, pid in pids.items()}
    before = {name: process.memory_info().rss for name, process in processes.items()}
    growth, done = dict.fromkeys(pids, 0), threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            for name, process in processes.items():
                growth[name] = max(growth[name], process.memory_info().rss - before[name])

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield growth
    finally:
        done.set()
        watcher.join()


def memory_row(what: str, growth: Mapping[str, int]) -> Row:
    each = ", ".join(f"{name} {size / 1e6:.0f} MB" for name, size in growth.items())
    return Row(f"{what}: more memory", "", each, "", "< 100 MB", max(growth.values()) < 100e6)
