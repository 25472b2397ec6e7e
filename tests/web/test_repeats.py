"""Every POST is sent twice, as by a double click, a reload or a retry."""

import re
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import F
from django.middleware.csrf import get_token
from django.test import Client, RequestFactory

from edgeweb.jobs.models import Job
from edgeweb.teams import idempotency, membership
from edgeweb.teams.models import Receipt
from tests.pages.reading import text
from tests.pages.routes import PAGES
from tests.support import samples
from tests.support.callers import ok, refusal
from tests.support.losses import recoverable_job
from tests.teams.support import opened_by, revoke_address
from tests.web import routes

KEY = {"Idempotency-Key": "build-41"}
PASSWORD = "correct horse battery"
NEWCOMER = {"username": "newcomer", "password1": PASSWORD, "password2": PASSWORD}


def counts():
    return {model._meta.label: model.objects.count() for model in apps.get_models() if model is not Receipt}


def grown(before):
    return {label for label, count in counts().items() if count > before[label]}


class Form:
    """A form from one load of a page, in a browser for which the CSRF check is enforced."""

    def __init__(self, url, fields, client=None):
        self.url, self.client = url, client or Client()
        self.client.handler.enforce_csrf_checks = True
        request = RequestFactory().get("/")
        request.META["CSRF_COOKIE"] = self.client.cookies["edgeweb_csrf"] = "a" * 32
        self.body = urlencode({**fields, "csrfmiddlewaretoken": get_token(request)})

    def send(self):
        return self.client.post(self.url, self.body, "application/x-www-form-urlencoded")


@pytest.fixture
def quantized(make_job):
    result = samples.RESULT.model_copy(update={"precision": "fp16"})
    return make_job(precision="fp16", outcome={"result": result})


def test_no_form_is_carried_out_twice(owner, address, quantized, undone):
    for name in PAGES:
        with undone(name):
            target = {"model_version": quantized.version_id, "soc": "host", "backend": samples.BACKEND}
            fields, makes = {
                "deploy": (target, "jobs.Job"),
                "sweeps": (target, "reports.Sweep"),
                "rerun-job": ({}, "jobs.Job"),
                "trace-job": ({}, "jobs.Job"),
                "keep-float": ({"layer": "dense"}, "jobs.Job"),
                "tokens": ({"name": "ci"}, "teams.ApiToken"),
                "invite": ({"name": "Someone", "role": "member"}, "teams.Invitation"),
                "add-team": ({"name": "audio"}, "teams.Team"),
                "workers": ({"name": "second"}, "fleet.Worker"),
            }.get(name, ({}, None))
            url = f"/jobs/{quantized.id}/keep-float" if name == "keep-float" else address(name)
            form, before = Form(owner.address(url), fields, owner.pages), counts()

            first = form.send()
            assert makes in {None, *grown(before)}
            after_first, second = counts(), form.send()
            assert counts() == after_first
            assert (second.status_code, second.get("Location")) == (first.status_code, first.get("Location"))
            assert first.status_code >= 400 or first.streaming or second.content == first.content


def test_no_request_with_a_key_is_carried_out_twice(owner, stand_in, make_job, quantized, undone):
    lossy = recoverable_job(owner, stand_in, make_job)
    # A download from the hub is a stream, and files are stored by their hashes, so a repeat adds nothing.
    for route in [
        route for route in routes.OF_MEMBERS if route.method == "POST" and route.template != "/hub-downloads"
    ]:
        with undone(route):
            target = {"model_version": quantized.version_id, "soc": "host", "backend": samples.BACKEND}
            files = [owner.api.upload("other.onnx", samples.ONNX + b"\x10\x01")]
            inputs = [owner.api.upload("x.npy", samples.ARRAYS)]
            body, makes = {
                "/jobs": (target, "jobs.Job"),
                "/jobs/{job_id}/rerun": ({}, "jobs.Job"),
                "/jobs/{job_id}/trace": ({}, "jobs.Job"),
                "/jobs/{job_id}/keep-float": ({"layers": ["dense"]}, "jobs.Job"),
                "/jobs/{job_id}/recovery": ({}, "jobs.RecoverySearch"),
                "/sweeps": ({"socs": ["host"], "request": {"model_version": quantized.version_id}}, "reports.Sweep"),
                "/model-versions": ({"files": files}, "library.ModelVersion"),
                "/dataset-versions": ({"name": "pets", "inputs": inputs}, "library.DatasetVersion"),
                "/uploads": ({"size": 5}, "storage.Upload"),
                "/sign-in-links": ({}, "teams.SignInLink"),
                "/upload-checks": ({"size": 5}, None),
                "/placements": ({"soc": "host", "backend": samples.BACKEND}, None),
            }.get(route.template, ({}, None))
            sweep = owner.team.sweeps.create(version=quantized.version, socs=["host"])
            job = lossy if route.template.endswith("/recovery") else quantized
            path, before = route.path(job_id=job.id, sweep_id=sweep.id), counts()

            first = owner.api.post(path, body, headers=KEY)
            assert makes in {None, *grown(before)}
            after_first, second = counts(), owner.api.post(path, body, headers=KEY)
            assert counts() == after_first
            assert (second.status_code, ok(second)) == (first.status_code, ok(first))
            assert second["Idempotent-Replayed"] == "true"


def test_the_same_form_on_a_newly_loaded_page_is_carried_out_again(owner, make_job):
    job = make_job()
    assert len({Form(f"/jobs/{job.id}/rerun", {}, owner.pages).send().url for _ in range(2)}) == 2


@pytest.mark.parametrize("first_answer_arrives", [True, False])
def test_joining_twice_signs_the_newcomer_in(owner, first_answer_arrives):
    form = Form(membership.invite(owner.member, "Someone", "member"), NEWCOMER)
    first = form.send()
    if not first_answer_arrives:
        form.client = Client(enforce_csrf_checks=True)
        form.client.cookies["edgeweb_csrf"] = "a" * 32
    assert form.send()["Location"] == first.url
    assert "newcomer" in text(form.client.get(first.url))
    assert User.objects.filter(username="newcomer").count() == 1


def test_a_secret_is_not_stored_readably_nor_shown_after_signing_out(owner):
    form = Form("/tokens", {"name": "ci"}, owner.pages)
    [secret] = set(re.findall(r"ew_[\w-]{40,}", form.send().text))
    assert secret not in Receipt.objects.get().answer
    owner.pages.logout()
    assert "session that has ended" in text(form.send(), 403)


def test_a_removed_member_and_a_revoked_token_get_no_answer_again(owner, teammate, make_job):
    path = f"/jobs/{make_job().id}/rerun"
    form = Form(teammate.address(path), {}, teammate.pages)
    assert form.send().status_code == 302
    ok(owner.api.post(path, headers=KEY))
    membership.remove(owner.member, teammate.member)
    owner.member.tokens.all().delete()
    assert form.send().status_code == 403
    refusal(owner.api.post(path, headers=KEY), 401)


def test_a_session_that_ended_with_its_token_gets_no_answer_again(owner):
    form = Form("/tokens", {"name": "ci"}, opened_by(owner.api))
    assert "EDGEWEB_TOKEN=" in text(form.send())
    owner.pages.post(revoke_address(owner.api))
    assert "session that has ended" in text(form.send(), 403)


def test_a_key_belongs_to_one_caller_and_one_request(owner, teammate, make_job):
    path = f"/jobs/{make_job().id}/rerun"
    assert ok(owner.api.post(path, headers=KEY))["id"] != ok(teammate.api.post(path, headers=KEY))["id"]
    assert refusal(owner.api.post("/sign-in-links", headers=KEY))["id"] == "idempotency-key-reused"
    assert "255" in refusal(owner.api.post(path, headers={"Idempotency-Key": "k" * 256}), 400)["cause"]


def test_a_refused_request_may_be_corrected_under_its_key(owner, version):
    body = {"model_version": version.id, "soc": "host"}
    refusal(owner.api.post("/jobs", body | {"backend": "absent"}, headers=KEY))
    ok(owner.api.post("/jobs", body | {"backend": samples.BACKEND}, headers=KEY))


def test_a_request_whose_server_died_before_answering_is_not_carried_out_again(owner, make_job):
    path = f"/jobs/{make_job().id}/rerun"
    ok(owner.api.post(path, headers=KEY))
    Receipt.objects.update(answer="", created_at=F("created_at") - timedelta(minutes=2))
    assert refusal(owner.api.post(path, headers=KEY), 409)["id"] == "request-unanswered"
    assert Job.objects.count() == 2


@pytest.mark.parametrize(("hours", "left"), [(23, 1), (25, 0)])
def test_answers_are_kept_for_a_day(owner, hours, left):
    ok(owner.api.post("/sign-in-links", headers=KEY))
    Receipt.objects.update(created_at=F("created_at") - timedelta(hours=hours))
    idempotency.forget_old_answers()
    assert Receipt.objects.count() == left
