"""Two people who share one team, a person with a tab in each of two teams, and double clicks."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.people import Visitor, beside
from tests.support.models import small_cnn
from tests.support.stack import PATIENCE_SECONDS

PASSWORD = "correct horse battery"


@pytest.fixture(scope="module")
def ann(own_stack, puppet):
    """An admin of `default` and of `second`."""
    for team in ("default", "second"):
        own_stack.manage("add_member", "ann", team, "--role=admin")
    return Visitor(own_stack, "ann", "default", "admin")


def switch(tab, team):
    tab.get_by_role("button", name="Account").click()
    tab.get_by_role("link", name=f"Switch to {team}").click()
    expect(tab.locator("#current-team")).to_have_text(team)


def click_twice(tab, button):
    """The first request reaches the server, and the second click drops its answer, as on a slow network."""

    def deliver_twice(route):
        route.fetch(max_redirects=0)
        route.continue_()

    tab.route("**/*", lambda route: deliver_twice(route) if route.request.method == "POST" else route.continue_())
    with tab.expect_navigation():
        button.click()
    tab.unroute("**/*")


def test_each_tab_acts_on_the_team_that_it_shows(open_page, own_stack, ann, tmp_path):
    first = open_page(ann)
    people = beside(first, "/team")
    switch(second := beside(first, "/jobs"), "second")

    first.locator("#model-file").set_input_files(small_cnn(tmp_path / "for-default.onnx", seed=14))
    expect(first.locator("#inspection")).to_contain_text("batch×10", timeout=PATIENCE_SECONDS * 1000)
    people.get_by_label("Name", exact=True).fill("Guest of default")
    people.get_by_role("button", name="Invite").click()
    expect(people.locator(".entries")).to_contain_text("Guest of default")
    first.reload()
    expect(first.locator("#current-team")).to_have_text("default")

    assert "for-default" in [version["name"] for version in own_stack.client.get("/model-versions")]
    second.get_by_role("link", name="Models").click()
    expect(second.locator("main")).not_to_contain_text("for-default")
    second.goto(second.url.replace("/models", "/team"))
    expect(second.get_by_role("heading", level=1)).to_have_text("second")
    expect(second.locator("main")).not_to_contain_text("Guest of default")


def test_a_teammates_link_opens_whichever_team_was_used_last(open_page, page, ann, job):
    page.goto(job["url"])
    tab = open_page(ann)
    for link in (job["url"], page.url):
        switch(tab, "second")
        tab.goto(link)
        expect(tab.locator("#current-team")).to_have_text("default")
        expect(tab.locator("#summary")).to_contain_text(f"Job #{job['id']}")


def test_two_clicks_start_one_job_and_coming_back_starts_another(page, own_stack, job):
    own_stack.client.post(f"/jobs/{job['id']}/cancel")
    page.goto(job["url"])
    for count in (1, 2):
        click_twice(page, page.get_by_role("button", name="Run again", exact=True))
        assert own_stack.client.get("/jobs", limit=1)[0]["id"] == job["id"] + count
        own_stack.client.post(f"/jobs/{job['id'] + count}/cancel")
        page.go_back()


def test_two_clicks_and_a_reload_make_one_invitation_and_one_account(page, open_page, own_stack, browser):
    page.goto("/team")
    page.get_by_label("Name", exact=True).fill("Twice")
    click_twice(page, page.get_by_role("button", name="Invite"))
    [link] = re.findall(r"http\S+/join/\S+", page.locator("main").inner_text())
    page.reload()
    expect(page.locator("main")).to_contain_text(link)
    expect(beside(page, "/team").get_by_text("Twice", exact=True)).to_have_count(1)

    with browser.new_context() as context:
        (guest := context.new_page()).goto(link)
        guest.get_by_label("Username").fill("twice")
        for field in guest.locator("[type=password]").all():
            field.fill(PASSWORD)
        click_twice(guest, guest.get_by_role("button", name="Join"))
        expect(guest.locator("#current-team")).to_have_text("default")
