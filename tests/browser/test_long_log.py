"""A log too long for the page to hold."""

import pytest
from playwright.sync_api import expect

from tests.support import samples

pytestmark = pytest.mark.large

COUNT = 60_000
# The number in each line that is in view, and how far below the top of the view it is.
IN_VIEW = """view => {
  const { top, bottom } = view.getBoundingClientRect();
  return [...view.querySelectorAll(".log-line")]
    .map(line => [Number(line.textContent.match(/\\d+/)), line.getBoundingClientRect().top - top])
    .filter(([, y]) => y >= 0 && y < bottom - top);
}"""


def numbered(start, stop):
    return "\n".join(f"línea {number}." for number in range(start, stop))


@pytest.fixture
def task(puppet, job):
    task = puppet.take(job["id"])
    task.stages(export="running")
    task.log("export", numbered(0, COUNT))
    return task


@pytest.fixture
def view(page, job, task):
    page.goto(job["url"])
    view = page.locator(".log-view")
    expect(line(page, COUNT - 1)).to_be_attached()
    view.scroll_into_view_if_needed()
    return view


def line(page, number):
    return page.get_by_text(f"línea {number}.", exact=True)


def test_it_opens_at_the_tail_and_any_part_is_a_jump_away(page, view):
    expect(line(page, COUNT - 1)).to_be_in_viewport()
    view.press("Home")
    expect(line(page, 0)).to_be_in_viewport()
    view.evaluate("view => view.scrollTop = view.scrollHeight / 2")
    page.wait_for_function(f"() => ({IN_VIEW})(document.querySelector('.log-view')).length > 5")
    assert view.evaluate(IN_VIEW)[0][0] == pytest.approx(COUNT / 2, rel=0.05)
    assert page.locator(".log-line").count() < 2000
    view.press("End")
    expect(line(page, COUNT - 1)).to_be_in_viewport()


@pytest.mark.parametrize(("key", "pixels"), [("End", -1000), ("Home", 1000)])
def test_scrolling_from_part_to_part_moves_no_line_out_of_place(page, view, key, pixels):
    view.press(key)
    expect(line(page, 0 if key == "Home" else COUNT - 1)).to_be_in_viewport()
    number, y = view.evaluate(IN_VIEW)[8]
    for _ in range(40):
        view.evaluate(f"view => view.scrollTop += {pixels}")
        number += pixels // 20
        expect(line(page, number)).to_be_in_viewport()
        assert dict(view.evaluate(IN_VIEW))[number] == pytest.approx(y, abs=3)


def test_it_follows_through_any_amount_and_leaves_a_reader_in_place(page, task, view):
    for start, stop in ((COUNT, COUNT + 1), (COUNT + 1, 2 * COUNT), (2 * COUNT, 2 * COUNT + 5000)):
        task.log("export", numbered(start, stop))
        expect(line(page, stop - 1)).to_be_in_viewport()
    view.press("Home")
    expect(line(page, 0)).to_be_in_viewport()
    task.log("export", numbered(stop, stop + 10))
    task.stages(export="succeeded")
    expect(page.locator(".stages [data-stage=export]")).to_have_attribute("data-status", "succeeded")
    expect(line(page, 0)).to_be_in_viewport()
    page.get_by_role("button", name="Follow").click()
    expect(line(page, stop + 9)).to_be_in_viewport()


def test_a_search_steps_through_the_whole_log(page, view):
    box, status = page.get_by_label("Search the log"), page.locator(".log-search output")
    box.fill("7777.")
    for key, position, number in (
        (None, 1, 7777),
        ("Enter", 2, 17777),
        ("Shift+Enter", 1, 7777),
        ("Shift+Enter", 6, 57777),
    ):
        if key:
            box.press(key)
        expect(status).to_have_text(f"{position} of 6")
        expect(page.locator(".log-marked")).to_have_text([f"línea {number}."])
        expect(page.locator(".log-marked")).to_be_in_viewport()
    box.fill("absent")
    expect(status).to_have_text("No lines")
    expect(page.locator(".log-marked")).to_have_count(0)


def test_a_finding_leads_to_a_line_that_was_not_on_the_page(page, task, view):
    task.finish(status="failed", findings=[samples.FINDING.model_copy(update={"evidence": ["línea 12345."]})])
    page.get_by_role("link", name="Show in the log").click()
    for _ in ("clicked", "reloaded"):
        expect(page.locator(".log-marked")).to_have_text(["línea 12345."])
        expect(page.locator(".log-marked")).to_be_in_viewport()
        page.reload()
