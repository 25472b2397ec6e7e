"""Adding, listing and deleting data sets, and the state of their previews."""

from datetime import timedelta

import pytest
from django.db.models import F

from edgeweb.jobs import deletion
from edgeweb.protocol.datasets import DatasetPreview, ShownSample
from edgeweb.storage.models import StoredFile
from edgeweb.teams.models import Team
from tests.support import samples
from tests.support.callers import ok, refusal, streamed
from tests.support.scheduling import tick
from tests.support.stand_in import let_pass

PREVIEW = DatasetPreview(kinds={"image": 2}, shown=[ShownSample(name="cat/1.png", kind="image", file="0.jpg")])


def listed(person, **query):
    return [f"{each['name']}@{each['version']}" for each in ok(person.api.get("/dataset-versions", **query))]


def stored(settings):
    return {path.read_bytes() for path in (settings.HOME / "files").rglob("*") if path.is_file()}


def test_other_bytes_or_settings_make_a_version_and_the_same_do_not(owner, teammate, outsider):
    assert owner.ask_for_dataset(notes="From the lab").status_code == 201
    renamed = [teammate.api.upload("copy.zip", b"PK\x03\x04 pets")]
    again = teammate.ask_for_dataset(inputs=renamed, settings={"nms_iou": 0.5}, notes="Checked")
    assert (again.status_code, again.json()["version"], again.json()["notes"]) == (200, 1, "From the lab\nChecked")
    owner.add_dataset(content=b"PK\x03\x04 more pets")
    owner.add_dataset(settings={"preprocess": "raw"})
    owner.add_dataset("birds")

    assert listed(teammate) == ["birds@1", "pets@3"]
    assert listed(teammate, name="pets") == ["pets@3", "pets@2", "pets@1"]
    assert listed(teammate, name="pets@2") == ["pets@2"]
    assert listed(outsider) == listed(outsider, name="pets") == []
    assert owner.team.events.filter(action="uploaded the data set pets@1").count() == 1


def test_moving_an_image_to_another_class_makes_a_version(owner):
    added = [owner.add_dataset(inputs=[owner.api.upload(name, b"\x89PNG")]) for name in ("cat/1.png", "dog/1.png")]
    assert [each.number for each in added] == [1, 2]


def test_each_file_can_be_downloaded_by_its_place(owner, pets):
    route = f"/dataset-versions/{pets.id}/files"
    assert [streamed(owner.api.get(f"{route}/{place}")) for place in (1, 2)] == [b"1.png,cat", b"cat\ndog"]
    refusal(owner.api.get(f"{route}/4"), 404)


def test_what_no_job_could_use_is_refused(owner, outsider):
    labels = [owner.api.upload("labels.csv", b"1.png,cat")]
    for finding, body in [
        ("bad-dataset-name", {"name": "pets@2"}),
        ("bad-dataset-name", {"name": " "}),
        ("no-inputs", {"inputs": []}),
        ("unknown-setting", {"settings": {"threads": 4}}),
        ("bad-value", {"settings": {"task": "juggling"}}),
        ("bad-preprocessing", {"settings": {"preprocess": "sideways"}}),
        ("conflicting-options", {"labels": labels, "settings": {"labels_from_folders": True}}),
        ("file-not-uploaded", {"labels": [outsider.api.upload("theirs.csv", b"secret")]}),
    ]:
        assert refusal(owner.ask_for_dataset(**body))["id"] == finding
    assert not owner.team.datasets.exists()


def test_a_repeated_request_gets_its_first_answer(owner):
    body = {"name": "pets", "inputs": [owner.api.upload("pets.zip", b"PK\x03\x04")]}
    first, second = (owner.api.post("/dataset-versions", body, headers={"Idempotency-Key": "one"}) for _ in range(2))
    assert (second.status_code, second.json(), second["Idempotent-Replayed"]) == (201, first.json(), "true")


def test_deleting_frees_what_nothing_else_uses_and_never_the_number(owner, pets, stand_in, delete, settings):
    task = stand_in.take(pets)
    ok(task.finish(preview=PREVIEW, artifacts=[task.upload("0.jpg", b"a thumbnail")]))
    second = owner.add_dataset()

    ok(delete(owner, f"/dataset-versions/{pets.id}"))
    assert stored(settings) == {b"PK\x03\x04 pets"}
    assert ok(delete(owner, f"/dataset-versions/{second.id}"))["freed_bytes"] == len(b"PK\x03\x04 pets")
    assert (stored(settings), listed(owner)) == (set(), [])
    assert Team.objects.get(id=owner.team.id).deletions == 2
    assert owner.team.events.filter(action="deleted the data set pets@2").exists()
    assert owner.add_dataset().number == 3


def test_a_member_deletes_only_their_own_and_an_admin_any(owner, teammate, delete):
    first, second, others = teammate.add_dataset("a"), teammate.add_dataset("b"), owner.add_dataset("c")
    refusal(delete(teammate, f"/dataset-versions/{others.id}"), 403)
    ok(delete(teammate, f"/dataset-versions/{first.id}"))
    ok(delete(owner, f"/dataset-versions/{second.id}"))
    assert listed(owner) == ["c@1"]


def test_retention_takes_the_jobs_and_leaves_the_data_set_whole(owner, pets, make_job):
    make_job(dataset="pets")
    Team.objects.update(keep_days=1)
    owner.team.jobs.update(finished_at=F("finished_at") - timedelta(days=9))
    StoredFile.objects.update(used_at=F("used_at") - timedelta(days=9))
    deletion.apply_retention()
    assert not owner.team.jobs.exists()
    assert make_job(dataset="pets").request.labels == pets.files["labels"]


def test_a_worker_reads_only_the_inputs_and_its_thumbnails_are_served(owner, pets, stand_in):
    task = stand_in.take(pets)
    assert task.assignment.inputs == pets.files["inputs"]
    assert streamed(task.api.get(f"{task.path}/files/{pets.files['inputs'][0].sha256}")) == b"PK\x03\x04 pets"
    refusal(task.api.get(f"{task.path}/files/{pets.files['labels'][0].sha256}"), 404)
    ok(task.finish(preview=PREVIEW, artifacts=[task.upload("0.jpg", b"a thumbnail")]))

    shown = ok(owner.api.get(f"/dataset-versions/{pets.id}"))
    assert (shown["preview_status"], shown["preview"]["kinds"]) == ("ready", {"image": 2})
    thumbnail = owner.api.get(f"/dataset-versions/{pets.id}/preview/0.jpg")
    assert (thumbnail["Content-Type"], streamed(thumbnail)) == ("image/jpeg", b"a thumbnail")
    refusal(owner.api.get(f"/dataset-versions/{pets.id}/preview/pets.zip"), 404)


@pytest.mark.parametrize("cause", [samples.FINDING.id, "no-worker"])
def test_a_failed_preview_says_why_blocks_no_job_and_is_tried_again(owner, stand_in, version, cause):
    if cause == "no-worker":
        stand_in.advertise(prepare_slots=0)
    added = owner.add_dataset()
    if cause == "no-worker":
        tick()
        let_pass(3600)
        stand_in.advertise(prepare_slots=1)
    else:
        ok(stand_in.take(added).finish(status="failed", findings=[samples.FINDING]))

    shown = ok(owner.api.get(f"/dataset-versions/{added.id}"))
    assert (shown["preview_status"], shown["findings"][0]["id"]) == ("failed", cause)
    assert owner.submit(version, dataset="pets").status == "queued"
    assert ok(owner.ask_for_dataset())["preview_status"] == "pending"
    assert stand_in.take(added).assignment.kind == "preview"


def test_deleting_ends_a_preview_that_is_being_made(owner, pets, stand_in, delete):
    task = stand_in.take(pets)
    ok(delete(owner, f"/dataset-versions/{pets.id}"))
    assert refusal(task.finish(preview=PREVIEW), 409)["id"] == "stale-task"
