import numpy as np
import pytest
from playwright.sync_api import expect

from edgeweb.common.files import CHUNK_BYTES
from edgeweb.common.hashing import sha256_of
from tests.support.models import from_text

DROP = """names => {
    const dataTransfer = new DataTransfer();
    for (const name of names) dataTransfer.items.add(new File(["Not a model at all"], name));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def two_chunk_model(tmp_path, request):
    """Each test gets other bytes, since the same ones would not be sent again."""
    size = CHUNK_BYTES // 4 + 1000
    graph = f"large (float[{size}] x) => (float[{size}] y) {{ y = Add (x, bias) }}"
    return from_text(tmp_path / "large.onnx", graph, bias=np.full(size, len(request.node.name), np.float32))


def test_a_dropped_file_that_is_no_model_is_named_and_nothing_stays_chosen(page, oddly_named_version, tolerated):
    tolerated.append("status of 422")
    page.goto(f"/?model_version={oddly_named_version}&soc=host&backend=onnxruntime-cpu")
    expect(page.locator("#submit")).to_be_enabled()
    page.evaluate(DROP, ["<b>notes.onnx"])
    expect(page.locator("[data-finding=not-a-model]")).to_contain_text("<b>notes.onnx is not a model")
    expect(page.locator("[data-finding=not-a-model]")).to_contain_text("Fix: Upload")
    expect(page.locator("#submit")).to_be_disabled()


def test_a_file_that_is_too_large_is_refused_before_any_of_it_is_sent(page, tmp_path, tolerated):
    tolerated.append("status of 422")
    methods = []
    page.on("request", lambda request: methods.append(request.method))
    (tmp_path / "huge.onnx").write_bytes(bytes(31_000_000))
    page.locator("#model-file").set_input_files(tmp_path / "huge.onnx")
    expect(page.locator("[data-finding=upload-too-large]")).to_contain_text("at most 30 MB")
    assert "PATCH" not in methods


def test_a_dropped_chunk_is_sent_again_and_the_file_arrives_whole(page, own_stack, two_chunk_model, tolerated):
    tolerated.append("net::ERR_")
    held = []
    page.route(f"**/uploads/*?offset={CHUNK_BYTES}", lambda route: held.append(route))
    with page.expect_request(f"**/uploads/*?offset={CHUNK_BYTES}"):
        page.locator("#model-file").set_input_files(two_chunk_model)
    expect(page.locator("#model-upload .upload-text")).to_have_text("Uploading large.onnx: 99%")
    with page.expect_request("**/model-versions") as added:
        held[0].abort()
        page.unroute_all()
    assert added.value.post_data_json["files"] == [{"name": "large.onnx", "sha256": sha256_of(two_chunk_model)}]
    expect(page.locator("#inspection")).to_contain_text("large v1")


def test_an_upload_can_be_stopped(page, two_chunk_model):
    page.route("**/uploads/*", lambda route: None)
    with page.expect_request("**/uploads/*"):
        page.locator("#model-file").set_input_files(two_chunk_model)
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Stop").click()
    expect(page.locator("#model-upload .upload")).to_be_hidden()
    expect(page.locator("#model-upload .finding")).to_have_count(0)


def test_a_refused_form_keeps_its_values_and_one_click_sends_the_correction(
    page, puppet, oddly_named_version, tolerated
):
    tolerated.append("status of 422")
    page.goto(f"/?model_version={oddly_named_version}&soc=SM8650")
    page.get_by_label("Backend").select_option("sample-cpu")
    page.get_by_text("More options").click()
    page.get_by_label("arena", exact=True).and_(page.locator("[name*=sample-cpu]")).select_option("false")
    # As when the click comes sooner than the preview, which would have held Deploy back.
    page.route("**/deploy/placement", lambda route: None)
    page.get_by_label("Shape of image").fill("1x4x16x16")
    page.locator("#submit").click()
    expect(page.locator("#placement")).to_contain_text("axis 1 is fixed at 3")
    expect(page.locator("#placement")).to_be_focused()
    expect(page.get_by_label("arena", exact=True)).to_have_value("false")
    page.wait_for_load_state()  # With no preview, only the page's script can notice the correction.
    page.get_by_label("Shape of image").fill("1x3x16x16")
    page.locator("#submit").click(delay=200)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#summary")).to_have_attribute("data-status", "cancelled")


@pytest.mark.large
def test_an_upload_carries_on_after_a_reload_and_is_not_sent_twice(page, two_chunk_model):
    page.route(f"**/uploads/*?offset={CHUNK_BYTES}", lambda route: None)
    page.on("dialog", lambda leave: leave.accept())
    with page.expect_request(f"**/uploads/*?offset={CHUNK_BYTES}"):
        page.locator("#model-file").set_input_files(two_chunk_model)
    page.reload()
    page.unroute_all()

    offsets = []
    page.on("request", lambda request: request.method == "PATCH" and offsets.append(request.url.rpartition("=")[2]))
    for _ in range(2):
        with page.expect_response("**/model-versions"):
            page.locator("#model-file").set_input_files(two_chunk_model)
    assert offsets == [str(CHUNK_BYTES)]
