"""An admin deletes, uploads and pins, while a teammate has the same reports open in two tabs."""

import itertools
import json
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.browser.checks import STICKING_OUT, UNLABELLED
from tests.browser.people import Visitor
from tests.reports.support import around, result
from tests.support import models, samples
from tests.support.callers import ok
from tests.support.stack import PATIENCE_SECONDS
from tests.support.waiting import wait_until

_numbers = itertools.count(1)


@pytest.fixture
def tabs(open_page, own_stack):
    """The teammate's two tabs."""
    first = open_page(Visitor(own_stack, "dana"), viewport={"width": 375, "height": 800})
    return first, first.context.new_page()


@pytest.fixture
def model(own_stack, puppet):
    """`model.add()` gives the id of the model's next version, and `model.run(version, ms)` a job that took so long."""
    client, name = own_stack.client, f"detector{next(_numbers)}"

    def add():
        sha256 = client.upload(models.small_cnn(own_stack.folder / "next.onnx", next(_numbers)))
        version = client.post("/model-versions", {"files": [{"name": f"{name}.onnx", "sha256": sha256}]})["id"]
        wait_until(lambda: client.get(f"/model-versions/{version}")["status"] == "ready", "it", PATIENCE_SECONDS)
        return version

    def finish(job, ms):
        prepare = puppet.take(job["id"])
        ok(prepare.finish(artifacts=[prepare.upload("bundle.tar.gz", b"a bundle")]))
        task = puppet.take(job["id"])
        task.stages(run="succeeded", verify="succeeded")
        times = task.upload("latency.json", json.dumps({"samples_ms": around(ms)}).encode())
        ok(task.finish(result=result(ms, precision=job["precision"]), artifacts=[times]))
        return job

    def run(version, ms):
        return finish(client.post("/jobs", {"model_version": version, "soc": "SM8650", "backend": samples.BACKEND}), ms)

    return SimpleNamespace(name=name, add=add, finish=finish, run=run)


def press_delete(page):
    """Gives the question that was asked."""
    asked = []
    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    page.get_by_role("button", name="Delete").press("Enter")
    expect(page.locator("main > .note", has_text="deleted")).to_be_visible()
    return asked[0]


def test_deleting_a_sweeps_best_leaves_the_teammates_reports_true(page, tabs, own_stack, model):
    body = {"socs": ["SM8650"], "backends": [samples.BACKEND], "request": {"model_version": model.add()}}
    sweep = own_stack.client.post("/sweeps", body)
    best, second = (model.finish(job, ms) for job, ms in zip(sweep["jobs"], (1, 2), strict=True))
    ranking, comparison = tabs
    page.goto(best["url"])
    ranking.goto(sweep["url"])
    with ranking.expect_download() as started:
        ranking.get_by_role("link", name="Download its bundle").click()
    assert started.value.suggested_filename == f"{model.name}-v1-SM8650-sample-cpu-fp32-job{best['id']}-bundle.tar.gz"
    comparison.goto(best["url"])
    comparison.get_by_role("button", name="Pin as baseline").click()
    expect(comparison.get_by_role("button", name="Unpin")).to_be_visible()
    comparison.goto(f"/compare?jobs={best['id']},{second['id']}")

    assert "baseline" not in press_delete(page)
    expect(page.locator("main > .note-bad")).to_contain_text("Nothing was deleted")
    asked = press_delete(page)
    assert ("is the baseline" in asked, f"best job on SM8650 of sweep {sweep['id']}" in asked) == (True, True)
    expect(page.locator("main > .note-good")).to_contain_text(f"Job {best['id']} is deleted")

    for tab in tabs:
        tab.reload()
        expect(tab.locator("main")).to_contain_text(f"Job {best['id']} has been deleted.")
        assert (tab.evaluate(STICKING_OUT), tab.evaluate(UNLABELLED)) == ([], [])
    expect(ranking.locator("#no-best")).to_contain_text(f"The best job on SM8650 was job {best['id']}")
    expect(ranking.locator(".winner")).to_have_count(0)
    with comparison.expect_download() as started:
        comparison.get_by_role("link", name="CSV").click()
    assert started.value.suggested_filename == f"jobs-{best['id']}-{second['id']}.csv"
    assert f'\n{best["id"]},"deleted",' in started.value.path().read_text()


def test_neither_a_deleted_version_nor_a_refused_upload_confuses_the_numbers(page, tabs, own_stack, model):
    page.goto(f"/models/{model.add()}")
    assert "only version" in press_delete(page)
    refused, accepted = tabs
    source = models.small_cnn(own_stack.folder / f"{model.name}.onnx", next(_numbers))
    broken = source.read_bytes().replace(b"Relu", b"Nope").replace(b"\x22\x04Conv", b"\x22\xff\xff\xff\xff\xff")
    for tab, content, shown in ((refused, broken, ".finding"), (accepted, source.read_bytes(), "[data-ready]")):
        tab.goto("/")
        tab.locator("#model-file").set_input_files({"name": source.name, "mimeType": "", "buffer": content})
        expect(tab.locator(f"#inspection {shown}").first).to_be_visible()
    expect(accepted.locator("#inspection")).to_contain_text(f"{model.name} v2")
    expect(refused.locator("option", has_text=f"{model.name} v2")).to_have_count(0)
    assert [each["version"] for each in own_stack.client.get("/model-versions", name=model.name)] == [2]


@pytest.mark.large
def test_a_teammate_sees_that_the_model_got_worse(page, tabs, model):
    baseline = model.run(model.add(), 1)
    page.goto(baseline["url"])
    page.get_by_role("button", name="Pin as baseline").click()
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    slow = model.run(version := model.add(), 11.9)
    sentence = f"Job {slow['id']} is 11.90 times as slow as job {baseline['id']}"
    of_model, of_job = tabs
    of_model.goto(f"/models/{version}")
    of_job.goto(slow["url"])
    expect(of_model.locator("#worse-answer")).to_contain_text("Yes")
    for tab in tabs:
        expect(tab.get_by_text(sentence)).to_be_in_viewport()
        assert (tab.evaluate(STICKING_OUT), tab.evaluate(UNLABELLED)) == ([], [])

    page.goto("/jobs")
    for job in (slow, baseline):
        page.get_by_label(f"Compare job {job['id']}", exact=True).check()
    page.get_by_role("button", name=re.compile("^Compare")).click()
    expect(page.locator("#verdicts")).to_contain_text(sentence)

    page.goto(f"/models/{version}")
    page.get_by_role("link", name="View the graph").click()
    expect(page.locator(".node").first).to_be_attached()
    page.get_by_role("link", name=f"Back to {model.name} v2").press("Enter")
    expect(page.locator("#worse")).to_be_visible()
