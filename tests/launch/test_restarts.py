import json
import os
import signal

import psutil
import pytest

from tests.support.stack import HOST, UNTIL_TIME_IS_UP, Stack, followed_job_id
from tests.support.waiting import is_alive, wait_until


@pytest.fixture(scope="module")
def own_stack():
    with Stack(env={"EDGEWEB_LEASE_SECONDS": "8"}) as running:
        yield running


def follow_across(stack, model, disturb):
    """Disturbs the stack while `deploy` follows a run, which must still succeed and show each line of its log once."""
    with stack.start_cli("deploy", model, *HOST, *UNTIL_TIME_IS_UP, "--max-seconds=3", "--json") as command:
        job_id = followed_job_id(command)
        stack.wait_for_stage(job_id, "run")
        disturb()
        shown = [line for line in command.stderr.read().splitlines() if line[:1].isdigit()]
        job = json.load(command.stdout)
    assert (command.returncode, job["status"]) == (0, "succeeded"), job
    assert shown == stack.cli("logs", job_id).stdout.splitlines()


@pytest.mark.parametrize("part", ["server_pid", "worker_pid"])
def test_a_job_survives_the_death_of_a_process_of_up(own_stack, cnn, part):
    victim = psutil.Process(getattr(own_stack, part))
    follow_across(own_stack, cnn, victim.kill)
    assert getattr(own_stack, part) != victim.pid


def test_jobs_run_after_redis_has_died(own_stack, cnn):
    victim = psutil.Process(own_stack.redis_pid)
    victim.kill()
    wait_until(lambda: not is_alive(victim), "Redis to die")
    assert own_stack.deploy(cnn)["status"] == "succeeded"
    assert own_stack.redis_pid != victim.pid


@pytest.mark.large
def test_a_job_and_its_follower_survive_a_restart_of_everything(own_stack, cnn):
    def restart():
        assert own_stack.stop() == 0
        own_stack.start()

    follow_across(own_stack, cnn, restart)


@pytest.mark.large
def test_a_restart_keeps_the_history_the_key_and_one_token(own_stack, cnn):
    def kept():
        return own_stack.client.get("/jobs"), (own_stack.home / "secret_key").read_text(), own_stack.token

    own_stack.deploy(cnn)
    before = kept()
    os.kill(own_stack.process.pid, signal.SIGKILL)
    own_stack.stop()
    own_stack.start()
    assert kept() == before

    own_stack.stop()
    (own_stack.home / "local.json").unlink()
    own_stack.start()
    assert own_stack.manage("shell", "--verbosity=0", "-c", "print(ApiToken.objects.count())") == "1"
