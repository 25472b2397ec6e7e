import json
import os
from datetime import datetime, timedelta

import pytest

from edgeweb.sdk import jobs
from tests.support.stack import refusal_of


def json_of(finished):
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return json.loads(finished.stdout)


@pytest.fixture(scope="module")
def job(stack, cnn):
    return stack.deploy(cnn, "--name=remembered")


def test_show_prints_what_deploy_printed(stack, job):
    assert json_of(stack.cli("show", job["id"], "--json")) == job
    assert stack.cli("show", job["id"]).stdout.startswith(f"Job {job['id']} succeeded: remembered v1")


def test_jobs_are_filtered(stack, job):
    filters = ["--model=remembered", "--soc=HOST", "--backend=onnxruntime-cpu", "--status=succeeded", "--person=admin"]
    assert job in json_of(stack.cli("jobs", *filters, "--json"))
    for other in ("--model=forgotten", "--soc=SM8650", "--backend=tvm-cpu", "--status=failed", "--person=nobody"):
        assert json_of(stack.cli("jobs", *filters, other, "--json")) == []
    assert stack.cli("jobs", "--model=forgotten").stdout == "No job matches.\n"


def test_dates_are_those_of_the_commands_time_zone(stack, job):
    def is_listed(day, zone):
        listed = stack.cli("jobs", "--model=remembered", f"--since={day}", f"--until={day}", "--json", env={"TZ": zone})
        return job in json_of(listed)

    # POSIX counts hours westward. These two zones never share a date.
    day = (datetime.fromisoformat(job["created_at"]) + timedelta(hours=13)).date()
    assert (is_listed(day, "EAST-13"), is_listed(day, "WEST+12")) == (True, False)
    assert refusal_of(stack.cli("jobs", "--since=03/04/2026", "--json"))["id"] == "bad-date"


def test_models_are_searched(stack, job):
    assert [each["name"] for each in json_of(stack.cli("models", "--search=REMEMBERED v1", "--json"))] == ["remembered"]
    assert stack.cli("models", "--search=remembered v9").stdout == "No model matches.\n"


def test_rerun_starts_a_new_job_with_the_same_request(stack, job):
    again = json_of(stack.cli("rerun", job["id"], "--json"))
    assert (again["status"], again["request"]) == ("succeeded", job["request"])
    assert again["id"] > job["id"]
    headings, row = stack.cli("jobs", "--limit=1").stdout.splitlines()
    assert headings.split()[:2] == ["ID", "STATUS"]
    assert row.split()[:3] == [str(again["id"]), "succeeded", "remembered"]


def test_a_queued_job_is_followed_to_its_end(stack, job):
    queued = json_of(stack.cli("rerun", job["id"], "--no-wait", "--json"))
    assert queued["status"] == "queued"
    followed = stack.cli("logs", queued["id"], "-f").stdout
    assert followed.endswith("The job succeeded\n")
    assert followed == stack.cli("logs", queued["id"]).stdout
    assert json_of(stack.cli("logs", queued["id"], "-f", "--json"))["log"] == followed


def test_a_long_list_is_fetched_in_pages(stack, cnn, job, monkeypatch):
    stack.deploy(cnn)
    monkeypatch.setattr(jobs, "_PAGE", 1)
    expected = [each["id"] for each in stack.client.get("/jobs", limit=2)]
    assert [each["id"] for each in jobs.newest(stack.client, {}, limit=2)] == expected


def test_cancel_leaves_a_finished_job_alone(stack, job):
    assert stack.cli("cancel", job["id"]).stdout == f"Job {job['id']} had already succeeded.\n"


def test_download_replaces_a_link_instead_of_writing_through_it(stack, job, tmp_path):
    folder, outside = tmp_path / "folder", tmp_path / "outside"
    folder.mkdir()
    outside.write_text("untouched")
    (folder / "log.txt").symlink_to(outside)
    saved = json_of(stack.cli("download", job["id"], folder, "--json"))["files"]
    assert sorted(saved) == sorted(map(str, folder.iterdir()))
    assert {"bundle.tar.gz", "inputs.npz", "outputs.npz", "log.txt"} <= {path.name for path in folder.iterdir()}
    assert outside.read_text() == "untouched"


def test_a_folder_in_an_artifacts_way_is_explained(stack, job, tmp_path):
    (tmp_path / "log.txt").mkdir()
    assert refusal_of(stack.cli("download", job["id"], tmp_path, "--json"))["id"] == "cannot-save"


def test_a_closed_pipe_ends_the_command_quietly(stack, job):
    reader, writer = os.pipe()
    os.close(reader)
    with stack.start_cli("logs", job["id"], stdout=writer) as command:
        os.close(writer)
        assert command.stderr.read() == ""
    assert command.returncode == 141


def test_another_teams_job_does_not_exist(stack, job):
    outsider = {"EDGEWEB_TOKEN": stack.manage("add_member", "cli-outsider", "cli-outsiders", "--token")}
    for command, *rest in (["show"], ["logs"], ["logs", "-f"], ["cancel"], ["rerun"], ["download", "out"]):
        finding = refusal_of(stack.cli(command, job["id"], *rest, "--json", env=outsider))
        assert finding["cause"] == f"Your team has no job {job['id']}."
