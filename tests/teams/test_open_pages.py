"""What is open when access ends: streams, downloads, and pages that poll."""

import asyncio
from urllib.parse import parse_qs, urlsplit

import pytest

from edgeweb.teams import accounts
from tests.jobs.test_events import live, log_of
from tests.pages.reading import HTMX, text
from tests.support.callers import ok, streamed
from tests.teams.support import CHOICE, OLD, give_password, opened_by, revoke_address, signed_in


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("edgeweb.teams.watching.CHECK_SECONDS", 0)
    monkeypatch.setattr("edgeweb.jobs.logfiles.events._POLL_SECONDS", 0.01)


@pytest.fixture
def withdraw(owner, teammate):
    give_password(teammate)
    return {
        "remove": lambda: owner.pages.post(f"/team/members/{teammate.member.id}/remove"),
        "revoke": lambda: teammate.pages.post(revoke_address(teammate.api)),
        "sign out": lambda: teammate.pages.post("/sign-out"),
        "new password": lambda: signed_in("teammate", OLD).post("/password", CHOICE | {"old_password": OLD}),
    }


@pytest.mark.parametrize(
    ("caller", "how", "said"),
    [
        ("token", "remove", "You were removed from the team vision"),
        ("token", "revoke", "The token was revoked"),
        ("session", "remove", "You were removed from the team vision"),
        ("session", "sign out", "signed out"),
        ("session", "new password", "signed out"),
        ("fetched session", "revoke", "The token that signed you in was revoked"),
    ],
)
def test_a_stream_ends_with_the_reason_and_no_later_line(teammate, stand_in, make_job, withdraw, caller, how, said):
    job = make_job("running")
    client = {"token": teammate.api.client, "session": teammate.pages}.get(caller) or opened_by(teammate.api)

    def withdraw_and_log():
        withdraw[how]()
        ok(stand_in.held(job).log("run", "a later line"))

    received = live(client.get(f"/api/v1/jobs/{job.id}/events"), [withdraw_and_log])
    assert received[-1][0] == "refused"
    assert said in received[-1][1]["findings"][0]["cause"]
    assert "a later line" not in log_of(received)


def test_a_stream_goes_on_for_a_viewer_and_past_another_tokens_end(owner, teammate, stand_in, make_job):
    job = make_job("running")

    def demote_and_finish():
        owner.pages.post(f"/team/members/{teammate.member.id}/role", {"role": "viewer"})
        teammate.pages.post(revoke_address(teammate.api))
        ok(stand_in.held(job).finish())

    assert live(teammate.pages.get(f"/api/v1/jobs/{job.id}/events"), [demote_and_finish])[-1][0] == "end"


@pytest.mark.parametrize("route", ["/jobs/{}/log", "/jobs/{}/artifacts/outputs.npz", "/export"])
def test_a_download_is_broken_off(teammate, make_job, withdraw, route):
    allowed, withdrawn = [teammate.api.get(route.format(job.id)) for job in [make_job()] * 2]
    assert streamed(allowed)
    withdraw["revoke"]()
    with pytest.raises(asyncio.CancelledError):
        streamed(withdrawn)


def poll(browser, part, shown):
    return browser.get(part, headers=HTMX | {"HX-Current-URL": f"http://testserver{shown}"})["HX-Redirect"]


def test_a_signed_out_page_says_so_and_is_where_signing_in_leads(teammate, withdraw):
    shown = f"/t/{teammate.team.id}/jobs?search=a%26b&status=failed"
    withdraw["sign out"]()
    address = poll(teammate.pages, shown, shown)
    assert "You were signed out" in text(teammate.pages.get(address))
    assert teammate.pages.post(address, {"username": "teammate", "password": OLD}).url == shown


def test_a_sign_in_link_leads_there_too_but_only_once(teammate, withdraw):
    withdraw["sign out"]()
    teammate.pages.get(poll(teammate.pages, "/jobs?search=%C3%BC", "/jobs?search=old"))
    reached = [teammate.pages.get(accounts.issue_sign_in_link(teammate.user)).url for _ in range(2)]
    assert reached == ["/jobs?search=%C3%BC", "/"]


def test_a_polled_fragment_leads_back_to_its_page_and_never_to_another_site(stranger):
    assert parse_qs(urlsplit(poll(stranger.pages, "/jobs/3/summary", "/jobs/3")).query)["next"] == ["/jobs/3"]
    assert poll(stranger.pages, "/jobs/3/summary", "//other.invalid/") == "/sign-in"


@pytest.mark.parametrize("has_another_team", [False, True])
def test_a_removed_persons_page_is_loaded_again_and_says_so(teammate, outsider, add_person, withdraw, has_another_team):
    if has_another_team:
        add_person("teammate", "speech")
    shown = f"/t/{teammate.team.id}/devices"
    withdraw["remove"]()
    assert poll(teammate.pages, shown, shown) == shown
    assert "You were removed from the team vision" in text(teammate.pages.get(shown), 403)
    assert "vision" not in text(outsider.pages.get(shown), 403)
