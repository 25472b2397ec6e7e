"""Two people, in two tabs each, wait for one phone and search one history."""

import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser.people import Visitor, beside
from tests.browser.puppet import Puppet
from tests.support import samples
from tests.support.callers import ok
from tests.support.models import small_cnn
from tests.support.stack import PATIENCE_SECONDS, Stack
from tests.support.waiting import wait_until

pytestmark = pytest.mark.large

CLOCK = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC"


@pytest.fixture(scope="module")
def lab():
    """A stack of its own, because its puppet is revoked."""
    with Stack(env={"EDGEWEB_LEASE_SECONDS": "600", "EDGEWEB_DEVICE_RETURN_SECONDS": "2"}) as stack:
        file = {"name": "model.onnx", "sha256": stack.client.upload(small_cnn(stack.folder / "model.onnx"))}
        version = stack.client.post("/model-versions", {"files": [file], "name": "Übung"})["id"]
        path = f"/model-versions/{version}"
        wait_until(lambda: stack.client.get(path)["status"] == "ready", "the inspection", PATIENCE_SECONDS)
        yield SimpleNamespace(stack=stack, version=version)


@pytest.fixture
def puppet(lab):
    return Puppet(lab.stack)


@pytest.fixture
def admin(lab, open_page):
    return open_page(lab.stack)


@pytest.fixture
def bob(lab, open_page):
    return open_page(Visitor(lab.stack, "bob"))


def submit(lab, **request):
    body = {"model_version": lab.version, "soc": "SM8650", "backend": samples.BACKEND}
    return lab.stack.client.post("/jobs", body | request)["id"]


def prepared(lab, puppet):
    job = submit(lab)
    task = puppet.take(job)
    task.stages(export="succeeded", build="succeeded")
    ok(task.finish())
    return job


def press(tab, device, button):
    tab.locator("li.card", has_text=device).get_by_role("button", name=button).click()


def test_pages_show_why_a_job_waits_and_the_wait_ends_when_it_cannot_succeed(lab, puppet, admin, bob):
    form = f"/?model_version={lab.version}&soc=SM8650&backend={samples.BACKEND}"
    admin.goto(form)
    expect(admin.locator("#placement")).to_contain_text("Will run on Phone")
    bob.goto("/devices")
    press(bob, "phone-1", "Reserve 1 h")
    expect(admin.locator("#placement")).to_contain_text(
        re.compile(f"Will wait for Phone, which bob has reserved until {CLOCK}")
    )
    expect(beside(bob, form).locator("#placement")).to_contain_text("Will run on Phone")

    first, second = prepared(lab, puppet), prepared(lab, puppet)
    watching, history = beside(admin, f"/jobs/{second}"), beside(bob, "/jobs?status=queued")
    expect(watching.locator("#waiting")).to_contain_text(re.compile(f"which bob has reserved until {CLOCK}"))
    expect(watching).to_have_title(re.compile("^Queued"))
    expect(history.locator("tbody .badge")).to_have_text(["Queued", "Queued"])
    expect(watching.locator("#queue-time")).to_have_text(re.compile(r"^([3-9]|\d\d) s in the queue"))

    press(bob, "phone-1", "Release")
    running = puppet.take(first)
    expect(watching.locator("#waiting")).to_contain_text("is running another job. It is next in the queue.")
    expect(admin.locator("#placement")).to_contain_text("Will wait for Phone, which is running another job")
    expect(history.locator("tbody tr")).to_have_count(1)
    press(bob, "phone-1", "Maintenance")
    ok(running.finish(result=samples.RESULT))
    assert lab.stack.job(first)["queue_seconds"] > 2

    workers = beside(admin, "/workers")
    workers.on("dialog", lambda dialog: dialog.accept())
    workers.locator(".card", has_text="puppet").get_by_role("button", name="Revoke").click()
    expect(watching.locator("[data-finding=worker-revoked]")).to_contain_text("puppet, which has been revoked")
    expect(watching.locator("#waiting")).to_have_count(0)
    expect(admin.locator("#placement")).not_to_contain_text("Will")


def test_history_is_searched_and_filtered_and_keeps_each_tabs_ticks(lab, puppet, admin, bob):
    def tick(tab, job):
        return tab.get_by_label(f"Compare job {job}", exact=True)

    jobs = [submit(lab, run_on="none", precision="fp16" if number == 10 else None) for number in range(27)]
    for job in jobs:
        lab.stack.client.post(f"/jobs/{job}/cancel")
    oldest, half, newest = jobs[0], jobs[10], jobs[-1]
    for tab in (admin, bob):
        tab.goto("/jobs")
    other_tab = beside(bob, "/jobs")

    tick(bob, newest).press("Space")
    bob.get_by_role("link", name="Older").click()
    tick(bob, oldest).check()
    bob.get_by_label("Search").fill("üBUNG v1 FP16")
    expect(bob.locator("tbody tr")).to_have_count(1)
    tick(bob, half).check()
    bob.get_by_role("button", name="Compare the ticked jobs").click()
    expect(bob).to_have_url(re.compile(f"/compare\\?jobs={oldest},{half},{newest}$"))
    bob.go_back()
    expect(bob.get_by_label("Search")).to_have_value("üBUNG v1 FP16")
    expect(tick(bob, half)).to_be_checked()
    expect(bob.locator("#ticked")).to_have_text(f"Ticked: #{oldest}, #{half}, #{newest}")
    for tab in (admin, other_tab):
        tab.reload()
        expect(tick(tab, newest)).not_to_be_checked()
    bob.get_by_role("button", name="Untick all").press("Enter")
    expect(tick(bob, half)).not_to_be_checked()

    admin.get_by_label("From (UTC)").press_sequentially("0230")
    admin.get_by_label("Search").fill("fp16")
    expect(admin.get_by_role("status").filter(has_text="not a whole, real date")).to_be_visible()
    expect(admin.locator("tbody tr")).to_have_count(1)
    admin.get_by_label("Search").fill("")
    today = datetime.now(UTC).date()
    admin.get_by_label("From (UTC)").fill(str(today + timedelta(days=2)))
    expect(admin.get_by_text("No job matches these filters")).to_be_visible()
    admin.get_by_label("To (UTC)").fill(str(today + timedelta(days=1)))
    expect(admin.locator("#bad-date")).to_contain_text("after its end")
    admin.get_by_label("From (UTC)").fill(str(today - timedelta(days=1)))
    expect(admin.locator("tbody tr")).to_have_count(25)

    other_tab.goto("/jobs?model=Übung&search=fp16")
    lab.stack.client.http.patch(f"/model-versions/{lab.version}", json={"name": "Straße"}).raise_for_status()
    other_tab.reload()
    expect(other_tab.get_by_role("link", name="Straße")).to_have_count(1)
    admin.goto("/models")
    admin.get_by_label("Search").fill("STRASSE v1")
    admin.keyboard.press("Enter")
    expect(admin).to_have_url(re.compile("search=STRASSE"))
    expect(admin.get_by_role("link", name="Straße")).to_be_visible()
