import contextlib
import re
import time

import pytest

from edgeweb.protocol.results import STAGES
from tests.support import disks, models
from tests.support.lab import LEASE_SECONDS, Lab
from tests.support.stack import HOST, refusal_of

pytestmark = pytest.mark.large


@pytest.fixture(scope="module")
def lab():
    unstarted = Lab(["arm64:linux"])
    with disks.mounted(unstarted.home, 400), disks.mounted(unstarted.folder / "host-0", 1500), unstarted as running:
        yield running


@pytest.fixture
def new_model(tmp_path, request):
    """Nothing of it is cached, so that each stage has something to write."""
    return models.small_cnn(tmp_path / "cnn.onnx", seed=sum(request.node.name.encode()))


@pytest.mark.parametrize("stage", STAGES[2:])
def test_a_job_outlasts_the_servers_full_disk(lab, cnn, stage):
    with contextlib.ExitStack() as fault:
        job_id = lab.start_job(cnn, stage, meanwhile=lambda: fault.enter_context(disks.full(lab.home)))
        time.sleep(LEASE_SECONDS + 2)
    lab.wait_until_whole()
    # A file that the server had no room for fails its job, which says so.
    lab.wait_for_jobs()
    job = lab.job(job_id)
    lab.assert_all_end(job["status"], job_id)
    assert [finding["id"] for finding in job["findings"]] == (
        [] if job["status"] == "succeeded" else ["server-disk-full"]
    )


def test_a_full_server_refuses_new_work_and_takes_it_later(lab, new_model):
    with disks.full(lab.home):
        assert refusal_of(lab.cli("deploy", new_model, *HOST, "--json"))["id"] == "server-disk-full"
    assert lab.deploy(new_model, "--soc=arm64", "--runs=2")["status"] == "succeeded"


@pytest.mark.parametrize("stage", ["export", "push", "run", "verify"])
def test_a_workers_full_disk_is_named_and_spoils_nothing(lab, new_model, stage):
    with contextlib.ExitStack() as fault:
        job_id = lab.start_job(new_model, stage, meanwhile=lambda: fault.enter_context(disks.full(lab.hosts[0].home)))
        lab.wait_for_jobs()
    job = lab.job(job_id)
    lab.assert_all_end(job["status"], job_id)
    if job["status"] == "succeeded":
        # What the worker evicted left room for another attempt.
        assert re.search(r"will be tried again\. .*(is full|space)", lab.log_of(job_id))
    else:
        first = job["findings"][0]
        assert (first["owner"] in ("setup", "device"), "space" in first["fix"]) == (True, True), first
    assert lab.deploy(new_model, "--soc=arm64", "--runs=2")["status"] == "succeeded"
