"""An admin in one browser takes access from a teammate who has two tabs open in another."""

import itertools
import re
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.people import beside
from tests.support.callers import ok

PASSWORD = "correct horse staple"
WITHIN = {"timeout": 5000}
_numbers = itertools.count()


@pytest.fixture
def admin(page):
    page.on("dialog", lambda dialog: dialog.accept())
    return page


@pytest.fixture
def bob(admin, open_page, own_stack, tolerated):
    """A member who has joined by invitation, with a password."""
    tolerated += ["status of 401", "status of 403"]
    name = f"bob{next(_numbers)}"
    admin.goto("/team")
    admin.get_by_label("Name", exact=True).fill(name)
    admin.get_by_role("button", name="Invite").click()

    def follow(link):
        return open_page(SimpleNamespace(url=own_stack.url, sign_in_link=lambda: link))

    tab = follow(admin.locator("#secret").inner_text())
    tab.get_by_label("Username").fill(name)
    fill_passwords(tab, PASSWORD)
    tab.get_by_role("button", name="Join").click()
    expect(tab.get_by_text("You are now a member of default")).to_be_visible()
    return SimpleNamespace(name=name, tab=tab, follow=follow)


@pytest.fixture
def task(own_stack, puppet, job):
    held = puppet.take(job["id"])
    yield held
    own_stack.client.post(f"/jobs/{job['id']}/cancel")
    held.finish(status="cancelled")


def fill_passwords(tab, password):
    expect(tab.locator("[type=password]")).to_have_count(2)
    for field in tab.locator("[type=password]").all():
        field.fill(password)


def watch(tab, job, task):
    tab.goto(f"/jobs/{job['id']}")
    ok(task.log("export", "an early line"))
    expect(tab.get_by_text("an early line")).to_be_visible()


def make_token(tab):
    tab.goto("/tokens")
    tab.get_by_label("Name").fill("ci")
    tab.get_by_role("button", name="Make a token").click()
    return {"Authorization": "Bearer " + re.search(r"TOKEN=(\S+)", tab.locator("#secret").inner_text())[1]}


def test_removal_ends_the_open_pages_and_a_tokens_stream(admin, bob, own_stack, job, task):
    bearer = make_token(bob.tab)
    watch(bob.tab, job, task)
    devices = beside(bob.tab, "/devices")
    events = f"{own_stack.url}/api/v1/jobs/{job['id']}/events"
    with httpx.stream("GET", events, headers=bearer, trust_env=False, timeout=30) as stream:
        admin.goto("/team")
        admin.get_by_role("button", name=f"Remove {bob.name}").click()
        expect(admin.get_by_text(f"{bob.name} is no longer in default")).to_be_visible()
        for tab in (bob.tab, devices):
            expect(tab.get_by_text("You were removed from the team default")).to_be_visible(**WITHIN)
        ok(task.log("export", "a late line"))
        received = stream.read().decode()
    assert ("event: refused" in received, "an early line" in received, "a late line" in received) == (True, True, False)
    assert bob.tab.url.endswith(f"/jobs/{job['id']}")


@pytest.mark.large
def test_a_revoked_token_signs_out_its_tabs_and_a_password_leads_back(bob, own_stack, job, task):
    fetched = httpx.post(f"{own_stack.url}/api/v1/sign-in-links", headers=make_token(bob.tab), trust_env=False)
    watching = bob.follow(fetched.json()["url"])
    watch(watching, job, task)
    history = beside(watching, "/jobs")
    history.get_by_label("Search").fill("a&b")
    expect(history).to_have_url(re.compile("search=a%26b"))
    filtered = history.url

    bob.tab.get_by_role("button", name="Revoke ci").click()
    expect(bob.tab.get_by_text("The token ci no longer works")).to_be_visible()
    for tab in (watching, history):
        expect(tab.get_by_text("The token that signed you in was revoked")).to_be_visible(**WITHIN)
    history.get_by_label("Username").fill(bob.name)
    history.get_by_label("Password").fill(PASSWORD)
    history.get_by_label("Password").press("Enter")
    expect(history).to_have_url(filtered)
    watching.reload()
    watching.get_by_role("link", name="Go on to the page").click()
    expect(watching.get_by_text("an early line")).to_be_visible()


@pytest.mark.large
def test_a_reset_link_gives_a_new_password_and_signs_the_old_tabs_out(admin, bob, job, task):
    watch(bob.tab, job, task)
    devices = beside(bob.tab, "/devices")
    admin.goto("/team")
    admin.get_by_role("button", name=f"Reset link for {bob.name}").click()
    elsewhere = bob.follow(admin.locator("#secret").inner_text())
    fill_passwords(elsewhere, "another horse staple")
    elsewhere.get_by_role("button", name="Save password").click()
    expect(elsewhere.get_by_text(f"Sign in with it as {bob.name}")).to_be_visible()
    for tab in (bob.tab, devices):
        expect(tab.get_by_text("You were signed out")).to_be_visible(**WITHIN)


def test_a_new_viewer_loses_their_reservation_and_the_controls(admin, bob, puppet):
    bob.tab.goto("/devices")
    bob.tab.get_by_role("button", name="Reserve 1 h").first.click()
    seen_by_admin = beside(admin, "/devices")
    expect(seen_by_admin.get_by_text(f"Reserved by {bob.name}")).to_be_visible()
    admin.goto("/team")
    admin.get_by_role("button", name=f"Make {bob.name} viewer").click()
    expect(admin.get_by_text("is now viewer")).to_be_visible()
    expect(seen_by_admin.get_by_text("Reserved by")).to_have_count(0, **WITHIN)
    expect(bob.tab.locator("#devices").get_by_role("button")).to_have_count(0, **WITHIN)


def test_retention_asks_first_and_a_no_changes_nothing(page):
    days = page.get_by_label("Days to keep")
    page.goto("/team")
    days.fill("400")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog") as asked:
        days.press("Enter")
    assert "Keep the finished jobs of default for only 400 days? That deletes no job yet" in asked.value.message
    page.reload()
    expect(days).to_have_value("")

    page.once("dialog", lambda dialog: dialog.accept())
    for typed, said in (("400", "for 400 days"), ("", "for good")):
        days.fill(typed)
        days.press("Enter")
        expect(page.get_by_text(f"Finished jobs of default are kept {said}")).to_be_visible()
