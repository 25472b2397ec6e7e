"""100 simulated workers with 1,000 devices and 10,000 waiting jobs, against `serve` on PostgreSQL and Redis."""

import contextlib
import itertools
import multiprocessing
import statistics
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

import psutil

from benchmarks.lab import browsing, setting_up
from benchmarks.lab.simulation import Simulation
from benchmarks.measuring import Row, p95, shown
from edgeweb.sdk.client import Client

WORKERS, DEVICES_EACH, WAITING = 100, 10, 10_000
MEAN_JOB_SECONDS = 600
MEASURED_SECONDS = 120


def _keep_submitting(lab: setting_up.Lab, simulation: Simulation, stop: threading.Event) -> None:
    """Replaces each job that ends, so that the queue keeps its length."""
    clients = [Client(lab.server.url, token) for token in lab.people]
    submitted, requests = simulation.ended, itertools.cycle(itertools.product(clients, lab.requests))
    while not stop.wait(0.05):
        if submitted < simulation.ended:
            client, request = next(requests)
            client.post("/jobs", request)
            submitted += 1


def _cpu_seconds(process: psutil.Process) -> float:
    total = 0.0
    for each in (process, *process.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += sum(each.cpu_times()[:4])
    return total


def measure(scale: float) -> Iterator[Row]:
    workers, waiting = round(WORKERS * scale), round(WAITING * scale)
    with setting_up.running() as lab, setting_up.simulating(lab, workers, DEVICES_EACH, MEAN_JOB_SECONDS) as simulation:
        setting_up.fill_queue(lab, simulation, waiting)
        [(last,)], link = lab.sql("SELECT max(id) FROM jobs_job"), lab.server.sign_in_link()
        stop = threading.Event()
        submitter = threading.Thread(target=_keep_submitting, args=[lab, simulation, stop])
        server, started = psutil.Process(lab.server.process.pid), time.monotonic()
        cpu_before, ended_before = _cpu_seconds(server), simulation.ended
        simulation.forget_idle_times()
        psutil.cpu_percent()
        submitter.start()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as browser:
            times = browser.submit(browsing.page_times, lab.server.url, link, last, MEASURED_SECONDS).result()
        stop.set()
        submitter.join()
        cores, busy = (_cpu_seconds(server) - cpu_before) / (time.monotonic() - started), psutil.cpu_percent()
        idle, ended = simulation.idle_times(), simulation.ended - ended_before
        [(lost,)] = lab.sql("SELECT count(*) FROM jobs_task WHERE attempt > 1 OR (attempt = 1 AND state = 'waiting')")
        [(queued,)] = lab.sql("SELECT count(*) FROM jobs_task WHERE state = 'waiting'")
        [(passed,)] = lab.sql("SELECT count(*) FROM jobs_job WHERE verdict = 'pass'")
        assert passed > ended_before + ended, "The server refused some outcomes"
        lost += len(simulation.failures)
        if lost:
            print(*simulation.failures[:5], lab.server.output[-3000:], sep="\n", file=sys.stderr)
    size = f"{workers * DEVICES_EACH:,} devices"
    load = f"{ended} jobs ended; web processes {cores:.2f} cores, machine {busy:.0f}% busy"
    yield Row(f"Leases lost with {size}", "", load, str(lost), "0", not lost)
    what = f"A freed device is offered its next job, with {queued:,} waiting"
    is_met = p95(idle) <= 1 and queued > 0.99 * waiting
    yield Row(what, "", f"median {shown(statistics.median(idle))}", f"p95 {shown(p95(idle))}", "≤ 1 s", is_met)
    for title, own in times.items():
        median = f"median {shown(statistics.median(own))}"
        yield Row(f"{title}, with {size}", "", median, f"p95 {shown(p95(own))}", "p95 < 300 ms", p95(own) < 0.3)
