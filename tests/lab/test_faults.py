"""Each accepted job ends once, with the right result and a whole log, whichever process dies meanwhile."""

import os
import signal

import psutil
import pytest

from edgeweb.protocol.results import STAGES
from tests.support import boards
from tests.support.lab import LEASE_SECONDS, Lab
from tests.support.waiting import alive, wait_until
from tests.support.wire import Wire

pytestmark = pytest.mark.large


@pytest.fixture(scope="module")
def lab():
    with Lab(["arm64:linux"]) as running:
        yield running


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("victim", ["worker", "server", "redis", "adbd"])
def test_a_job_ends_once_whichever_process_is_killed(lab, cnn, victim, stage):
    host, pids = lab.hosts[0], {"server": lab.server_pid, "redis": lab.redis_pid}
    job_id = lab.start_job(cnn, stage)
    if victim == "worker":
        host.kill()
        host.start()
    elif victim == "adbd":
        host.kill_adbd(*host.board_ids)
    else:
        os.kill(pids[victim], signal.SIGKILL)
    lab.assert_all_end("succeeded", job_id)


def test_a_worker_that_falls_silent_is_noticed_and_what_it_says_on_its_return_is_refused(lab, cnn):
    worker, job_id = psutil.Process(lab.hosts[0].process.pid), lab.start_job(cnn, "run", seconds=3)
    behind = lab.deploy(cnn, "--soc=arm64", "--runs=2", "--no-wait")
    worker.suspend()
    try:
        wait_until(lambda: "stopped answering" in lab.log_of(job_id), "the lease to lapse", LEASE_SECONDS + 30)
    finally:
        worker.resume()
    lab.assert_all_end("succeeded", job_id, behind["id"])
    assert lab.log_of(job_id).count("The median of") == 1


def test_a_worker_that_is_cut_off_ends_its_run_before_its_lease_lapses_and_returns(lab, cnn):
    host = lab.hosts[0]

    def runners():
        processes = boards.board_processes(host.home / "worker", *host.board_ids)
        return [process for process in alive(processes) if "manifest.txt" in " ".join(process.cmdline())]

    with Wire(lab.port) as wire:
        host.stop()
        host.start(url=f"http://{wire.address}")
        job_id = lab.start_job(cnn, "run", seconds=2 * LEASE_SECONDS)
        wait_until(runners, "the runner", 60)
        wire.freeze()
        wait_until(lambda: "stopped answering" in lab.log_of(job_id), "the lease to lapse", LEASE_SECONDS + 10)
        assert runners() == []
        wire.reconnect()
        lab.assert_all_end("succeeded", job_id)
        assert lab.log_of(job_id).count("The median of") == 1
        host.stop()
    host.start()


def test_all_of_up_is_killed_and_started_again(lab, cnn):
    job_id, everything = lab.start_job(cnn, "run"), lab.descendants()
    lab.process.kill()
    wait_until(lambda: not alive(everything), "all that `up` started to end", 10)
    lab.stop()
    lab.start()
    lab.assert_all_end("succeeded", job_id)
