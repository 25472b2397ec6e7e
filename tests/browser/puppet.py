"""A fake worker on a real stack, which reports whatever a test tells it to. A real one cannot be paused mid-log."""

import contextlib
import json
import sqlite3

import httpx
from pydantic_core import to_jsonable_python

from edgeweb.protocol.tasks import ASSIGNMENT, WorkerStatus
from tests.support import samples
from tests.support.callers import Api, ok
from tests.support.stand_in import HeldTask
from tests.support.waiting import wait_until


class HttpApi(Api):
    def __init__(self, url, token):
        self.url, self.token = url, token

    def send(self, method, path, body=b"", content_type="application/json", **query):
        content = body if isinstance(body, bytes) else json.dumps(body, default=to_jsonable_python)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        options = {"trust_env": False, "verify": False, "timeout": 60}
        return httpx.request(method, self.url + path, content=content, headers=headers, params=query, **options)


class Puppet:
    """The only worker that offers `samples.BACKEND`. It sends no heartbeats, so its stack needs a long lease."""

    def __init__(self, stack):
        self.database = stack.home / "edgeweb.sqlite3"
        (team,) = self._row("SELECT name FROM teams_team ORDER BY id")
        self.api = HttpApi(f"{stack.url}/api/v1/worker", stack.manage("add_worker", "puppet", team))
        self.advertise(samples.phone())

    def advertise(self, *devices):
        ok(
            self.api.post(
                "/advert", WorkerStatus(prepare_slots=64, backends=[samples.backend()], devices=list(devices))
            )
        )

    def take(self, job_id):
        def claim():
            offered = self._row("SELECT id FROM jobs_task WHERE job_id IS ? AND state = 'offered'", job_id)
            response = offered and self.api.post(f"/tasks/{offered[0]}/claim")
            return response and response.is_success and response.json()

        return HeldTask(self.api, ASSIGNMENT.validate_python(wait_until(claim, f"an offer of job {job_id}")))

    def _row(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.database, timeout=20)) as database:
            return database.execute(query, values).fetchone()
