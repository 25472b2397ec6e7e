"""A real server and workers, any process of which a test can kill, and the checks to make afterwards."""

import collections
import contextlib
import itertools
import re
import sqlite3
import subprocess
import sys
import time

import psutil

from edgeweb.common import processes
from edgeweb.sdk import jobs
from edgeweb.sdk.watcher import Watcher
from tests.support import boards
from tests.support.stack import PATIENCE_SECONDS, UNTIL_TIME_IS_UP, Stack
from tests.support.waiting import alive, wait_until

LEASE_SECONDS = 8


class Host:
    """A worker with a home of its own, as on another machine."""

    def __init__(self, lab, name, virtual):
        self.home, self.virtual, self.process = lab.folder / name, virtual, None
        self.home.mkdir(exist_ok=True)
        own = {"EDGEWEB_HOME": str(self.home), "EDGEWEB_WORKER_TOKEN": lab.manage("add_worker", name, "default")}
        self.env = lab.env | boards.private_adb_environment() | own | {"EDGEWEB_URL": lab.url}
        # Every process that a worker has had, to show that none outlives it.
        self.former = []

    def start(self, url=None, module="tests.support.gated_worker"):
        env = self.env | ({"EDGEWEB_URL": url} if url else {})
        argv = [sys.executable, "-m", module, "run", *(f"--virtual={it}" for it in self.virtual)]
        with self.home.with_suffix(".log").open("ab") as log:
            self.process = processes.spawn(argv, env=env, stdout=log, stderr=subprocess.STDOUT)

    def kill(self):
        self.former += psutil.Process(self.process.pid).children(recursive=True)
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process:
            processes.end(self.process, grace_seconds=20)

    @property
    def board_ids(self):
        return sorted(path.parent.name for path in self.home.glob("worker/boards/*/data"))

    def kill_adbd(self, board):
        for process in boards.board_processes(self.home / "worker", board):
            with contextlib.suppress(psutil.Error):
                if process.name() == "adbd":
                    process.kill()


class Lab(Stack):
    """`up`'s own worker is drained, so that all work goes to `hosts`, which has one for each list of boards."""

    def __init__(self, *boards_of_hosts, lease_seconds=LEASE_SECONDS):
        super().__init__(env={"EDGEWEB_LEASE_SECONDS": str(lease_seconds)})
        self._boards_of_hosts, self.hosts = boards_of_hosts, []

    def __enter__(self):
        super().__enter__()
        try:
            self.sql("UPDATE fleet_worker SET draining = true")
            self.hosts = [Host(self, f"host-{number}", each) for number, each in enumerate(self._boards_of_hosts)]
            for host in self.hosts:
                host.start()
            self.wait_until_whole()
        except BaseException:
            self.close()
            raise
        return self

    def close(self):
        for host in self.hosts:
            host.stop()
        super().close()

    def sql(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.home / "edgeweb.sqlite3", timeout=20)) as database, database:
            return database.execute(query, values).fetchall()

    def wait_until_whole(self):
        def online():
            listed = self.cli("devices", "--json").stdout
            return len(re.findall(r'"state": "online",\s+"advice": "",\s+"kind": "emulator"', listed))

        wait_until(lambda: online() == sum(map(len, self._boards_of_hosts)), "every board", PATIENCE_SECONDS)

    def start_job(self, model, stage, *flags, seconds=1, meanwhile=lambda: None):
        """Returns its id just after it has begun that stage. `meanwhile` is called while it waits there."""
        self.wait_until_whole()
        gates = [host.home / f"gate-{stage}" for host in self.hosts]
        for gate in gates:
            gate.touch()
        marks = [gate.with_suffix(".reached") for gate in gates]
        job = self.deploy(model, "--soc=arm64", *UNTIL_TIME_IS_UP, f"--max-seconds={seconds}", "--no-wait", *flags)
        wait_until(lambda: any(mark.exists() for mark in marks), f"the {stage} stage", PATIENCE_SECONDS)
        meanwhile()
        for gate in gates:
            gate.unlink()
        time.sleep(0.03)
        for mark in marks:
            mark.unlink(missing_ok=True)
        return job["id"]

    def wait_for_jobs(self):
        wait_until(lambda: not self.unfinished(), "the jobs to end", 180)

    def assert_all_end(self, status, *job_ids):
        self.wait_for_jobs()
        logs = {job_id: self.log_of(job_id) for job_id in job_ids}
        for log in logs.values():
            assert not (flaws := flaws_of(log, status)), f"{flaws}\n{log}"
        assert (overlaps(logs), self.locked_devices()) == ([], [])
        wait_until(lambda: not self.orphans(), "a dead worker's processes to end", 10)

    def unfinished(self):
        return [id for (id,) in self.sql("SELECT id FROM jobs_job WHERE status IN ('queued', 'running')")]

    def log_of(self, job_id):
        return jobs.retry_while_unreachable(lambda: jobs.log(self.client, job_id), Watcher())

    def orphans(self):
        return alive([process for host in self.hosts for process in host.former])

    def locked_devices(self):
        return self.sql("SELECT device_id FROM jobs_task WHERE device_id IS NOT NULL")


def flaws_of(log, status):
    """Lists the flaws of a finished job's log: broken or repeated lines, a wrong ending, or a gap in a success."""
    lines = log.splitlines()
    flaws = [
        f"broken: {line}" for line in lines if not re.fullmatch(r"[0-9:.]{12} \[\w+\] (?!.*[0-9:.]{12} \[).*", line)
    ]
    flaws += [f"repeated: {line}" for line, count in collections.Counter(lines).items() if count > 1]
    endings = [line[13:] for line in lines if re.search(r"\[job\] The job (succeeded|failed|was cancelled)$", line)]
    if endings != [f"[job] The job {status}"] or not lines[-1].endswith(endings[0]):
        flaws.append(f"endings: {endings}")
    last = log[log.rfind("[check] The device is") :]
    steps = ("Architecture: ", "Memory: ", "loaded the model", "Measuring up to", "The median of", "agrees")
    if status == "succeeded" and not re.search(".*".join(steps), last, re.DOTALL):
        flaws.append("a gap in the last attempt")
    return flaws


def overlaps(logs):
    """Pairs of jobs that were on one device at one time, by their logs' timestamps. `logs` is keyed by job id."""
    stays = collections.defaultdict(list)
    for job_id, log in logs.items():
        parts = re.split(r"(?m)^([0-9:.]{12}) \[check\] The device is .* \((\S+)\): .*$", log)[1:]
        for start, device, rest in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            # After the last line that came from the device, a worker may still be saying that it has lost it.
            on_it = re.findall(r"(?m)^([0-9:.]{12}) \[(?:push|run)\] (?:Pushed|Ran |Measur|Timing)", rest)
            if start <= (end := (on_it or [start])[-1]):  # Not across midnight.
                stays[device].append((start, end, job_id))
    pairs = (pair for each in stays.values() for pair in itertools.pairwise(sorted(each)))
    return [(first[2], second[2]) for first, second in pairs if second[0] < first[1]]
