import functools
import itertools
import json

import pytest
from django.db import OperationalError
from django.test import Client
from pydantic_core import to_jsonable_python

from edgeweb.protocol.results import Stage
from tests.support import samples
from tests.support.callers import Api, ok, refusal
from tests.web import routes

ODD_TEXTS = ["", "a\0b", "\ud800", "../x", "é" * 300, "NaN", "-1", "9" * 30]
ODD_VALUES = [*ODD_TEXTS, None, True, -1, 0, 2**63, 10**400, 1.5, float("nan"), float("inf"), [], [[]], {}, {"\0": 1}]
ODD_BODIES = [b"", b"{", b"null", b"[]", b'"text"', b"7", b"\xff\xfe\0", b"[" * 100_000, b"1" * 5000, b'{"size":1e999}']


@pytest.mark.parametrize("path", ["/", "/nothing", "/jobs/", "/jobs/abc", "/jobs/-1", "/uploads/1", "/worker"])
def test_an_unknown_route_answers_with_findings(owner, path):
    assert refusal(owner.api.get(path), 404)["id"] == "unknown-route"


def test_a_wrong_method_is_told_the_right_ones(owner):
    response = owner.api.send("DELETE", "/jobs")
    assert refusal(response, 405)["fix"] == "Use GET or POST."
    assert int(response["Content-Length"]) == len(response.content)


def test_an_unknown_host_name_is_told_the_setting(owner):
    response = owner.api.get("/jobs", headers={"Host": "bench.example"})
    assert "EDGEWEB_ALLOWED_HOSTS" in refusal(response, 400)["fix"]


def test_an_outage_is_named_on_pages_and_when_middleware_meets_it(owner, monkeypatch):
    def fail(*_):
        raise OperationalError("the server closed the connection")

    monkeypatch.setattr("edgeweb.teams.idempotency._attempt_of", fail)
    page = Client(raise_request_exception=False).get("/sign-in", headers={"Host": "localhost"})
    assert (page.status_code, "database does not answer" in page.text, "bug" in page.text) == (503, True, False)
    answer = Client(raise_request_exception=False).get("/api/v1/jobs", headers={"Host": "localhost"})
    assert refusal(answer, 503)["id"] == "database-away"


def test_a_bug_is_logged_and_answered_without_its_details(owner, monkeypatch, caplog):
    monkeypatch.setattr("edgeweb.common.socs.catalogue", lambda: {}["a private detail"])
    response = owner.api.get("/socs")
    assert refusal(response, 500)["owner"] == "bug"
    assert "a private detail" in caplog.text
    assert "a private detail" not in response.text


def test_a_bad_value_names_its_field(owner, version):
    assert refusal(owner.ask_for_job(version, runs=0))["cause"] == "The value of runs is not valid."
    assert refusal(owner.api.get("/jobs", limit="many"))["cause"] == "The value of limit is not valid."


def test_too_many_parameters_are_refused(owner):
    refusal(owner.api.get("/jobs", soc=["host"] * 1001), 400)


def answered(response, sent):
    assert response.status_code < 500, ascii(sent)[:300]
    if response.status_code >= 400:
        refusal(response, response.status_code)


@pytest.mark.parametrize("route", routes.ALL, ids=str)
def test_no_odd_body_id_or_parameter_breaks_a_route(owner, stand_in, make_job, route):
    job = make_job("running")
    caller = Api(stand_in.api.token) if route in routes.OF_WORKERS else owner.api
    upload = ok(owner.api.post("/uploads", {"size": 10}))
    ids = {"job_id": job.id, "version_id": job.version_id, "task_id": stand_in.held(job).id, "upload_id": upload["id"]}

    for body in ODD_BODIES:
        for content_type in ("application/json", "multipart/form-data", "text/plain; charset=nothing"):
            answered(caller.send(route.method, route.path(**ids), body, content_type), body)
    for text in ("%00", "%ff", "%ed%a0%80", "0", "9" * 30, "9" * 5000):
        for name in route.ids:
            answered(route.call(caller, **ids | {name: text}), (name, text))
    for text in (text.encode(errors="surrogatepass") for text in ODD_TEXTS):
        for name in route.query:
            answered(caller.send(route.method, route.path(**ids), **{name: text}), (name, text))


def variants(value):
    """The value with each of its parts in turn replaced by each odd value."""
    yield from ODD_VALUES
    if isinstance(value, dict):
        for key, part in value.items():
            yield from (value | {key: variant} for variant in variants(part))
    elif isinstance(value, list) and value:
        yield from ([variant, *value[1:]] for variant in variants(value[0]))


@pytest.fixture(params=[7, pytest.param(1, marks=pytest.mark.large)], ids=["sampled", "all"])
def try_variants(request, undone):
    """Trying every seventh variant gives each field three odd values, which differ from field to field."""
    return functools.partial(_try_variants, request.param, undone)


def _try_variants(stride, undone, caller, path, body, afterwards=lambda: None):
    body = to_jsonable_python(body)
    with undone():
        ok(caller.post(path, body))
    for variant in itertools.islice(variants(body), 0, None, stride):
        with undone():
            response = caller.post(path, json.dumps(variant).encode())
            answered(response, variant)
            if response.status_code < 400:
                afterwards()


def test_no_odd_field_breaks_a_members_request(owner, version, try_variants):
    file, inputs = version.named_files[0], owner.api.upload("x.npy", samples.ARRAYS)
    choices = {"soc": "host", "backend": samples.BACKEND, "device": "host-1", "os": "linux", "precision": "fp16"}
    choices |= {"options": {"level": "all"}, "runs": 5, "warmup": 1, "max_seconds": 1, "threads": 1, "samples": 1}
    job = choices | {"model_version": version.id, "inputs": [inputs], "shapes": {"image": [1, 3, 32, 32]}}

    try_variants(owner.api, "/uploads", {"size": 1, "sha256": "0" * 64})
    try_variants(owner.api, "/model-versions", {"files": [file], "name": "other"})
    try_variants(owner.api, "/jobs", job)
    try_variants(owner.api, "/dataset-versions", {"name": "a", "inputs": [inputs], "settings": {"task": "embedding"}})


def test_no_odd_field_in_a_status_report_breaks_what_members_see(owner, stand_in, try_variants):
    def members_are_answered():
        ok(owner.api.get("/devices"))
        ok(owner.api.get("/backends"))
        answered(owner.api.post("/placements", {"soc": "SM8550", "backend": samples.BACKEND}), "placement")

    try_variants(stand_in.api, "/advert", stand_in.advert, members_are_answered)


def test_no_odd_field_in_a_report_breaks_the_job(owner, stand_in, make_job, try_variants):
    task = stand_in.held(make_job("running"))
    progress = {"attempt": 1, "offset": task.log_bytes, "text": "a line\n", "stages": [Stage(name="run")]}
    outcome = {"result": samples.RESULT, "findings": [samples.FINDING], "artifacts": [task.upload("a.bin", b"a")]}

    for path, body in (("progress", progress), ("finish", {"attempt": 1, "outcome": outcome})):
        try_variants(stand_in.api, f"{task.path}/{path}", body, lambda: ok(owner.api.get("/jobs")))
