"""A stored file whose bytes have changed is named as the cause, and sending it again repairs it."""

import hashlib

import pytest

from edgeweb.protocol.backends import TUNING_RECORDS
from edgeweb.storage import places
from edgeweb.storage.bucket import BucketFile
from edgeweb.storage.models import StoredFile
from tests.support import samples
from tests.support.callers import ok, refusal, streamed

SHA256 = hashlib.sha256(samples.ONNX).hexdigest()
DECLARED = {
    "hash": {"sha256": SHA256},
    "chunks": {"chunks_sha256": hashlib.sha256(bytes.fromhex(SHA256)).hexdigest()},
    "nothing": {},
}


@pytest.fixture
def damage(tmp_path):
    def overwrite(file, content=None):
        content = bytes(file.size) if content is None else content
        if isinstance(file.path, BucketFile):
            (tmp_path / "damaged").write_bytes(content)
            file.path.fill_from(tmp_path / "damaged")
        else:
            file.path.write_bytes(content)

    return overwrite


def send(person, declared):
    """Says whether the server asked for the bytes."""
    state = ok(person.api.post("/uploads", {"size": len(samples.ONNX), **DECLARED[declared]}))
    if not state["sha256"]:
        ok(person.api.patch(f"/uploads/{state['id']}", samples.ONNX, offset=0))
    return not state["sha256"]


def download(person, version):
    return person.api.get(f"/model-versions/{version.id}/files/0")


@pytest.mark.parametrize("declared", DECLARED)
@pytest.mark.parametrize("content", [None, b"cut"], ids=["changed", "cut"])
def test_damage_is_named_until_the_file_is_sent_again(place, owner, version, damage, declared, content):
    damage(version.parts.get().file, content)
    for finding in map(refusal, [owner.ask_for_job(version), download(owner, version)]):
        assert (finding["id"], finding["owner"]) == ("file-damaged", "setup")
        assert ("tiny.onnx" in finding["cause"], "Upload it again" in finding["fix"]) == (True, True)
    assert send(owner, declared)
    assert streamed(download(owner, version)) == samples.ONNX
    ok(owner.ask_for_job(version))
    assert not send(owner, "hash")


def test_a_damaged_file_from_before_the_bucket_is_replaced(use_bucket, owner, version, damage):
    damage(version.parts.get().file)
    use_bucket()
    assert send(owner, "hash")
    assert streamed(download(owner, version)) == samples.ONNX


def test_damage_that_leaves_no_trace_ends_a_download_short_and_is_then_known(place, owner, version, damage):
    damage(file := version.parts.get().file)
    StoredFile.objects.update(hashed_stamp=places.stamp_of(file.path))
    assert streamed(download(owner, version)) == b""
    assert refusal(download(owner, version))["id"] == "file-damaged"
    assert send(owner, "hash")


def test_a_file_is_hashed_once_for_each_change(place, owner, version, monkeypatch):
    hashed, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda *given: hashed.append(given) or file_digest(*given))
    assert (send(owner, "hash"), len(hashed)) == (False, 0)
    StoredFile.objects.update(hashed_stamp="")  # As an upgrade leaves it.
    assert (send(owner, "hash"), send(owner, "chunks"), len(hashed)) == (False, False, 1)


def test_a_worker_is_asked_again_for_what_a_job_made(owner, stand_in, make_job, damage):
    earlier, running = make_job(), make_job("running")
    damaged, sound = (earlier.artifacts.get(name=name).file for name in ("outputs.npz", "inputs.npz"))
    damage(damaged)
    task = stand_in.held(running)
    lacking = ok(task.api.post(f"{task.path}/lacking", {"hashes": [damaged.sha256, sound.sha256]}))
    assert lacking == {"hashes": [damaged.sha256]}
    task.upload("outputs.npz", b"outputs.npz")
    assert streamed(owner.api.get(f"/jobs/{earlier.id}/artifacts/outputs.npz")) == b"outputs.npz"


def test_a_worker_that_fetches_a_damaged_file_is_told_its_name(stand_in, make_job, damage):
    job = make_job("preparing")
    damage(job.version.parts.get().file)
    task = stand_in.held(job)
    finding = refusal(task.api.get(f"{task.path}/files/{SHA256}", name="tiny.onnx"))
    assert "copy of tiny.onnx is damaged" in finding["cause"]


def test_damaged_tuning_records_are_left_out(make_job, damage):
    tuned = make_job()
    tuned.artifacts.filter(name="inputs.npz").update(name=TUNING_RECORDS)
    assert make_job("cancelled").target.tuning_records
    damage(tuned.artifacts.get(name=TUNING_RECORDS).file)
    assert not make_job("cancelled").target.tuning_records
