"""A home and a backup that an earlier release really made, opened by this one.

That release is taken from git and run with today's packages. It installs its own toolkits if they differ from today's.
"""

import contextlib
import hashlib
import json
import re
import subprocess
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from edgeweb.sdk.client import Client
from tests.support.stack import HOST, PATIENCE_SECONDS, ROOT, Stack
from tests.support.waiting import wait_until
from workers.host.context import Context
from workers.toolkits.programs import REDIS

RELEASE = "aa29e20"
VERDICTS = {"succeeded": "pass", "failed": "fail", "cancelled": "unverified"}
# A job's stored fields, without those that a release computes from them.
RECORDED = ("id", "status", "soc", "backend", "model", "request", "is_baseline", "created_by", "created_at")
RECORDED_AT_THE_END = ("ran_on", "device", "stages", "result", "findings", "finished_at")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    git = ["git", "-C", ROOT]
    if subprocess.run([*git, "cat-file", "-e", f"{RELEASE}^{{commit}}"], capture_output=True).returncode:
        pytest.skip(f"This clone has no commit {RELEASE}; `git fetch --unshallow` brings it")
    folder = tmp_path_factory.mktemp(RELEASE)
    archive = subprocess.run([*git, "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


@pytest.fixture(scope="module")
def earlier(source, cnn):
    """A stopped stack with that release's home, its backup, and what it showed last."""
    env = {"PYTHONPATH": str(source), "EDGEWEB_REDIS_SERVER": str(REDIS.ensure(Context(print)))}
    with Stack(env=env, empty=True) as stack, browser_of(stack) as browser:
        browser.get(stack.printed_link)
        tokens = {"admin": stack.token, "kim": stack.manage("add_member", "kim", "default", "--token")}
        sweep = finish_some_jobs(stack, cnn, tokens["kim"])
        waiting = leave_some_jobs_waiting(stack, browser)
        jobs = stack.client.get("/jobs")
        assert all("verdict" not in (job["result"] or {}) for job in jobs), "today's code ran in that release's place"
        shown = SimpleNamespace(jobs=jobs, logs={job["id"]: log_of(stack.client, job) for job in jobs}, sweep=sweep)
        run(stack, "backup", backup := stack.folder / "backup.zip")
        stack.stop()
        stack.env["PYTHONPATH"] = str(ROOT)
        yield SimpleNamespace(
            stack=stack, backup=backup, tokens=tokens, cookies=browser.cookies, waiting=waiting, **vars(shown)
        )


def finish_some_jobs(stack, cnn, kims_token):
    """One that passes and is the baseline, one of kim's that fails, and a sweep, which is returned."""
    images, wrong = stack.folder / "images.npz", stack.folder / "wrong.npz"
    np.savez(images, image=np.random.default_rng(0).normal(size=(1, 3, 16, 16)).astype(np.float32))
    np.savez(wrong, scores=np.full((1, 10), 1000, np.float32))
    flags = ["--runs=3", f"--inputs={images}", "--json"]
    passed = json.loads(run(stack, "deploy", cnn, *HOST, *flags, "--notes=The first one", "--shape=image=1x3x16x16"))
    stack.client.post(f"/jobs/{passed['id']}/baseline", {"pinned": True})
    run(stack, "deploy", cnn, *HOST, *flags, f"--expected={wrong}", status=1, env={"EDGEWEB_TOKEN": kims_token})
    request = {"model_version": passed["request"]["model_version"], "runs": 3}
    scope = {"socs": ["host"], "backends": ["onnxruntime-cpu"], "precisions": ["fp32", "int8"]}
    path = f"/sweeps/{stack.client.post('/sweeps', {**scope, 'request': request})['id']}"
    wait_until(lambda: stack.client.get(path)["finished"], "the sweep", PATIENCE_SECONDS)
    return stack.client.get(path)


def leave_some_jobs_waiting(stack, browser):
    """Returns the ids of one that is prepared and waits for its device, and of one that no worker has seen."""

    def submit():
        return stack.client.post("/jobs/1/rerun")["id"]

    press(browser, "/devices", "maintenance", "begin")
    prepared = submit()
    wait_until(lambda: "maintenance" in stack.job(prepared)["waiting_for"], "a prepared job", PATIENCE_SECONDS)
    press(browser, "/workers", "drain", "begin")
    queued = submit()
    stack.client.post(f"/jobs/{submit()}/cancel")
    assert [stack.job(job_id)["stages"][0]["status"] for job_id in (prepared, queued)] == ["succeeded", "pending"]
    return prepared, queued


def run(stack, *arguments, status=0, env=None):
    finished = stack.cli(*arguments, env=env)
    assert finished.returncode == status, finished.stdout + finished.stderr
    return finished.stdout


def browser_of(stack, cookies=None):
    return httpx.Client(base_url=stack.url, cookies=cookies, trust_env=False, follow_redirects=True, timeout=60)


def press(browser, page, action, button):
    address = re.search(rf'action="([^"]+/{action})"', browser.get(page).text)[1]
    browser.post(
        address, data={button: ""}, headers={"X-CSRFToken": browser.cookies["edgeweb_csrf"]}
    ).raise_for_status()


def log_of(client, job):
    return client.http.get(f"/jobs/{job['id']}/log").raise_for_status().content


def losses(before, after, path="job"):
    """The places where `after` lacks what `before` had. It may have more."""
    if isinstance(before, dict) and isinstance(after, dict):
        return [lost for key in before for lost in losses(before[key], after.get(key), f"{path}.{key}")]
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return [
            lost for at, pair in enumerate(zip(before, after, strict=True)) for lost in losses(*pair, f"{path}.{at}")
        ]
    return [] if before in (after, None) else [f"{path} was {before!r} and is {after!r}"]


@pytest.fixture(scope="module", params=["home", "backup"])
def upgraded(request, earlier):
    with contextlib.ExitStack() as held:
        if request.param == "home":
            stack = earlier.stack
            held.callback(stack.stop)
        else:
            held.callback((stack := Stack()).close)
            run(stack, "restore", earlier.backup)
        yield stack.start()


def ended(jobs):
    return [job for job in jobs if job["status"] in VERDICTS]


def test_jobs_keep_their_records_and_gain_their_verdicts(earlier, upgraded):
    assert {job["status"] for job in ended(earlier.jobs)} == set(VERDICTS)
    for before in ended(earlier.jobs):
        after = upgraded.job(before["id"])
        assert losses({key: before[key] for key in (*RECORDED, *RECORDED_AT_THE_END)}, after) == []
        assert after["result"]["verdict"] == VERDICTS[before["status"]]


def test_the_search_index_has_the_stored_jobs(earlier, upgraded):
    [cancelled] = [job["id"] for job in earlier.jobs if job["status"] == "cancelled"]
    assert [job["id"] for job in upgraded.client.get("/jobs", search="ANCELL")] == [cancelled]


def test_logs_and_artifacts_are_whole(earlier, upgraded):
    assert any(job["artifacts"] for job in earlier.jobs)
    for before in ended(earlier.jobs):
        assert log_of(upgraded.client, before) == earlier.logs[before["id"]]
        downloads = {
            artifact["name"]: upgraded.client.http.get(artifact["url"]).raise_for_status().content
            for artifact in upgraded.job(before["id"])["artifacts"]
        }
        hashes = {name: hashlib.sha256(content).hexdigest() for name, content in downloads.items()}
        assert hashes == {artifact["name"]: artifact["sha256"] for artifact in before["artifacts"]}


def test_the_sweep_keeps_its_jobs_and_its_best(earlier, upgraded):
    sweep = upgraded.client.get(f"/sweeps/{earlier.sweep['id']}")
    assert sorted(job["id"] for job in sweep["jobs"]) == sorted(job["id"] for job in earlier.sweep["jobs"])
    assert (sweep["finished"], len(sweep["jobs"])) == (True, 2)
    assert sweep["best"] in [job["id"] for job in sweep["jobs"]]


def test_tokens_still_act_as_their_owners(earlier, upgraded):
    # The home's own token is in no backup, and the first start after a restore replaces it.
    tokens = earlier.tokens if upgraded is earlier.stack else earlier.tokens | {"admin": upgraded.token}
    for name, token in tokens.items():
        client = Client(upgraded.url, token)
        with client.http, browser_of(upgraded) as browser:
            assert f"Account of {name}" in browser.get(client.post("/sign-in-links")["url"]).text


def test_the_pages_open_for_a_browser_that_was_signed_in(earlier, upgraded):
    ids = [job["id"] for job in ended(earlier.jobs)]
    pages = [
        "/",
        "/jobs",
        "/models",
        "/models/1",
        "/devices",
        "/workers",
        "/team",
        "/team/record",
        "/tokens",
        "/sweeps",
    ]
    pages += [f"/sweeps/{earlier.sweep['id']}", f"/compare?jobs={','.join(map(str, ids))}"]
    pages += [f"/jobs/{job['id']}{page}" for job in earlier.jobs for page in ("", "/edit")]
    with browser_of(upgraded, earlier.cookies) as browser:
        for page in pages:
            assert "Account of admin" in browser.get(page).raise_for_status().text, page
        assert "kim" in browser.get("/team").text
    assert len(upgraded.client.http.get("/export").raise_for_status().text.splitlines()) > len(ids)


def test_the_waiting_jobs_run_and_the_baseline_still_gates(earlier, upgraded):
    def verdict_of(job_id):
        wait_until(lambda: ended([upgraded.job(job_id)]), f"job {job_id}", PATIENCE_SECONDS)
        return upgraded.job(job_id)["result"]["verdict"]

    assert not ended(map(upgraded.job, earlier.waiting))
    with browser_of(upgraded, earlier.cookies) as browser:
        press(browser, "/workers", "drain", "end")
        press(browser, "/devices", "maintenance", "end")
    assert [verdict_of(job_id) for job_id in earlier.waiting] == ["pass", "pass"]
    # So wide that a busy machine cannot fail it.
    gated = upgraded.client.post("/jobs", upgraded.job(1)["request"] | {"max_regression_percent": 10**8})
    assert (gated["id"], gated["target"]["baseline"]["job"]) == (len(earlier.jobs) + 1, 1)
    assert verdict_of(gated["id"]) == "pass"
