import pytest
from playwright.sync_api import expect

from tests.deployments.support import BRIEFLY, failure_of, saved
from tests.support import layered
from tests.support.stack import PATIENCE_SECONDS

pytestmark = pytest.mark.large

_JOB_MS = PATIENCE_SECONDS * 1000


def test_from_a_job_that_lost_too_much_to_one_that_passes_in_two_clicks(open_page, stack, tmp_path):
    model = layered.cnn_with_outliers(tmp_path / "outliers.onnx", "middle")
    inputs = saved(tmp_path / "x.npz", image=layered.IMAGES)
    job = stack.deploy(model, f"--inputs={inputs}", "--precision=int8", "--loss-limit=20dB", *BRIEFLY)
    assert "Find the layer" in failure_of(job)["fix"]

    page = open_page(stack, viewport={"width": 360, "height": 740})
    page.goto(job["url"])
    page.get_by_role("button", name="Find the layer").click()
    expect(page.locator("#layers canvas[data-plotted='7']")).to_have_count(2, timeout=_JOB_MS)
    expect(page.locator("#speed")).to_have_count(0)
    expect(page.locator("#layers tr:has(:checked)")).to_have_attribute("data-layer", "middle")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    bars = page.evaluate("Chart.getChart(document.querySelector('[data-layers=precision]')).data.datasets[1].data")
    assert bars.index(max(filter(None, bars))) == layered.CNN_LAYERS.index("middle")

    page.get_by_role("button", name="Keep these in float and run again").click()
    expect(page.locator("#summary")).to_have_attribute("data-status", "succeeded", timeout=_JOB_MS)
    expect(page.locator("#details")).to_contain_text("Kept in float")
    expect(page.locator("#speed")).to_be_visible()
