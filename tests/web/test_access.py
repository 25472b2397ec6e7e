import pytest
from django.test import Client

from tests.support.callers import Api, ok, refusal
from tests.support.losses import recoverable_job
from tests.web import routes


def test_the_document_is_public_and_lists_the_routes_that_are_walked(stranger):
    paths = ok(stranger.api.get("/openapi.json"))["paths"]
    assert set(paths) == {f"/api/v1{route.template}" for route in routes.ALL}
    assert {"/api/v1/jobs", "/api/v1/worker/hello"} < set(paths)


@pytest.mark.parametrize("route", routes.ALL, ids=str)
@pytest.mark.parametrize("token", [None, "ew_wrong"])
def test_every_route_needs_credentials(owner, route, token):
    response = route.call(Api(token))
    assert refusal(response, 401)["id"] == "not-signed-in"
    assert response["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("route", routes.OF_MEMBERS, ids=str)
def test_a_worker_token_opens_no_member_route(stand_in, route):
    refusal(route.call(Api(stand_in.api.token)), 401)


@pytest.mark.parametrize("route", routes.OF_WORKERS, ids=str)
def test_neither_an_admins_token_nor_session_opens_a_worker_route(owner, route):
    refusal(route.call(owner.api), 401)
    refusal(owner.pages.generic(route.method, f"/api/v1{route.path()}"), 401)


# The caller chooses a hold's id. tests/fleet/test_holds.py tests holds as an outsider.
@pytest.mark.parametrize("route", [it for it in routes.OF_MEMBERS if it.ids and it.ids != ["hold_id"]], ids=str)
def test_all_that_has_an_id_is_open_to_the_team_and_absent_for_others(
    owner, teammate, outsider, stand_in, make_job, route
):
    job = make_job("succeeded")
    if route.template.endswith("/recovery"):
        job = recoverable_job(owner, stand_in, make_job)
        ok(owner.api.post(f"/jobs/{job.id}/recovery", {}))
    upload = ok(owner.api.post("/uploads", {"size": 10}))
    ids = {"job_id": job.id, "version_id": job.version_id, "upload_id": upload["id"]}
    ids["sweep_id"] = owner.team.sweeps.create(version=job.version, socs=["host"]).id
    if "dataset_id" in route.ids:
        dataset = owner.add_dataset()
        ids["dataset_id"] = dataset.id
        dataset.parts.create(role="preview", name="outputs.npz", file=job.artifacts.first().file)

    theirs, absent = route.call(outsider.api, b"{}", **ids), route.call(outsider.api, b"{}")
    assert refusal(theirs, 404) == refusal(absent, 404)
    assert route.call(teammate.api, b"{}", **ids).status_code in ((403,) if route.method == "DELETE" else (200, 201))


@pytest.mark.parametrize("route", [it for it in routes.OF_MEMBERS if it.template != "/sign-in-links"], ids=str)
def test_a_viewer_only_reads(add_person, route):
    viewer = add_person("viewer", "vision", "viewer")
    for response in (route.call(viewer.api), viewer.pages.generic(route.method, f"/api/v1{route.path()}")):
        assert (response.status_code == 403) == (route.method != "GET")


def test_a_session_reads_the_api_but_writes_only_with_the_csrf_token(owner):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(owner.user)
    begin = {"path": "/api/v1/uploads", "data": {"size": 1}, "content_type": "application/json"}

    assert ok(browser.get("/api/v1/jobs")) == []
    refusal(browser.post(**begin), 403)
    browser.cookies["edgeweb_csrf"] = "a" * 32
    ok(browser.post(**begin, headers={"X-CSRFToken": "a" * 32}))


def test_an_expired_session_is_told_to_sign_in(server):
    browser = Client(enforce_csrf_checks=True)
    browser.cookies["edgeweb_session"] = "x" * 32
    assert refusal(browser.post("/api/v1/uploads"), 401)["id"] == "not-signed-in"
