"""Walks the URL patterns, so that these rules are checked on a new page without anyone remembering to add it."""

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.urls import reverse

from tests.pages.reading import HTMX, text
from tests.pages.routes import PAGES, PERSONAL, SECRET_NAMES
from tests.support import samples

# The owner made the job, its model and the token, and is the team's admin and the server's administrator.
THE_OWNERS = {"revoke-token"}
FOR_ADMINISTRATORS = {
    "workers",
    "drain-worker",
    "revoke-worker",
    "remove-worker",
    "grant-device",
    "add-team",
    "pair-device",
}
FOR_ADMINS = {
    "forget-device",
    "invite",
    "withdraw-invitation",
    "change-role",
    "remove-member",
    "issue-reset-link",
    "set-retention",
    "retention-question",
    "record",
    *(name for name in PAGES if "webhook" in name or "webhook_id" in PAGES[name]),
}
FOR_MAKERS = {"delete-job", "delete-model-version", "delete-dataset"}


def allowed(name):
    return 204 if name == "discard-model-version" else 200


def visit(client, url, **options):
    """Posts to an address that takes only that."""
    is_form = "Allow" in client.get(url)
    return client.post(url, **options) if is_form else client.get(url, **options)


def test_the_walk_finds_the_pages():
    assert {"deploy", "job", "history", "devices", "forget-device", "password"} <= PAGES.keys()


def test_the_owner_reaches_every_page(owner, address, undone):
    for name in PAGES:
        with undone(name):
            response = visit(owner.pages, address(name), follow=True)
            assert response.status_code == allowed(name)
            assert response.wsgi_request.resolver_match.url_name != "sign-in"
            assert "default-src 'self'" in response["Content-Security-Policy"]


def test_a_teammate_reaches_all_but_what_is_for_admins(address, teammate, undone):
    for name in PAGES:
        with undone(name):
            expected = (
                403
                if name in FOR_ADMINS | FOR_ADMINISTRATORS | FOR_MAKERS
                else 404
                if name in THE_OWNERS
                else allowed(name)
            )
            assert visit(teammate.pages, address(name), follow=True).status_code == expected


def test_a_viewer_posts_nothing_of_the_teams(address, add_person, undone):
    for name in PAGES:
        with undone(name):
            expected = 200 if name in PERSONAL else 404 if name in THE_OWNERS else 403
            assert add_person("viewer", "vision", "viewer").pages.post(address(name)).status_code == expected


def test_an_outsider_learns_nothing(address, outsider, undone):
    for name in PAGES:
        with undone(name):
            response = visit(outsider.pages, address(name), follow=True)
            assert response.status_code == (403 if name in FOR_ADMINISTRATORS else 404 if PAGES[name] else 200)
            assert not any(secret.encode() in response.content for secret in SECRET_NAMES)


def test_a_stranger_is_sent_to_sign_in(stranger, address, undone):
    for name in PAGES:
        with undone(name):
            url = address(name)
            assert stranger.pages.get(url).url == stranger.pages.post(url).url == f"/sign-in?next={url}"
            assert stranger.pages.get(url, headers=HTMX)["HX-Redirect"] == "/sign-in"


@pytest.mark.parametrize("name", [name for name in PAGES if name.startswith("deploy")])
def test_an_outsider_cannot_name_the_teams_model(outsider, version, name):
    assert outsider.pages.get(reverse(name), {"model_version": version.id}).status_code == 404


def test_an_outsider_cannot_deploy_the_teams_model(outsider, version):
    form = {"model_version": version.id, "soc": "host", "backend": samples.BACKEND, "run_on": "none"}
    assert outsider.pages.post("/", form).status_code == 404
    assert not version.jobs.exists()


@pytest.mark.parametrize(
    "name", ["deploy", "cancel-job", "rerun-job", "trace-job", "keep-float", "forget-device", "password"]
)
def test_a_post_without_the_forms_token_is_refused_in_words(owner, address, name):
    client = Client(enforce_csrf_checks=True)
    client.force_login(owner.user)
    assert "reload the page" in text(client.post(address(name)), 403)


def test_someone_in_no_team_is_told_so_and_can_sign_out(server, client):
    client.force_login(User.objects.create(username="loner"))
    page = text(client.get("/"), 403)
    assert "You are in no team." in page
    assert "Sign out" in page


def test_an_unknown_address_gets_our_own_page(stranger):
    assert "nothing at this address" in text(stranger.pages.get("/nowhere"), 404)


def test_an_unknown_host_name_is_explained(stranger):
    assert "EDGEWEB_ALLOWED_HOSTS" in text(stranger.pages.get("/", headers={"Host": "other.invalid"}), 400)


def test_a_bug_gets_a_page_without_a_traceback(owner, monkeypatch):
    monkeypatch.setattr("edgeweb.fleet.registry.devices_of", lambda team: 1 / 0)
    owner.pages.raise_request_exception = False
    page = text(owner.pages.get("/devices"), 500)
    assert "bug in edgeweb" in page
    assert "ZeroDivisionError" not in page
