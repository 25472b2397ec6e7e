"""Standbys: sandboxed programs that are started before their request is known."""

import errno
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from pydantic import BaseModel

from edgeweb.common.findings import Problem
from tests.support.packing import written
from tests.support.stack import ROOT
from tests.support.waiting import alive, wait_until
from tests.workers.support import Sleepers, cancelled_at, fails_with
from workers.cache.entries import remove_tree
from workers.host.context import Context, Stopped
from workers.host.locks import quiet_machine, using_processors
from workers.sandbox import standby
from workers.sandbox.programs import Program

PROBE = """
import os, time
from pathlib import Path
from pydantic import BaseModel

IMPORTED = time.time()
SEEN_AT_IMPORT = [str(path) for path in Path({cache!r}).rglob("*")]
print("importing")

class Request(BaseModel):
    code: str

class Reply(BaseModel):
    imported: float
    answer: object

def run(request: Request) -> Reply:
    names = dict(globals(), answer=None)
    exec(request.code, names)
    return Reply(imported=IMPORTED, answer=names["answer"])
"""


class Request(BaseModel):
    code: str
    paths: list[Path]


class Reply(BaseModel):
    imported: float
    answer: object


PROGRAM = Program("probe:run", Reply, None, "probe-failed", "It failed.", "Fix it.")


class Worker:
    def __init__(self, home):
        self.home, self.cache, self.scratch = home, home / "teams/ours", home / "scratch"
        self.job = standby.ExpectedJob(1, self.cache, self.scratch)

    def stand_by(self):
        """Returns once the program waits, with its processes."""
        PROGRAM.stand_by(self.job)
        wait_until(self.processes, "the standby to start")
        with quiet_machine(Context()):
            return self.processes()

    def processes(self):
        everyone = psutil.process_iter(["cmdline"])
        return alive([each for each in everyone if str(self.home / "own-packages") in (each.info["cmdline"] or [])])

    def run(self, code="", *paths, context=None):
        self.folder = self.cache / f"export/{len(list(self.cache.glob('export/*')))}"
        self.folder.mkdir(parents=True)
        PROGRAM.run(Request(code=code, paths=paths), self.folder, context or Context())
        return PROGRAM.reply_in(self.folder)

    def was_served_by_standby(self, *paths):
        asked = time.time()
        return self.run("", *paths).imported < asked


@pytest.fixture
def worker(tmp_path, monkeypatch):
    worker = Worker(tmp_path)
    worker.scratch.mkdir()
    written(tmp_path, {"own-packages/probe.py": PROBE.format(cache=str(tmp_path / "teams")).encode()})
    monkeypatch.syspath_prepend(tmp_path / "own-packages")
    monkeypatch.setenv("EDGEWEB_PROCESSOR_LOCKS", str(tmp_path / "locks"))
    yield worker
    standby.dismiss(worker.job.version)
    wait_until(lambda: not worker.processes(), "every program to end")
    assert not list(worker.scratch.iterdir())


def test_it_serves_one_request_and_leaves_its_files_and_its_log(worker):
    worker.stand_by()
    log, asked = [], time.time()
    reply = worker.run("Path('made').write_text('content'); print('working')", context=Context(log.append))
    assert reply.imported < asked
    assert log == ["importing", "working"]
    assert sorted(path.name for path in worker.folder.iterdir()) == ["made", "reply.json"]
    assert not worker.was_served_by_standby()


def test_the_evidence_of_a_crash_has_only_the_programs_own_lines(worker):
    worker.stand_by()
    with pytest.raises(Problem) as crash:
        worker.run("os._exit(3)")
    assert crash.value.findings[0].evidence == ["importing"]


def test_a_request_may_come_before_the_import_has_ended(worker):
    PROGRAM.stand_by(worker.job)
    wait_until(worker.processes, "the standby to start")
    assert worker.run("answer = 'standby-' in os.getcwd()").answer


def test_it_sees_only_the_files_of_its_request_and_cannot_change_them(worker):
    names = ["ours/upload/a/weights/0", "ours/files/inputs", "ours/files/other", "theirs/files/secret"]
    weights, inputs, *_ = written(worker.home / "teams", dict.fromkeys(names, b"content"))
    (model := weights.parents[1]).joinpath("empty").mkdir()
    worker.stand_by()
    code = f"""
found = [path for path in Path({str(worker.home)!r}, "teams").rglob("*") if path.is_file() or path.name == "empty"]
answer = [SEEN_AT_IMPORT, sorted(path.name for path in found), Path({str(inputs)!r}).read_text()]
answer += [any(os.access(path, os.W_OK) for path in found), "standby-" in os.getcwd()]
"""
    answer = worker.run(code, model, inputs, weights).answer
    assert answer == [[str(worker.cache)], ["0", "empty", "inputs"], "content", False, True]


def test_it_is_kept_from_another_teams_request(worker):
    theirs, ours = written(worker.home / "teams", {"theirs/files/a": b"", "ours/files/a": b""})
    worker.stand_by()
    assert not worker.was_served_by_standby(theirs)
    assert worker.was_served_by_standby(ours)


def test_it_has_no_network_and_may_leave_no_link(worker):
    worker.stand_by()
    with fails_with("probe-failed") as raised:
        worker.run("import socket; socket.socket()")
    assert "Address family not supported" in raised.value.findings[0].evidence[-1]
    worker.stand_by()
    with fails_with("unsafe-output"):
        worker.run("os.symlink('/etc/hostname', 'link')")


@pytest.mark.parametrize(
    ("setting", "limit", "code", "finding"),
    [
        ("MEMORY", "150MB", "held = b'x' * 200_000_000; time.sleep(60)", "memory-limit"),
        ("DISK", "1MB", "Path('big').write_bytes(bytes(2_000_000))", "disk-limit"),
        ("SECONDS", "0.3", "time.sleep(600)", "time-limit"),
    ],
)
def test_the_limits_hold(worker, monkeypatch, setting, limit, code, finding):
    monkeypatch.setenv(f"EDGEWEB_SANDBOX_{setting}", limit)
    worker.stand_by()
    log = []
    with fails_with(finding):
        worker.run(f"print(os.getcwd()); {code}", context=Context(log.append))
    assert "standby-" in log[-1]


def test_cancelling_ends_it_with_its_children(worker):
    sleepers = Sleepers()
    worker.stand_by()
    with pytest.raises(Stopped):
        worker.run(f"os.system('setsid {sleepers} &'); print('begun'); time.sleep(600)", context=cancelled_at("begun"))
    wait_until(lambda: not sleepers.running(), "its children to end")


def test_one_that_has_died_is_replaced(worker):
    worker.stand_by()[-1].kill()
    wait_until(lambda: not list(worker.scratch.iterdir()), "its folder to go")
    assert not worker.was_served_by_standby()


def test_the_program_starts_anew_where_files_cannot_be_linked(worker, monkeypatch):
    [inputs] = written(worker.cache, {"files/inputs": b""})
    worker.stand_by()

    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "link", refuse)
    assert not worker.was_served_by_standby(inputs)


def test_one_that_gets_no_request_ends(worker, monkeypatch):
    monkeypatch.setattr(standby, "WAIT_SECONDS", 0.3)
    PROGRAM.stand_by(worker.job)
    assert list(worker.scratch.iterdir())
    wait_until(lambda: not list(worker.scratch.iterdir()) and not worker.processes(), "the standby to end")


@pytest.mark.parametrize(("setting", "most"), [("", 2), ("0", 0)])
def test_a_worker_has_only_so_many(worker, monkeypatch, setting, most):
    monkeypatch.setenv("EDGEWEB_STANDBY_PROGRAMS", setting)
    for _ in range(3):
        PROGRAM.stand_by(worker.job)
    assert len(list(worker.scratch.iterdir())) == most


def test_it_does_not_import_during_a_timed_run_nor_hold_up_a_job_that_the_run_waits_for(worker):
    def timed_run():
        with quiet_machine(Context(lambda line: is_waiting.set())):
            pass

    is_waiting, run = threading.Event(), threading.Thread(target=timed_run)
    with using_processors(Context()):
        run.start()
        is_waiting.wait()
        PROGRAM.stand_by(worker.job)
        assert worker.run("answer = 'standby-' in os.getcwd()").answer is False
    run.join()


def test_it_ends_with_a_worker_that_is_killed(worker):
    code = f"""
import sys, time
sys.path.append({str(worker.home / "own-packages")!r})
from tests.workers.host.test_standby import Path, Worker
Worker(Path({str(worker.home)!r})).stand_by()
print(flush=True)
time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        started = psutil.Process(other.pid).children(recursive=True)
        other.kill()
    assert started
    wait_until(lambda: not alive(started), "the standby to end")
    remove_tree(*worker.scratch.iterdir())  # As the next worker does.
