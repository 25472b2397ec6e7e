import pytest
from playwright.sync_api import expect

from edgeweb.common.findings import Changes
from edgeweb.diagnosis import rules
from tests.diagnosis.test_logs import HARMLESS, LOADER
from tests.support import samples


def test_a_finding_leads_to_its_lines_and_its_button_runs_the_job_again(page, own_stack, puppet, job):
    task = puppet.take(job["id"])
    task.log("export", "\n".join([HARMLESS, *["before"] * 900, "Segmentation fault", *["after"] * 900]))
    task.finish(status="failed", findings=[samples.FINDING.model_copy(update={"retry": Changes(threads=2)})])
    page.goto(job["url"])
    expect(page.locator(".log-noise")).to_have_text([HARMLESS])
    page.get_by_role("button", name="Fold all").click()
    page.get_by_role("link", name="Show in the log").click()
    for _ in ("clicked", "reloaded"):
        expect(page.locator(".log-marked")).to_have_text(["Segmentation fault"])
        expect(page.locator(".log-marked")).to_be_in_viewport()
        page.reload()
    page.get_by_role("button", name="Run again with “Threads” set to 2").click()
    expect(page.locator("#summary")).to_contain_text("2 threads")
    own_stack.client.post(f"/jobs/{page.url.rpartition('/')[2].partition('#')[0]}/cancel")


def test_a_pasted_log_is_explained_and_the_browser_knows_all_the_noise(page):
    noise = [example for rule in rules.everything().noise for example in rule.examples if "\n" not in example]
    page.get_by_role("link", name="Explain").click()
    page.get_by_label("The log").fill("\n".join([*noise, f"<script>{LOADER}"]))
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".finding")).to_have_attribute("data-finding", "tvm-loader-missing")
    expect(page.locator(".log-line:not(.log-noise)")).to_have_text([f"<script>{LOADER}"])
    page.get_by_role("link", name="Show in the log").click()
    expect(page.locator(".log-marked")).to_have_attribute("data-time", str(len(noise) + 1))


@pytest.mark.large
def test_a_chosen_file_is_explained_at_once_unless_it_is_too_large(page):
    page.goto("/explain")
    for size, expected in ((9_000_000, 0), (0, 1)):
        file = {"name": "run.log", "mimeType": "text/plain", "buffer": LOADER.encode() + b" " * size}
        page.locator("input[type=file]").set_input_files(file)
        expect(page.locator(".finding")).to_have_count(expected)
