"""The running product on each database, with callers that race."""

import collections
import os
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import httpx
import psycopg
import pytest
from httpx_sse import connect_sse

from edgeweb.sdk.client import Client
from tests.support import models, postgresql, remote, samples
from tests.support.stack import ROOT, Stack
from tests.support.waiting import wait_until

JOBS = 12
# More than the server's pool has connections.
STREAMS = 30


@pytest.fixture(scope="module")
def new_database():
    with postgresql.running() as make:
        yield make


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def running(request):
    on_postgresql = request.param == "postgresql"
    env = {"DATABASE_URL": request.getfixturevalue("new_database")("product")} if on_postgresql else {}
    with Stack(env=env | {"EDGEWEB_METRICS_TOKEN": "scraper"}) as stack:
        assert (stack.home / "edgeweb.sqlite3").exists() != on_postgresql
        stack.version = remote.ready_version(stack)
        yield stack
        assert "Traceback" not in stack.output


def together(action, arguments):
    arguments = list(arguments)
    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(action, arguments))


def test_a_real_job_succeeds(running):
    job = running.deploy(models.small_cnn(running.folder / "cnn.onnx"))
    assert (job["status"], job["result"]["accuracy"]["verdict"]) == ("succeeded", "pass")
    assert job["id"] in [each["id"] for each in running.client.get("/jobs", search="cceed pass")]
    scrape = {"url": f"{running.url}/metrics", "headers": {"Authorization": "Bearer scraper"}, "trust_env": False}
    wait_until(lambda: 'job_seconds_count{state="pass"} 1.0' in httpx.get(**scrape, timeout=60).text, "the job's tally")


def test_one_file_sent_by_many_at_once_is_stored_once_and_whole(running):
    source = running.folder / "shared.bin"
    source.write_bytes(random.Random(0).randbytes(20_000_000))
    (sha256,) = set(together(running.client.upload, [source] * 4))
    assert [path.read_bytes() for path in running.home.glob(f"files/*/*/{sha256}")] == [source.read_bytes()]


def test_versions_added_at_once_get_a_number_each(running):
    def add(content):
        body = {"files": [{"name": "racing.onnx", "sha256": content}]}
        return running.client.post("/model-versions", body)["version"]

    hashes = [running.client.upload(models.small_cnn(running.folder / "racing.onnx", seed)) for seed in range(3)]
    numbers = together(add, hashes * 2)
    assert numbers[:3] == numbers[3:]
    assert sorted(numbers[:3]) == [1, 2, 3]
    wait_until(lambda: inspected(running, range(running.version, running.version + 4)), "the inspections")


def inspected(stack, versions):
    return all(stack.client.get(f"/model-versions/{version}")["status"] == "ready" for version in versions)


def test_racing_submits_claims_and_cancels_run_each_task_once_and_share_no_device(running):
    worker = remote.RemoteStandIn(running, [samples.phone(), samples.phone("phone-2")])
    jobs = together(lambda _: remote.submit(running, running.version), range(JOBS))
    claims, leases = [], collections.defaultdict(threading.Lock)

    def work():
        task = worker.claim_any(2 * JOBS + 10)
        if task is None:
            return not any(running.job(job)["status"] in ("queued", "running") for job in jobs)
        claims.append(task["task"])
        lease = leases[task.get("device") or task["task"]]
        assert lease.acquire(blocking=False), f"Two tasks hold {task['device']}"
        together(lambda _: worker.report(task, "progress", offset=0, text=f"{task['kind']} ran\n"), range(2))
        lease.release()
        worker.report(task, "finish", outcome={})
        return False

    def cancel_some():
        for job in jobs[::4]:
            running.client.post(f"/jobs/{job}/cancel")

    together(lambda act: act(), [cancel_some, *[lambda: wait_until(work, "the jobs to end")] * 4])
    worker.http.close()

    assert len(claims) == len(set(claims))
    for job in set(jobs) - set(jobs[::4]):
        lines = running.client.http.get(f"/jobs/{job}/log").text.splitlines()
        assert (running.job(job)["status"], lines[1:-1]) == ("succeeded", ["prepare ran", "execute ran"])
    assert {running.job(job)["status"] for job in jobs[::4]} <= {"cancelled", "succeeded"}


@pytest.mark.large
@pytest.mark.parametrize("running", ["postgresql"], indirect=True)
def test_a_task_that_a_frozen_server_has_locked_holds_up_no_other(running):
    remote.RemoteStandIn(running).http.close()
    with psycopg.connect(running.env["DATABASE_URL"]) as frozen:
        locked = remote.submit(running, running.version, run_on="none")
        frozen.execute("SELECT 1 FROM jobs_task WHERE job_id = %s FOR UPDATE", [locked])
        wait_until(lambda: "which another server has locked" in running.output, "the scheduler to pass it over")
        other = running.deploy(models.small_cnn(running.folder / "cnn.onnx"))
        assert (other["status"], running.job(locked)["status"]) == ("succeeded", "queued")
    running.client.post(f"/jobs/{locked}/cancel")


def test_open_streams_leave_the_database_to_others(running):
    remote.RemoteStandIn(running).http.close()
    job = remote.submit(running, running.version, run_on="none")
    all_open = threading.Barrier(STREAMS, action=lambda: running.client.post(f"/jobs/{job}/cancel"), timeout=60)

    def follow(_):
        with connect_sse(running.client.http, "GET", f"/jobs/{job}/events") as source:
            events = source.iter_sse()
            next(event for event in events if event.event == "state")
            all_open.wait()
            return list(events)[-1].json()["status"]

    assert set(together(follow, range(STREAMS))) == {"cancelled"}


@pytest.mark.large
def test_two_hundred_submissions_at_once_are_all_taken(running):
    remote.RemoteStandIn(running).http.close()
    start = threading.Barrier(200, timeout=120)

    def submit(_):
        client = Client(running.url, running.token)
        with client.http:
            start.wait()
            return remote.submit(SimpleNamespace(client=client), running.version, run_on="none")

    assert len(set(together(submit, range(200)))) == 200


def run_server_tests(database_url, *selection):
    argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *selection]
    finished = subprocess.run(argv, cwd=ROOT, env=os.environ | {"DATABASE_URL": database_url}, check=False)
    assert finished.returncode == 0


@pytest.mark.large
def test_jobs_and_models_behave_the_same_on_postgresql(new_database):
    selection = ("tests/jobs/test_scheduler.py", "tests/jobs/test_search_index.py", "tests/library")
    run_server_tests(new_database("subset"), *selection)


@pytest.mark.large
def test_all_of_the_server_behaves_the_same_on_postgresql(new_database):
    areas = [f"tests/{area}" for area in ("web", "teams", "storage", "library", "fleet", "jobs", "webhooks")]
    ignored = (__file__, "tests/web/test_memory.py", "tests/webhooks/test_running.py")
    run_server_tests(new_database("everything"), *areas, *(f"--ignore={path}" for path in ignored))


def test_racing_copies_of_a_request_make_one_job(running):
    body = {"model_version": running.version, "soc": "host", "backend": "onnxruntime-cpu", "run_on": "none"}
    before = len(running.client.get("/jobs", limit=500))
    answers = together(lambda _: running.client.post("/jobs", body, key="raced"), range(8))
    assert all(answer == answers[0] for answer in answers)
    assert len(running.client.get("/jobs", limit=500)) == before + 1


def test_the_client_asks_again_when_an_answer_is_lost_and_gets_the_same_job(running):
    body = {"model_version": running.version, "soc": "host", "backend": "onnxruntime-cpu", "run_on": "none"}
    client, made = Client(running.url, running.token), []

    def lose_the_first(response):
        response.read()
        made.append(response.json()["id"])
        if len(made) == 1:
            raise httpx.ReadError("The connection dropped.")

    client.http.event_hooks["response"].append(lose_the_first)
    job = client.create("/jobs", body)
    assert made == [job["id"]] * 2
