"""The main flow on the real worker with no mouse, and every page checked with axe-core."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.checks import serious_findings, tab_to
from tests.diagnosis.test_logs import LOADER
from tests.support import samples
from tests.support.models import small_cnn
from tests.support.stack import PATIENCE_SECONDS

PATIENTLY = {"timeout": PATIENCE_SECONDS * 1000}


def press(control, key="Enter"):
    expect(control).to_be_enabled(**PATIENTLY)
    tab_to(control)
    expect(control).to_have_css("outline-style", "solid")
    control.page.keyboard.press(key)


def choose_file(field, path):
    tab_to(field)
    with field.page.expect_file_chooser() as chooser:
        field.page.keyboard.press("Enter")
    chooser.value.set_files(path)


def test_the_main_flow_needs_no_mouse_and_has_no_serious_finding(open_page, stack, tmp_path):
    def deploy():
        findings.extend(serious_findings(page))
        press(page.get_by_role("button", name="Deploy", exact=True))
        expect(page.locator("#summary")).to_have_attribute("data-status", "succeeded", **PATIENTLY)
        findings.extend(serious_findings(page))
        return page.url.rpartition("/")[2]

    np.savez(inputs := tmp_path / "images.npz", image=np.random.default_rng(0).random((1, 3, 16, 16), np.float32))
    page = open_page(stack)
    # Playwright asks Chromium for these only with the first listener, and a key could be pressed before that is done.
    page.on("filechooser", lambda chooser: None)
    findings = serious_findings(page)
    page.reload()
    choose_file(page.locator("#model-file"), small_cnn(tmp_path / "by-keyboard.onnx", seed=73))
    expect(page.locator("#inspection")).to_contain_text("batch×10", **PATIENTLY)
    tab_to(page.get_by_label("SoC", exact=True))
    page.keyboard.type("host")
    press(page.locator("summary", has_text="Inputs and verification"))
    choose_file(page.locator("#inputs-file"), inputs)
    expect(page.locator("#inputs-upload .chosen")).to_contain_text("images.npz")
    first = deploy()

    with page.expect_download() as started:
        press(page.locator("#downloads").get_by_role("link", name="bundle.tar.gz"))
    assert started.value.suggested_filename.endswith(f"job{first}-bundle.tar.gz")
    press(page.get_by_role("link", name="Edit and run again"))
    tab_to(page.get_by_label("Precision", exact=True))
    page.keyboard.type("fp16")
    second = deploy()

    press(page.get_by_role("navigation", name="Main").get_by_role("link", name="History"))
    for job in (second, first):
        press(page.get_by_label(f"Compare job {job}", exact=True), "Space")
    findings += serious_findings(page)
    tab_to(compare := page.get_by_role("button", name="Compare the ticked jobs"), "Shift+Tab")
    press(compare)
    expect(page).to_have_url(re.compile(rf"/compare\?jobs={first},{second}$"))
    expect(page.locator("main")).to_contain_text("fp16")
    findings += serious_findings(page)
    assert not findings, "\n".join(findings)


@pytest.mark.parametrize("width", [pytest.param(375, marks=pytest.mark.large), 1280])
def test_no_other_page_has_a_serious_finding(open_page, own_stack, puppet, job, tolerated, width):
    version = job["request"]["model_version"]
    body = {"socs": ["SM8650"], "backends": [samples.BACKEND], "request": {"model_version": version}}
    puppet.take(job["id"]).finish(status="failed", findings=[samples.FINDING])
    sweep = own_stack.client.post("/sweeps", body)
    for each in sweep["jobs"]:
        puppet.take(each["id"]).finish()
    page = open_page(own_stack, viewport={"width": width, "height": 800})
    page.goto(sweep["jobs"][0]["url"])
    findings = serious_findings(page)
    for each in sweep["jobs"]:
        puppet.take(each["id"]).finish(result=samples.RESULT)

    tolerated.append("status of 404")
    addresses = [job["url"], sweep["url"], f"/models/{version}", f"/?model_version={version}&runs=abc", "/nowhere"]
    addresses += ["/models", "/jobs", "/devices", "/team", "/team/record", "/tokens", "/workers", "/password"]
    addresses.append("/devices/1/self-test")
    for address in (*addresses, "/sign-in", "/explain"):
        page.goto(address)
        findings += serious_findings(page)
    page.locator("textarea").fill(LOADER)
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".finding")).to_be_visible()
    page.get_by_role("button", name="Account").click()
    findings += serious_findings(page)
    assert not findings, "\n".join(findings)


def test_the_accessibility_check_finds_a_planted_fault(page):
    page.locator("h1").evaluate("title => title.style.opacity = 0.2")
    assert {re.search(r", (\w+: \S+)", finding)[1] for finding in serious_findings(page)} == {
        "dark: color-contrast",
        "light: color-contrast",
    }
