"""The real product, started as a user starts it."""

import contextlib
import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from edgeweb.common import processes
from edgeweb.common.home import LocalServer
from edgeweb.diagnosis.external_logs import explain
from edgeweb.sdk.client import Client
from tests.support import homes
from tests.support.boards import private_adb_environment
from tests.support.waiting import is_alive, wait_until

ROOT = Path(__file__).resolve().parents[2]
# The first start and the first job may install toolkits.
PATIENCE_SECONDS = 900
HOST = ("--soc=host", "--backend=onnxruntime-cpu")
# With these, a job measures until its --max-seconds are over or it is cancelled.
UNTIL_TIME_IS_UP = ("--runs=1000000000",)
_NOT_INHERITED = ("DATABASE_URL", "DJANGO_SETTINGS_MODULE", "EDGEWEB_BROKER_URL", "EDGEWEB_TOKEN", "EDGEWEB_URL")


def refusal_of(finished):
    """The likeliest finding of a command that was run with --json and must have been refused."""
    assert finished.returncode == 2, finished.stdout + finished.stderr
    assert "Traceback" not in finished.stderr
    return json.loads(finished.stdout)["findings"][0]


def followed_job_id(command):
    """Reads a running `deploy` up to the line that names its job."""
    for line in command.stderr:
        if named := re.match(r"Job (\d+): ", line):
            return int(named[1])
    raise AssertionError(f"deploy started no job: {command.stdout.read()}")


class Stack:
    """`edgeweb up` on a home and a port of its own: `with Stack(boards=["arm64:linux"], env={...}) as stack`.

    It can be stopped and started again, and keeps its home and port. `program` is an installed `edgeweb` to run in
    place of this checkout. In a test, a home that does not exist yet begins with a migrated database, and with the
    runners that other homes have compiled, unless it must be `empty`.
    """

    def __init__(self, *, boards=(), env=None, program=None, empty=False):
        self.folder = Path(tempfile.mkdtemp(prefix="edgeweb-stack-"))
        self.home = self.folder / "home"
        self.boards = list(boards)
        self.port = 0
        self._head_start = homes.FOLDER_VARIABLE in os.environ and not (program or empty)
        self.process = self.client = None
        self.argv = [str(program)] if program else [sys.executable, "-m", "edgeweb"]
        self.env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        self.env |= {
            "EDGEWEB_HOME": str(self.home),
            "EDGEWEB_HOT_CELSIUS": "200",  # The tests themselves heat the machine.
            # Otherwise every run on `host` would wait for the exports of the other process's tests.
            "EDGEWEB_PROCESSOR_LOCKS": str(self.folder / "locks"),
            **private_adb_environment(),
            "PYTHONPATH": "" if program else str(ROOT),
            **(env or {}),
        }
        self._log = self.folder / "up.log"

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Returns once `up` has printed its link, which `printed_link` then holds."""
        if self._head_start and not self.home.exists():
            homes.populate(self.home, with_database="DATABASE_URL" not in self.env)
        argv = [*self.argv, "up", "--port", str(self.port), *(f"--virtual={board}" for board in self.boards)]
        with self._log.open("ab") as log:
            earlier = len(self.output)
            self.process = processes.spawn(argv, env=self.env, cwd=self.folder, stdout=log, stderr=log)

        def link():
            assert self.process.poll() is None, f"edgeweb up exited with {self.process.returncode}:\n{self.output}"
            return re.search(r"(http://127\.0\.0\.1:(\d+)/sign-in/\S+)\n", self.output[earlier:])

        printed = wait_until(link, "the sign-in link", PATIENCE_SECONDS)
        self.printed_link, self.port = printed[1], int(printed[2])
        local = LocalServer.model_validate_json((self.home / "local.json").read_text())
        self.url, self.token = local.url, local.token
        self.client = Client(self.url, self.token)
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status of `up`."""
        if self.client:
            self.client.http.close()
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            processes.end(self.process)

    def close(self):
        if self.process:
            self.stop()
            self._share_runners()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def output(self):
        """All that `up` and its children have written to stdout and stderr."""
        return self._log.read_text(errors="replace")

    @property
    def server_pid(self):
        return self._pid_of("edgeweb.launch.server")

    @property
    def worker_pid(self):
        return self._pid_of("-m workers run")

    @property
    def redis_pid(self):
        return self._pid_of("unixsocket")

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def cli(self, *args, env=None):
        with self.start_cli(*args, env=env) as command:
            try:
                stdout, stderr = command.communicate(timeout=PATIENCE_SECONDS)
            finally:
                command.kill()
        return subprocess.CompletedProcess(command.args, command.returncode, stdout, stderr)

    def start_cli(self, *args, env=None, **options):
        """The command as a Popen with text pipes, for tests that act while it runs."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        return processes.spawn([*self.argv, *map(str, args)], env=self.env | (env or {}), cwd=self.folder, **options)

    def manage(self, *args):
        """Returns the stdout, stripped, of a management command that must succeed."""
        finished = self.cli("manage", *args)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout.strip()

    def sign_in_link(self):
        return self.client.post("/sign-in-links")["url"]

    def deploy(self, model, *flags):
        """Returns the job's JSON, whatever its status. The SoC and backend default to host and onnxruntime-cpu."""
        finished = self.cli("deploy", model, *HOST, "--json", *flags)
        assert finished.returncode in (0, 1), finished.stdout + finished.stderr
        job = json.loads(finished.stdout)
        self._share_runners()
        if job["status"] == "succeeded":
            # Every success in the suite is also a sample of a healthy log, even without the line that says so.
            log = self.client.http.get(f"/jobs/{job['id']}/log").content.replace(b"The job succeeded", b"")
            findings = [] if b"The runner failed only while" in log else explain(io.BytesIO(log))
            assert not findings, findings
        return job

    def device_with(self, soc):
        return next(device["id"] for device in self.client.get("/devices") if device["soc"] == soc)

    def job(self, job_id):
        return self.client.get(f"/jobs/{job_id}")

    def wait_for_stage(self, job_id, name):
        """Returns while that stage is running."""

        def running():
            job = self.job(job_id)
            assert job["status"] in ("queued", "running"), job
            return any((stage["name"], stage["status"]) == (name, "running") for stage in job["stages"])

        wait_until(running, f"the {name} stage of job {job_id}", PATIENCE_SECONDS)

    def _share_runners(self):
        if self._head_start:
            homes.share_runners(self.home)

    def _pid_of(self, marker):
        """Waits, because the program may be between a death and its restart."""

        def find():
            for child in psutil.Process(self.process.pid).children():
                with contextlib.suppress(psutil.Error):
                    if is_alive(child) and marker in " ".join(child.cmdline()):
                        return child.pid
            return None

        return wait_until(find, f"a child of `up` that runs {marker}")
