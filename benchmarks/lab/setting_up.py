"""Starts the server, records one real job for the simulated workers to replay, and fills the queue."""

import contextlib
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.lab.simulation import SOCS, Recording, Simulation
from benchmarks.measuring import run_script, succeeded
from edgeweb.protocol.backends import BackendInfo
from edgeweb.protocol.results import Result
from edgeweb.sdk.client import Client
from tests.support import postgresql
from tests.support.models import small_cnn
from tests.support.production import Launched
from tests.support.services import Valkey
from tests.support.waiting import wait_until

PEOPLE = 10
_PATIENCE_SECONDS = 600


@dataclass
class Lab:
    server: Launched
    database_url: str
    people: list[str] = field(default_factory=list)  # Their tokens.
    requests: list[dict[str, Any]] = field(default_factory=list)  # One for each SoC.

    def sql(self, query: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.database_url, autocommit=True) as database:
            cursor = database.execute(query)
            return cursor.fetchall() if cursor.description else []

    def wait_for_tasks(self, condition: str, count: int) -> None:
        query = f"SELECT count(*) FROM jobs_task WHERE kind = 'execute' AND {condition}"
        wait_until(
            lambda: self.sql(query)[0][0] >= count, f"{count} tasks with {condition}", _PATIENCE_SECONDS, pause=1
        )


@contextlib.contextmanager
def running() -> Iterator[Lab]:
    with postgresql.running(fsync=True) as new_database, tempfile.TemporaryDirectory() as folder:
        database_url = new_database("lab")
        with (
            Valkey(Path(folder)) as redis,
            Launched("serve", env={"DATABASE_URL": database_url, **redis.variables}) as server,
        ):
            yield Lab(server, database_url)


def _record(lab: Lab) -> Recording:
    server = lab.server
    joining = {"EDGEWEB_URL": server.url, "EDGEWEB_WORKER_TOKEN": server.manage("add_worker", "real", "default")}
    with server.beside("worker", **joining, EDGEWEB_HOME=str(server.folder / "worker")):
        wait_until(lambda: server.client.get("/devices"), "the worker", _PATIENCE_SECONDS)
        job = succeeded(server.deploy(small_cnn(server.folder / "cnn.onnx")))
    lab.requests = [job["request"] | {"soc": soc} for soc in SOCS]
    [(handover,)] = lab.sql("SELECT handover FROM jobs_task WHERE kind = 'execute'")
    return Recording(
        backends=list(map(BackendInfo.model_validate, server.client.get("/backends"))),
        log=server.client.http.get(f"/jobs/{job['id']}/log").text,
        handover=handover,
        result=Result.model_validate(job["result"]),
    )


@contextlib.contextmanager
def simulating(lab: Lab, workers: int, devices_each: int, mean_job_seconds: float) -> Iterator[Simulation]:
    recording = _record(lab)
    tokens = json.loads(run_script(lab.server, "many_members.py", WORKERS=str(workers), PEOPLE=str(PEOPLE)))
    lab.people, folder = tokens["people"], lab.server.folder / "simulation"
    with Simulation(lab.server.url, tokens["workers"], devices_each, recording, mean_job_seconds, folder) as simulation:
        count = workers * devices_each
        wait_until(lambda: lab.sql("SELECT count(*) FROM fleet_device")[0][0] > count, "the devices", pause=1)
        yield simulation


def fill_queue(lab: Lab, simulation: Simulation, waiting: int) -> None:
    """Submits a job for each person and SoC, and copies those in the database, since submitting all would take long.

    Returns once the devices are busy, and every other job has been told its place.
    """
    lab.sql("UPDATE fleet_device SET in_maintenance = true")
    for token in lab.people:
        client = Client(lab.server.url, token)
        for request in lab.requests:
            client.post("/jobs", request)
    lab.wait_for_tasks("state = 'waiting'", len(lab.people) * len(lab.requests))
    run_script(lab.server, "many_waiting.py", JOBS=str(waiting + simulation.devices))
    lab.sql("ANALYZE; UPDATE fleet_device SET in_maintenance = false")
    # A few are always between two jobs.
    lab.wait_for_tasks("state = 'running'", round(0.995 * simulation.devices))
    lab.wait_for_tasks("(state <> 'waiting' OR obstacle = 'device-busy')", waiting + simulation.devices)
