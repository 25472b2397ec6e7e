"""What is typed into the deploy form: its fields, their errors, and the model's name."""

import argparse
import re

import pytest

from edgeweb.cli import deploy_flags
from edgeweb.jobs.forms.options import OPTIONS
from edgeweb.jobs.models import Job
from edgeweb.library.models import ModelVersion
from edgeweb.modelfiles.signatures import TensorSpec
from edgeweb.protocol.backends import WorkloadInfo
from edgeweb.protocol.deployments import DeployRequest
from edgeweb.protocol.tolerances import Limit
from tests.pages.reading import field_errors, finding_ids, form_values, text
from tests.support import samples
from tests.support.callers import ok

# These flags control the command itself, and are no part of the job.
OF_THE_TERMINAL = {"--help", "--junit", "--summary", "--download", "--no-wait"}
OF_THE_MODEL = {"--original"}  # It is one of the model's files.


@pytest.fixture
def deploy(owner, version):
    def post(by=owner, to="/", **fields):
        return by.pages.post(to, {"model_version": version.id, "soc": "host", "backend": samples.BACKEND} | fields)

    return post


def library():
    return sorted(map(str, ModelVersion.objects.all()))


def is_deploy_disabled(response):
    return "disabled" in re.search(r'<button id="submit"[^>]*>', response.text)[0]


def test_every_flag_and_every_part_of_a_request_has_a_field(owner, stand_in, make_version):
    workloads = [WorkloadInfo(id=name, name=name) for name in ("inference", "other")]
    stand_in.advertise(backends=[samples.backend(workloads=workloads)])
    parser = argparse.ArgumentParser()
    deploy_flags.add_for_deploy(parser)
    flags = [set(action.option_strings) for action in parser._actions if action.option_strings]
    known = {*OF_THE_TERMINAL, *OF_THE_MODEL, *(option.flag for option in OPTIONS)}
    assert [names for names in flags if not names & known] == []
    assert {option.name for option in OPTIONS} == {*DeployRequest.model_fields, "name"}

    other = samples.INSPECTION.methods[0].model_copy(update={"method": "other"})
    version = make_version(inspection=samples.INSPECTION.model_copy(update={"method": "a", "other_methods": [other]}))
    page = owner.pages.get("/", {"model_version": version.id})
    drawn = {option.name for field, option in page.context["form"].options.items() if f'name="{field}"' in page.text}
    assert drawn == {option.name for option in OPTIONS}


@pytest.mark.parametrize(
    ("field", "typed", "value"),
    [
        *(("runs", typed, 1000) for typed in (" 1000 ", "1,000", "1 000", "1\u202f000", "1_000", "1e3", "1000.0")),
        *(("runs", typed, 1000) for typed in ("+1000", "01000", "１０００", "1'000")),
        ("runs", "1.000.000", 10**6),
        *(("max_seconds", typed, 90) for typed in ("90", "90s", "90 seconds", "1.5 min", "1,5 MIN", "90000ms")),
        *(("max_latency_ms", typed, 12.5) for typed in ("12.5", "12,5 ms", "12500µs", "0.0125 s", "0,0125s")),
        ("max_latency_ms", "1,000.5", 1000.5),
        ("limits", "1e-3,30 dB", {"*": Limit(max_abs=0.001, min_snr_db=30)}),
        ("limits", " scores = .5 , ", {"scores": Limit(max_abs=0.5)}),
        ("notes", "two\r\nlines", "two\nlines"),
    ],
)
def test_a_value_is_read_as_people_type_it(deploy, field, typed, value):
    assert deploy(**{field: typed}).status_code == 302
    assert getattr(Job.objects.get().request, field) == value


@pytest.mark.parametrize(
    ("field", "typed", "message"),
    [
        ("runs", "abc", "'abc' is not a whole number. Write it in digits, as in 100."),
        ("runs", "2.5", "'2.5' is not a whole number."),
        ("runs", "10²", "'10²' is not a whole number."),
        ("runs", "1 2", "'1 2' is not a whole number."),
        ("runs", "1.000", "'1.000' could mean 1000 or 1."),
        ("runs", "0", "It must be 1 or more."),
        ("runs", "1e999", "It must be 1,000,000,000 or less."),
        ("runs", "9" * 5000, "is not a whole number."),
        ("warmup", "−1", "It must be 0 or more."),
        ("threads", "257", "It must be 256 or less."),
        ("max_seconds", "2 h", "It must be 3,600 or less."),
        ("max_seconds", "nan", "'nan' is not a time."),
        ("max_latency_ms", "1,500", "'1,500' could mean 1500 or 1.5."),
        ("max_latency_ms", "12 fps", "the unit 'fps' does not fit"),
        ("max_latency_ms", "0", "It must be more than 0."),
        ("max_latency_ms", "1e999", "It must be a finite number."),
        ("max_regression_percent", "10%", "has no baseline"),
        ("limits", "0,01", "Write 0.01 for one limit"),
        ("limits", "0.1 0.2", "two limits of one kind"),
        ("limits", "scores=", "cannot be read"),
        ("loss_limits", "boxes=1", "The model has no output named 'boxes'. Its outputs are: scores."),
        ("state", "scores", "'scores' is not a pair."),
        ("preprocess", "imagnet", "'imagnet' is not a step of preprocessing."),
        ("name", "w" * 256, "It may have at most 255 characters."),
        ("name", "a\0b", "It may not hold control characters"),
        ("notes", "w" * 10_001, "It may have at most 10,000 characters."),
        ("keep_float", "a\n" * 1001, "It may have at most 1,000 entries."),
        ("precision", "int8", "Sample CPU has no int8 precision."),
        ("inputs", "{", "Choose them again."),
        ("inputs", f'[{{"name": "x.npz", "sha256": "{"0" * 64}"}}]', "x.npz is no longer on the server."),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_wrong_value_is_explained_beside_its_field_and_deploy_waits(deploy, field, typed, message):
    page = deploy(**{field: typed})
    assert field_errors(page).keys() == {field}
    assert message in field_errors(page)[field]
    assert form_values(page)[field].replace("\r\n", "\n") == typed
    assert (page.status_code, is_deploy_disabled(page), Job.objects.count()) == (422, True, 0)


def test_every_wrong_value_is_named_at_once(deploy, version):
    shape = f"shape-{version.id}-0"
    assert field_errors(deploy(runs="x", threads="0", **{shape: "1x9"})).keys() == {"runs", "threads", shape}


def test_the_advised_shape_is_taken_in_either_form(owner, make_version, deploy):
    spec = TensorSpec(name="x", dtype="float32", shape=[1, 3, "height", "width"])
    version = make_version("free", inspection=samples.INSPECTION.model_copy(update={"inputs": [spec]}))
    page = owner.pages.get("/", {"model_version": version.id, "soc": "host"})
    assert "“Shape of x” set to 1x3x128x128" in text(page)
    assert is_deploy_disabled(page)
    for typed in ("1x3x128x128", "x=1x3x128x128", "--shape x=1x3x128x128"):
        deploy(model_version=version.id, **{f"shape-{version.id}-0": typed})
    assert [job.request.shapes for job in Job.objects.all()] == [{"x": [1, 3, 128, 128]}] * 3


@pytest.mark.parametrize("to", ["/", "/sweeps"])
def test_a_model_that_was_deleted_meanwhile_costs_nothing_else(owner, version, deploy, to):
    ok(owner.api.send("DELETE", f"/model-versions/{version.id}"))
    page = deploy(to=to, runs="7")
    assert "The chosen model has been deleted." in field_errors(page)["model_version"]
    assert (page.status_code, finding_ids(page), form_values(page)["runs"]) == (422, ["model-deleted"], "7")


@pytest.mark.parametrize("to", ["/", "/sweeps"])
def test_a_name_moves_the_forms_own_upload_to_that_model(make_version, deploy, version, to):
    make_version("detector", content=samples.onnx("earlier"))
    deploy(to=to, name=" detector ", notes="Wider", uploaded=version.id)
    assert library() == ["detector v1", "detector v2"]
    job = Job.objects.first()
    assert (str(job.version), job.version.notes, job.request.notes) == ("detector v2", "Wider", "Wider")
    assert not job.version.tasks.filter(kind="inspect").exists()


def test_back_from_that_job_finds_the_upload_under_its_new_name(owner, version):
    sent = form_values(owner.pages.get("/", {"model_version": version.id, "soc": "host"}))
    sent |= {"name": "detector", "uploaded": version.id, f"shape-{version.id}-0": "2x3x32x32"}
    owner.pages.post("/", sent)
    assert owner.pages.get("/", sent).context["form"].deploy_request() == Job.objects.get().request


def test_a_name_leaves_any_other_upload_where_it_is(teammate, version, deploy):
    deploy(name="mine")
    deploy(by=teammate, name="theirs", uploaded=version.id)
    assert library() == ["mine v1", "theirs v1", "tiny v1"]


def test_a_refusal_leaves_the_library_as_it_was(version, deploy):
    assert finding_ids(deploy(name="detector", uploaded=version.id, soc="SA8295")) == ["no-device"]
    assert library() == ["tiny v1"]


def test_the_preview_finds_a_gates_baseline_under_the_name(owner, make_version, make_job, deploy):
    pinned = make_job(version=make_version("detector", content=samples.onnx("earlier")))
    ok(owner.api.post(f"/jobs/{pinned.id}/baseline", {}))
    shown = text(deploy(to="/deploy/placement", name="detector", max_regression_percent="10"))
    assert "Will be saved as a version of detector Will run on Bench" in shown
    assert finding_ids(deploy(to="/deploy/placement", name="new", max_regression_percent="10")) == ["no-baseline"]


def test_only_ones_own_unused_upload_is_discarded(owner, teammate, stand_in, make_job):
    used, inspecting = make_job().version, owner.add_version("stray", samples.onnx("stray"))
    task = stand_in.take(inspecting)

    def discard(person, version):
        return person.pages.post(f"/models/{version.id}/discard").status_code

    assert [discard(owner, used), discard(teammate, inspecting), discard(owner, inspecting)] == [204, 204, 202]
    task.finish(inspection=samples.INSPECTION)
    assert library() == ["stray v1", "tiny v1"]
    assert (discard(owner, inspecting), library()) == (204, ["tiny v1"])


def test_a_refused_sweep_keeps_its_other_socs(deploy):
    assert 'value="SM8650" checked' in deploy(to="/sweeps", also="SM8650", runs="x").text
