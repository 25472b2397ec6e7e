import hashlib

import pytest

from edgeweb.common.files import NamedFile
from edgeweb.protocol.results import Accuracy, Result
from edgeweb.protocol.tasks import PROTOCOL
from tests.support import samples
from tests.support.callers import Api, ok, refusal, streamed
from tests.support.scheduling import tick
from tests.support.stand_in import StandIn
from tests.web import routes

TASK_ROUTES = [route for route in routes.OF_WORKERS if "task_id" in route.ids]


def fetch(task, file):
    return task.api.get(f"{task.path}/files/{file.sha256}")


def test_a_worker_of_another_release_is_turned_away(stand_in):
    assert ok(stand_in.api.post("/hello", {"protocol": PROTOCOL}))["name"] == "bench"
    assert refusal(stand_in.api.post("/hello", {"protocol": PROTOCOL + 1}))["id"] == "worker-version"


def test_prepare_holds_no_device_and_hands_over_to_execute(owner, stand_in, make_job):
    job = make_job("queued", soc="SM8650")
    prepare = stand_in.take(job)
    given = prepare.assignment
    assert (given.kind, given.team, hasattr(given, "device")) == ("prepare", owner.team.key.hex, False)
    assert (given.request, given.target, given.inspection) == (job.request, job.target, samples.INSPECTION)
    expected = prepare.upload("expected.npz", b"expected")
    ok(prepare.finish(handover={"entry": "run.sh"}, handover_files=[expected]))

    execute = stand_in.take(job)
    assert (execute.assignment.device, execute.assignment.handover) == ("phone-1", {"entry": "run.sh"})
    assert streamed(fetch(execute, expected)) == b"expected"


def test_a_task_opens_its_own_files_and_no_others(owner, outsider, stand_in, make_job):
    inputs = owner.api.upload("inputs.npz", samples.ARRAYS)
    task = stand_in.held(make_job("preparing", inputs=[inputs]))
    assert streamed(fetch(task, task.assignment.model[0])) == samples.ONNX
    assert streamed(fetch(task, inputs)) == samples.ARRAYS
    for person in (owner, outsider):
        refusal(fetch(task, person.api.upload("other", person.user.username.encode())), 404)


@pytest.mark.parametrize("route", TASK_ROUTES, ids=str)
def test_a_task_is_closed_to_other_workers_and_to_its_own_once_finished(owner, stand_in, make_job, route):
    task = stand_in.held(make_job("preparing"))
    upload = ok(task.api.post(f"{task.path}/uploads", {"size": 100}))
    ids = {"task_id": task.id, "sha256": task.assignment.model[0].sha256, "upload_id": upload["id"]}
    body = {"attempt": 1, "offset": 0, "outcome": {}, "size": 1, "hashes": []}
    body |= {"sha256": ids["sha256"], "pieces": [ids["sha256"]] * 2}

    assert refusal(route.call(Api(StandIn("laptop", owner.team).api.token), body, **ids), 409)["id"] == "stale-task"
    ok(task.finish())
    assert refusal(route.call(Api(stand_in.api.token), body, **ids), 409)["id"] == "stale-task"


def test_an_offer_opens_nothing_until_its_worker_claims_it_once(owner, stand_in, make_job):
    job = make_job("queued")
    tick()
    path = f"/tasks/{job.tasks.get().id}"
    refusal(stand_in.api.get(f"{path}/files/{job.version.named_files[0].sha256}"), 409)
    refusal(StandIn("laptop", owner.team).api.post(f"{path}/claim"), 409)
    ok(stand_in.api.post(f"{path}/claim"))
    refusal(stand_in.api.post(f"{path}/claim"), 409)


def test_a_workers_uploads_go_to_the_jobs_team(owner, outsider, stand_in, make_job):
    task = stand_in.held(make_job("preparing", by=outsider, run_on="none"))
    sha256 = task.upload("bundle.tar.gz", b"theirs").sha256
    assert outsider.team.files.filter(sha256=sha256).exists()
    assert not owner.team.files.filter(sha256=sha256).exists()
    others = ok(owner.api.post("/uploads", {"size": 1}))
    refusal(task.api.patch(f"{task.path}/uploads/{others['id']}", b"x", offset=0), 404)


@pytest.mark.parametrize("field", ["artifacts", "handover_files"])
def test_a_hash_does_not_bring_another_teams_file_into_a_job(outsider, stand_in, make_job, field):
    task = stand_in.held(make_job("preparing"))
    assert refusal(task.finish(**{field: [outsider.api.upload("theirs", b"theirs")]}))["id"] == "file-not-uploaded"
    ok(task.finish())


@pytest.mark.parametrize("name", ["a/b", "..", "a\\b"])
def test_an_artifacts_name_has_no_folder(stand_in, make_job, name):
    task = stand_in.held(make_job("running"))
    outcome = {"artifacts": [NamedFile(name=name, sha256=task.upload("file", b"file").sha256)]}
    assert refusal(task.api.post(f"{task.path}/finish", {"attempt": 1, "outcome": outcome}))["id"] == "bad-value"


def test_an_infinite_difference_is_shown_as_null(make_job):
    job = make_job(outcome={"result": Result(accuracy=Accuracy(verdict="fail", max_abs=float("inf")))})
    assert job.result.accuracy.max_abs is None


def test_a_worker_learns_which_files_the_team_lacks_or_has_lost(stand_in, make_job):
    job = make_job("preparing")
    task = stand_in.held(job)
    kept, lost = (task.upload(name, name.encode()).sha256 for name in ("kept", "lost"))
    job.team.files.get(sha256=lost).path.unlink()
    reply = ok(stand_in.api.post(f"{task.path}/lacking", {"hashes": [lost, kept, "0" * 64]}))
    assert reply["hashes"] == [lost, "0" * 64]


def test_a_small_file_arrives_in_one_request_which_also_repairs_it_and_checks_its_hash(stand_in, make_job):
    job = make_job("preparing")
    sha256 = hashlib.sha256(b"small").hexdigest()
    route = f"{stand_in.held(job).path}/files/{sha256}"

    def put(content):
        return stand_in.api.send("PUT", route, content, "application/octet-stream")

    assert refusal(put(b"other"))["id"] == "upload-damaged"
    assert not job.team.files.filter(sha256=sha256).exists()
    ok(put(b"small"))
    (path := job.team.files.get(sha256=sha256).path).write_bytes(b"damaged")
    ok(put(b"small"))
    assert path.read_bytes() == b"small"
