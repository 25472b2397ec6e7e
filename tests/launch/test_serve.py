"""`edgeweb serve` as in production: an HTTPS address, secrets in files, and a Redis with TLS and a password."""

import contextlib
import json
import os
import secrets
import signal
import sqlite3
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from httpx_sse import connect_sse

from edgeweb.common import processes
from edgeweb.scheduling import notifier
from edgeweb.sdk.client import Client
from tests.support import production, remote, samples
from tests.support.production import Launched
from tests.support.waiting import alive, wait_until

# Only ever a Host header: every request goes to loopback.
HOST = "edgeweb.example"
PUBLIC = f"https://{HOST}"
PASSWORD = "open/sesame@7"
PEER = """
import time
from edgeweb.web import peers
peers.join()
with peers.subscribed(lambda topic: print(topic, flush=True)):
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with production.tls_redis(tmp_path_factory.mktemp("redis"), PASSWORD) as (port, certificate):
        yield f"rediss://:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/0", str(certificate)


@pytest.fixture(scope="module")
def served(redis, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    (folder / "broker").write_text(redis[0] + "\n")
    (folder / "key").write_text(secrets.token_urlsafe(50))
    env = {
        "EDGEWEB_PUBLIC_URL": PUBLIC,
        "EDGEWEB_BROKER_URL_FILE": str(folder / "broker"),
        "EDGEWEB_BROKER_CA": redis[1],
        "EDGEWEB_SECRET_KEY_FILE": str(folder / "key"),
        "EDGEWEB_TRUSTED_PROXIES": "127.0.0.2",
    }
    with Launched("serve", "--processes=2", env=env) as stack:
        assert len(stack.descendants()) == 2
        probes = (f"{stack.url}/healthz{query}" for query in ("", "?only=server"))
        assert [httpx.get(probe, trust_env=False).status_code for probe in probes] == [503, 200]
        (folder / "token").write_text(stack.manage("add_worker", "bench", "default"))
        with stack.beside("worker", f"--url={stack.url}", EDGEWEB_WORKER_TOKEN_FILE=str(folder / "token")):
            stack.version = remote.ready_version(stack)
            yield stack
        started = stack.descendants()
        assert (stack.stop(), alive(started)) == (0, [])
        for unwanted in ("sesame", "Traceback", "/sign-in/", "insecure"):
            assert unwanted not in stack.output
        assert not (stack.home / "secret_key").exists()


def scheduling(stack):
    """The web processes that hold the scheduler's lock."""

    def holds_it(process):
        files = [file.fd for file in process.open_files() if file.path.endswith("scheduler.lock")]
        return any("FLOCK" in Path(f"/proc/{process.pid}/fdinfo/{fd}").read_text() for fd in files)

    return [process for process in alive(stack.descendants()) if holds_it(process)]


def client_of(stack, process):
    """One whose open connection that process has accepted."""

    def attempt():
        client = Client(stack.url, stack.token)
        port = client.http.get("/devices").extensions["network_stream"].get_extra_info("client_addr")[1]
        if any(each.raddr and each.raddr.port == port for each in process.net_connections()):
            return client
        return client.http.close()

    return wait_until(attempt, "a connection to that process")


def is_offered(stack, job):
    with contextlib.closing(sqlite3.connect(stack.home / "edgeweb.sqlite3")) as database:
        return database.execute("SELECT worker_id FROM jobs_task WHERE job_id = ?", [job]).fetchone()[0]


def test_djangos_deployment_check_is_clean(served):
    assert "no issues (0 silenced)" in served.manage("check", "--deploy", "--fail-level=WARNING")


def test_https_is_believed_only_from_the_trusted_proxy(served):
    def get(source, path, scheme="https"):
        with httpx.Client(transport=httpx.HTTPTransport(local_address=source), trust_env=False) as proxy:
            return proxy.get(served.url + path, headers={"Host": HOST, "X-Forwarded-Proto": scheme})

    page = get("127.0.0.2", "/sign-in")
    assert (page.status_code, "Strict-Transport-Security" in page.headers) == (200, True)
    assert "Secure" in page.headers["Set-Cookie"]
    for plain in (get("127.0.0.2", "/sign-in", "http"), get("127.0.0.3", "/sign-in")):
        assert (plain.status_code, plain.headers["Location"]) == (301, f"{PUBLIC}/sign-in")


def test_a_local_command_is_given_public_links(served):
    assert json.loads(served.cli("sign-in", "--json").stdout)["url"].startswith(f"{PUBLIC}/sign-in/")


def test_one_process_schedules_and_the_other_tells_its_peers_of_new_tasks_and_changed_jobs(served, tmp_path):
    (leader,) = scheduling(served)
    (other,) = set(served.descendants()) - {leader}
    worker, near, far = remote.RemoteStandIn(served), client_of(served, leader), client_of(served, other)
    request = {"model_version": served.version, "soc": "SM8650", "backend": samples.BACKEND, "run_on": "none"}

    def is_announced():
        """The peer may not be listening yet, so this is repeated."""
        worker.advertise()
        job = far.post("/jobs", request)["id"]
        wait_until(lambda: is_offered(served, job), "the offer")
        with connect_sse(near.http, "GET", f"/jobs/{job}/events") as source:
            far.post(f"/jobs/{job}/cancel")
            assert list(source.iter_sse())[-1].json()["status"] == "cancelled"
        return {"dispatch", f"job-{job}"} <= set(heard.read_text().split())

    with (heard := tmp_path / "heard").open("w") as file:
        peer = served.start_cli("manage", "shell", "--command", PEER, stdout=file, stderr=None)
        try:
            wait_until(is_announced, "the wakeups")
        finally:
            processes.end(peer)
            for client in (worker, near, far):
                client.http.close()


@pytest.mark.large
def test_when_the_scheduling_process_dies_another_takes_over(served, cnn):
    (leader,) = scheduling(served)
    os.kill(leader.pid, signal.SIGKILL)
    wait_until(lambda: not alive([leader]), "it to die")
    assert served.deploy(cnn, "--runs=1")["status"] == "succeeded"
    assert len(scheduling(served)) == 1
    assert len(alive(served.descendants())) == 2


@pytest.mark.large
def test_a_worker_that_distrusts_redis_says_so_without_the_password(served):
    token = served.manage("add_worker", "wary", "default")
    variables = {"EDGEWEB_WORKER_TOKEN": token, "EDGEWEB_BROKER_CA": "", "EDGEWEB_HOME": str(served.folder / "wary")}
    with served.beside("worker", f"--url={served.url}", **variables):
        wait_until(lambda: "certificate verify failed" in served.output, "its complaint")
    assert "sesame" not in served.output


@pytest.mark.parametrize(
    ("old", "new", "trusted", "reason"),
    [
        ("sesame", "sesame", True, None),
        ("sesame", "sesame-wrong", True, "password"),
        ("sesame", "sesame", False, "certificate verify failed"),
        ("127.0.0.1", "localhost", True, "certificate verify failed"),
    ],
)
def test_redis_is_used_only_with_its_password_and_a_certificate_that_fits(
    redis, settings, monkeypatch, caplog, old, new, trusted, reason
):
    settings.BROKER_URL = redis[0].replace(old, new)
    monkeypatch.setenv("EDGEWEB_BROKER_CA", redis[1] if trusted else "")
    monkeypatch.setattr(notifier, "_app", notifier._app.__wrapped__)
    assert notifier.broker_works() == (reason is None)
    assert (reason or "") in caplog.text
    assert "sesame" not in caplog.text


def test_serve_needs_a_redis(idle_stack):
    finished = idle_stack.cli("serve", "--port=0")
    assert (finished.returncode, "EDGEWEB_BROKER_URL" in finished.stderr) == (2, True)
