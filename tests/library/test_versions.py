import pytest

from edgeweb.modelfiles.signatures import TensorSpec
from tests.support import samples
from tests.support.callers import ok, refusal, streamed


def shown(person, version):
    return ok(person.api.get(f"/model-versions/{version.id}"))


def test_an_upload_is_inspected_and_then_ready(owner, stand_in):
    version = owner.add_version("faces")
    assert shown(owner, version)["progress"] == "Waiting for a worker"

    task = stand_in.take(version)
    assert task.assignment.model == version.named_files
    ok(task.log("job", "Installing the toolkit"))
    assert shown(owner, version)["progress"] == "Installing the toolkit"

    ok(task.finish(inspection=samples.INSPECTION))
    ready = shown(owner, version)
    assert (ready["name"], ready["version"], ready["status"], ready["progress"]) == ("faces", 1, "ready", "")
    assert ready["inspection"] == samples.INSPECTION.model_dump()


def test_the_same_bytes_are_the_same_version_and_are_inspected_once(owner, teammate):
    version = owner.add_version()
    assert teammate.add_version() == version
    assert version.tasks.count() == 1


def test_other_bytes_are_the_next_version_and_each_team_counts_its_own(owner, outsider):
    owner.add_version()
    assert owner.add_version(content=samples.onnx("retrained")).number == 2
    assert outsider.add_version(content=samples.onnx("retrained")).number == 1


@pytest.mark.parametrize(
    ("file", "given", "name"),
    [("a.b.onnx", "", "a.b"), ("a.onnx.GZ", "", "a"), ("x.onnx", " faces ", "faces"), ("/", " ", "model")],
)
def test_a_model_is_named_after_its_file_unless_told(owner, file, given, name):
    body = {"files": [owner.api.upload(file, samples.ONNX)], "name": given}
    assert ok(owner.api.post("/model-versions", body))["name"] == name


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty-file"), (b"<html>", "web-page"), (samples.ONNX[:-1], "truncated-file")]
)
def test_what_is_no_model_is_refused_at_once(owner, content, cause):
    finding = refusal(owner.api.post("/model-versions", {"files": [owner.api.upload("bad.onnx", content)]}))
    assert finding["id"] == cause
    assert "bad.onnx" in finding["cause"]
    assert not owner.team.models.exists()


def test_a_hash_does_not_add_another_teams_file(owner, outsider):
    body = {"files": [owner.api.upload("tiny.onnx", samples.ONNX)]}
    assert refusal(outsider.api.post("/model-versions", body))["id"] == "file-not-uploaded"


def test_a_refused_model_says_why_and_is_inspected_again_when_uploaded_again(owner, stand_in):
    version = owner.add_version()
    ok(stand_in.take(version).finish(status="failed", findings=[samples.FINDING], inspection=samples.INSPECTION))
    assert shown(owner, version)["status"] == "refused"
    assert refusal(owner.ask_for_job(version)) == samples.FINDING.model_dump()

    version = owner.add_version()
    ok(stand_in.take(version).finish(inspection=samples.INSPECTION))
    assert (shown(owner, version)["status"], shown(owner, version)["findings"]) == ("ready", [])


def test_an_inspection_that_reports_nothing_still_gives_a_cause(owner, stand_in):
    version = owner.add_version()
    ok(stand_in.take(version).finish())
    assert refusal(owner.ask_for_job(version))["id"] == "unexplained-failure"


def test_names_that_a_database_cannot_hold_are_replaced(owner, make_version):
    odd = samples.INSPECTION.model_copy(update={"inputs": [TensorSpec(name="a\0b", dtype="bool", shape=[])]})
    assert shown(owner, make_version(inspection=odd))["inspection"]["inputs"][0]["name"] == "a?b"


def test_a_model_and_its_weights_are_one_version_in_any_order(owner):
    files = [owner.api.upload("a-weights.bin", b"weights"), owner.api.upload("split.onnx", samples.ONNX)]
    first, second = (ok(owner.api.post("/model-versions", {"files": order})) for order in (files, files[::-1]))
    assert (first["name"], first["size"], first["id"]) == ("split", len(samples.ONNX) + 7, second["id"])
    assert streamed(owner.api.get(f"/model-versions/{first['id']}/files/1")) == b"weights"


def test_the_limit_holds_for_all_of_a_models_files_together(owner, settings):
    files = [owner.api.upload("weights.bin", bytes(91)), owner.api.upload("split.onnx", samples.ONNX)]
    settings.MAX_UPLOAD_BYTES = 100
    assert refusal(owner.api.post("/model-versions", {"files": files}))["id"] == "upload-too-large"
    assert refusal(owner.api.post("/upload-checks", {"size": 101}))["id"] == "upload-too-large"


def test_the_list_has_each_models_latest_usable_version_or_all_of_one_models(owner, outsider, make_version):
    make_version("faces"), make_version("words"), make_version("faces", content=samples.onnx("retrained"))
    owner.add_version("faces", samples.onnx("not yet inspected"))

    def listed(person, **query):
        return [(each["name"], each["version"]) for each in ok(person.api.get("/model-versions", **query))]

    assert listed(owner) == [("faces", 2), ("words", 1)]
    assert listed(owner, name="faces") == [("faces", 3), ("faces", 2), ("faces", 1)]
    assert listed(outsider) == listed(outsider, name="faces") == []


def test_a_model_can_be_renamed_and_a_version_annotated(owner, make_version):
    version, _ = make_version("faces"), make_version("words")
    path = f"/model-versions/{version.id}"
    ok(owner.api.send("PATCH", path, {"notes": "Trained on\nnight scenes"}))
    assert refusal(owner.api.send("PATCH", path, {"name": "words", "notes": "lost"}))["id"] == "name-taken"
    ok(owner.api.send("PATCH", path, {"name": "heads"}))
    assert (shown(owner, version)["name"], shown(owner, version)["notes"]) == ("heads", "Trained on\nnight scenes")
