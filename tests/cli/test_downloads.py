import shutil

import pytest

from edgeweb.common.findings import Problem
from edgeweb.sdk.downloads import save_artifacts
from edgeweb.sdk.watcher import Watcher
from tests.deployments.support import BRIEFLY, artifact


@pytest.mark.parametrize("name", ["../out", "/tmp/out", "a/b", "..\\out", "C:out", "log.txt:stream", "..", ".", ""])
def test_an_artifact_cannot_be_saved_outside_its_folder(tmp_path, name):
    job = {"id": 1, "artifacts": [{"name": name, "sha256": "0" * 64}]}
    with pytest.raises(Problem, match="not a plain file name"):
        save_artifacts(None, job, tmp_path / "folder", Watcher())
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def jobs(stack, cnn):
    """The first has `original.npz`, and the second does not."""
    return stack.deploy(cnn, "--precision=fp16", *BRIEFLY), stack.deploy(cnn, *BRIEFLY)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEWEB_HOME", str(tmp_path / "home"))
    (folder := tmp_path / "out").mkdir()
    return folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def artifacts(stack, job):
    return {each["name"]: artifact(stack, job, each["name"]) for each in job["artifacts"]}


@pytest.mark.parametrize("is_remembered", [True, False])
def test_an_earlier_jobs_files_go_and_the_users_stay(stack, jobs, folder, is_remembered):
    own = {"notes.txt": b"mine", "quantized.onnx": b"mine too"}
    for name, content in own.items():
        (folder / name).write_bytes(content)
    save_artifacts(stack.client, jobs[0], folder, Watcher())
    assert "original.npz" in contents(folder).keys() - artifacts(stack, jobs[1]).keys()
    if not is_remembered:
        shutil.rmtree(folder.with_name("home"))
    save_artifacts(stack.client, jobs[1], folder, Watcher())
    assert contents(folder) == own | artifacts(stack, jobs[1])


@pytest.mark.parametrize("name", ["model.onnx", "log.txt"])
def test_a_file_that_the_user_wrote_or_changed_is_not_replaced(stack, jobs, folder, name):
    for earlier_jobs in ([], jobs[:1]):
        (folder / name).unlink(missing_ok=True)
        for job in earlier_jobs:
            save_artifacts(stack.client, job, folder, Watcher())
        (folder / name).write_bytes(b"mine")
        before = contents(folder)
        with pytest.raises(Problem, match=f"would replace {name}, which"):
            save_artifacts(stack.client, jobs[1], folder, Watcher())
        assert contents(folder) == before


def test_a_users_file_stays_theirs_though_a_job_had_the_same_bytes(stack, jobs, folder):
    (folder / "original.npz").write_bytes(content := artifact(stack, jobs[0], "original.npz"))
    for job in jobs:
        save_artifacts(stack.client, job, folder, Watcher())
    assert contents(folder) == {"original.npz": content} | artifacts(stack, jobs[1])


def test_a_download_that_fails_leaves_the_earlier_one_whole(stack, jobs, folder):
    save_artifacts(stack.client, jobs[0], folder, Watcher())
    *sound, last = jobs[1]["artifacts"]
    with pytest.raises(Problem, match="does not match its recorded hash"):
        save_artifacts(stack.client, jobs[1] | {"artifacts": [*sound, last | {"sha256": "0" * 64}]}, folder, Watcher())
    assert contents(folder) == artifacts(stack, jobs[0])
