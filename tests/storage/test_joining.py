"""Bundles that are stored as pieces, in the home and in a bucket."""

import hashlib
import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common.files import NamedFile
from edgeweb.jobs import deletion
from edgeweb.modelfiles.readable import InMemory
from edgeweb.storage import places
from edgeweb.storage.joined import JoinedFile
from edgeweb.storage.models import StoredFile
from tests.pages.reading import text
from tests.support.callers import ok, refusal, streamed

RUNTIME = random.Random(0).randbytes(1_500_000)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def pieces_of(name):
    return [b"README of " + name, RUNTIME, b"model " + name]


def ask(task, pieces, whole=None):
    return task.api.post(
        f"{task.path}/joins", {"sha256": sha256(whole or b"".join(pieces)), "pieces": [*map(sha256, pieces)]}
    )


def is_kept(team, content):
    return places.locate(places.key_of(team.id, sha256(content))).exists()


@pytest.fixture
def bundled(owner, stand_in, version, django_capture_on_commit_callbacks):
    """`bundled(name)` gives a finished job, whose `sent` lists the pieces that the server asked for."""

    def make(name):
        job, pieces = owner.submit(version, run_on="none"), pieces_of(name)
        task, job.sent = stand_in.take(job), []
        with django_capture_on_commit_callbacks(execute=True):
            while lacking := ok(ask(task, pieces))["hashes"]:
                for piece in (piece for piece in pieces if sha256(piece) in lacking):
                    job.sent.append(piece)
                    task.upload("piece", piece)
        ok(task.finish(artifacts=[NamedFile(name="bundle.tar.gz", sha256=sha256(b"".join(pieces)))]))
        return job

    return make


def download(person, job, **headers):
    return person.api.get(f"/jobs/{job.id}/artifacts/bundle.tar.gz", headers=headers)


@given(st.lists(st.binary(max_size=9), max_size=6), st.lists(st.tuples(st.integers(0, 60), st.integers(-1, 60))))
def test_it_reads_as_the_pieces_would_in_one_file(pieces, reads):
    whole = io.BytesIO(b"".join(pieces))
    with JoinedFile([*map(InMemory, pieces)], [*map(len, pieces)]).open("rb") as joined:
        for start, count in reads:
            assert (joined.seek(start), joined.read(count), joined.read(2)) == (
                whole.seek(start),
                whole.read(count),
                whole.read(2),
            )
        assert joined.seek(0, io.SEEK_END) == whole.seek(0, io.SEEK_END)


def test_a_second_bundle_adds_only_what_differs_and_both_download_whole_or_in_ranges(place, owner, bundled):
    jobs = {name: bundled(name) for name in (b"one", b"two")}
    assert jobs[b"two"].sent == [b"README of two", b"model two"]
    assert "vision 1.5 MB" in text(owner.pages.get("/team"))
    for name, job in jobs.items():
        whole = b"".join(pieces_of(name))
        assert not is_kept(owner.team, whole)
        assert streamed(download(owner, job)) == whole
        listed = ok(owner.api.get(f"/jobs/{job.id}"))["artifacts"][0]
        assert (listed["sha256"], listed["size"]) == (sha256(whole), len(whole))
    for wanted, expected in [("5-20", whole[5:21]), ("13-", whole[13:]), ("-12", whole[-12:])]:
        part = download(owner, job, Range=f"bytes={wanted}")
        assert (part.status_code, streamed(part)) == (206, expected)


def test_a_piece_goes_with_the_last_job_that_has_it(place, owner, bundled, django_capture_on_commit_callbacks):
    first, second = bundled(b"one"), bundled(b"two")

    def delete(job):
        with django_capture_on_commit_callbacks(execute=True):
            return ok(owner.api.send("DELETE", f"/jobs/{job.id}"))["freed_bytes"]

    assert delete(first) < 10_000
    assert [is_kept(owner.team, piece) for piece in pieces_of(b"one")] == [False, True, False]
    assert streamed(download(owner, second)) == b"".join(pieces_of(b"two"))
    assert len(RUNTIME) < delete(second) < len(RUNTIME) + 10_000
    assert not any(is_kept(owner.team, piece) for piece in pieces_of(b"two"))
    assert owner.team.files.count() == 1  # The model.


def test_the_hourly_clean_up_keeps_pieces_in_use_and_frees_those_of_expired_jobs(owner, bundled):
    old, kept = bundled(b"one"), bundled(b"two")
    StoredFile.objects.update(used_at="2020-01-01T00:00Z")
    owner.team.jobs.filter(id=old.id).update(finished_at="2020-01-01T00:00Z")
    type(owner.team).objects.update(keep_days=30)
    deletion.apply_retention()
    assert [owner.team.files.filter(sha256=sha256(it)).exists() for it in pieces_of(b"one")] == [False, True, False]
    assert streamed(download(owner, kept)) == b"".join(pieces_of(b"two"))


@pytest.mark.parametrize(("content", "finding"), [(None, "file-lost"), (b"short", "file-damaged")])
def test_a_bad_piece_is_named_and_the_next_job_repairs_every_bundle(place, owner, bundled, tmp_path, content, finding):
    first, key = bundled(b"one"), places.key_of(owner.team.id, sha256(RUNTIME))
    places.remove(key)
    if content:
        (tmp_path / "bad").write_bytes(content)
        places.move_in(tmp_path / "bad", key)
    assert download(owner, first).json()["findings"][0]["id"] == finding
    assert RUNTIME in bundled(b"two").sent
    assert streamed(download(owner, first)) == b"".join(pieces_of(b"one"))


def test_a_silently_corrupted_piece_is_never_served_whole_nor_joined_again(owner, bundled, monkeypatch):
    stamp_of = places.stamp_of
    monkeypatch.setattr(places, "stamp_of", lambda path: stamp_of(path) and "unchanging")
    first = bundled(b"one")
    owner.team.files.get(sha256=sha256(RUNTIME)).path.write_bytes(bytes(len(RUNTIME)))
    assert len(streamed(download(owner, first))) < len(RUNTIME)
    assert download(owner, first).json()["findings"][0]["id"] == "file-damaged"
    assert RUNTIME in bundled(b"two").sent
    assert bundled(b"one").sent == []
    assert streamed(download(owner, first)) == b"".join(pieces_of(b"one"))


def test_a_file_can_go_from_whole_to_pieces_and_back(owner, bundled):
    whole = b"".join(pieces_of(b"one"))
    owner.api.upload("earlier", whole)
    assert bundled(b"one").sent == []
    owner.team.files.get(sha256=sha256(whole)).path.write_bytes(b"damaged")
    job = bundled(b"one")
    assert not is_kept(owner.team, whole)
    assert streamed(download(owner, job)) == whole
    places.remove(places.key_of(owner.team.id, sha256(RUNTIME)))
    owner.api.upload("again", whole)
    assert streamed(download(owner, job)) == whole


def test_another_teams_pieces_are_of_no_use_and_a_wrong_hash_is_refused(owner, outsider, stand_in, version):
    pieces = pieces_of(b"one")
    for piece in pieces:
        outsider.api.upload("piece", piece)
    task = stand_in.take(owner.submit(version))
    assert ok(ask(task, pieces))["hashes"] == [*map(sha256, pieces)]
    for piece in pieces:
        task.upload("piece", piece)
    assert refusal(ask(task, pieces, whole=b"other"))["id"] == "upload-damaged"
    assert not StoredFile.objects.filter(is_joined=True).exists()
    assert refusal(ask(task, pieces * 100))


def test_only_an_administrator_sees_what_other_teams_store(owner, teammate, outsider):
    outsider.api.upload("theirs", RUNTIME)
    assert "vision 0 B speech 1.5 MB" in text(owner.pages.get("/team"))
    assert "speech" not in text(teammate.pages.get("/team"))
    assert "vision" not in text(outsider.pages.get("/team"))
