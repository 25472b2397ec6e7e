"""The browser flow with no stand-ins: the real worker, on the host and on a virtual board."""

import re

import numpy as np
import onnxruntime
import pytest
from playwright.sync_api import expect

from tests.browser.checks import tab_to
from tests.support.models import small_cnn, with_external_data
from tests.support.packing import written
from tests.support.stack import PATIENCE_SECONDS

PATIENTLY = {"timeout": PATIENCE_SECONDS * 1000}


@pytest.fixture
def page(open_page, stack):
    return open_page(stack)


def deploy(page):
    page.get_by_role("button", name="Deploy", exact=True).click(**PATIENTLY)
    page.wait_for_url(re.compile(r"/jobs/\d+$"))


def expect_to_end(page, status):
    summary = page.locator("#summary")
    expect(summary).to_have_attribute("data-status", re.compile("succeeded|failed|cancelled"), **PATIENTLY)
    assert summary.get_attribute("data-status") == status, page.locator("main").inner_text()


def download(page, name):
    with page.expect_download() as started:
        page.locator("#downloads").get_by_role("link", name=name).click()
    return started.value.path()


def test_from_upload_to_download(page, tmp_path):
    model = small_cnn(tmp_path / "browser-cnn.onnx", seed=71)
    image = np.random.default_rng(0).normal(size=(2, 3, 16, 16)).astype(np.float32)
    np.savez(tmp_path / "images.npz", image=image)

    page.locator("#model-file").set_input_files(model)
    expect(page.locator("#inspection")).to_contain_text("batch×3×16×16", **PATIENTLY)
    expect(page.locator("#inspection")).to_contain_text("batch×10")
    page.get_by_label("Shape of image").fill("2x3x16x16")
    page.get_by_label("SoC", exact=True).select_option("host")
    page.get_by_text("More options").click()
    page.get_by_text("Inputs and verification").click()
    page.locator("#inputs-file").set_input_files(tmp_path / "images.npz")
    page.get_by_label("Timed runs").fill("12")
    deploy(page)

    expect_to_end(page, "succeeded")
    expect(page.locator(".stages [data-status=succeeded]")).to_have_count(6)
    expect(page.locator("#agreement h2")).to_contain_text("Pass")
    expect(page.locator("canvas")).to_have_attribute("data-plotted", "12")
    expect(page.locator(".operators")).to_contain_text("Conv")
    expect(page.locator("#speed")).not_to_contain_text("emulated")
    expected = onnxruntime.InferenceSession(model).run(None, {"image": image})[0]
    np.testing.assert_allclose(np.load(download(page, "outputs.npz"))["scores"], expected, atol=1e-4)
    expect(page.locator(".log-line")).to_have_count(download(page, "log.txt").read_bytes().count(b"\n"))

    page.get_by_role("navigation").get_by_role("link", name="History").click()
    page.get_by_label("Model").select_option("browser-cnn")
    page.wait_for_url("**/jobs?*model=browser-cnn*")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.reload()
    expect(page.get_by_label("Model")).to_have_value("browser-cnn")
    expect(page.locator("tbody tr")).to_contain_text("Pass")


@pytest.mark.large
def test_the_sample_runs_on_a_board_and_runs_again(page):
    page.get_by_role("button", name="Try a sample model").click()
    page.get_by_role("button", name="SM8650").click()
    expect(page.locator("#placement")).to_contain_text("not real speed")
    deploy(page)
    expect_to_end(page, "succeeded")
    expect(page.locator("#speed")).to_contain_text("not the speed of real hardware")
    expect(page.locator(".notes")).to_contain_text("generated")

    first = page.url
    page.get_by_role("button", name="Run again").click()
    page.wait_for_url(lambda url: url != first)
    expect_to_end(page, "succeeded")
    expect(page.locator(".stages [data-stage=export]")).to_contain_text("cached")


def test_a_run_can_be_cancelled(page):
    page.get_by_role("button", name="Try a sample model").click()
    page.get_by_role("button", name="arm64").click()
    page.get_by_text("More options").click()
    page.get_by_label("Timed runs").fill("100000000")
    deploy(page)
    expect(page.locator(".stages [data-stage=run]")).to_have_attribute("data-status", "running", **PATIENTLY)
    page.get_by_role("button", name="Cancel").click()
    expect_to_end(page, "cancelled")
    expect(page.locator(".log-line").last).to_have_text("The job was cancelled")


def test_a_soc_without_a_device_can_be_built_for_by_keyboard_alone(page):
    def press(name):
        button = page.get_by_role("button", name=name, exact=True)
        expect(button).to_be_enabled(**PATIENTLY)
        tab_to(button)
        expect(button).to_have_css("outline-style", "solid")
        page.keyboard.press("Enter")

    press("Try a sample model")
    tab_to(page.get_by_label("SoC", exact=True))
    page.keyboard.type("SA8295")
    expect(page.locator("#placement")).to_contain_text("SA8295.")
    press("Build without running")
    expect(page.locator("#placement")).to_contain_text("Will build for SA8295")
    press("Deploy")
    expect_to_end(page, "succeeded")
    expect(page.locator("#downloads")).to_contain_text("bundle.tar.gz")
    tab_to(page.locator("[data-stage=export] > summary"))
    page.keyboard.press("Enter")
    expect(page.locator("[data-stage=export] .log-line").first).to_be_hidden()


@pytest.mark.large
def test_a_model_dropped_with_its_weights_is_quantized_and_its_graph_is_drawn_offline(page, tmp_path):
    model, weights = with_external_data(small_cnn(tmp_path / "whole.onnx", seed=72))
    page.locator("#model-file").set_input_files(written(tmp_path, {"weights.bin": weights, "Split.ONNX": model}))
    expect(page.locator("#inspection")).to_contain_text("Split v1", **PATIENTLY)
    page.get_by_label("SoC", exact=True).select_option("host")
    page.get_by_label("Precision", exact=True).select_option("int8")
    deploy(page)
    expect_to_end(page, "succeeded")
    expect(page.locator("#loss")).to_contain_text("calibrated on noise")

    page.get_by_role("link", name="Model", exact=True).click()
    page.get_by_role("link", name="View the graph").click()
    expect(page.locator(".graph-node", has_text="MaxPool")).to_be_visible()


def test_the_backend_follows_the_models_format(page, tensorflow_models):
    page.locator("#model-file").set_input_files(tensorflow_models / "cnn.tflite")
    expect(page.get_by_label("Backend")).to_have_value("litert-cpu", **PATIENTLY)


@pytest.mark.large
def test_tuning_is_plotted_while_it_runs_and_kernels_can_be_read(open_page, idle_stack, cnn):
    lab = idle_stack.start()
    page = open_page(lab)
    tuning = lab.deploy(cnn, "--backend=tvm-cpu", "--option=tune_trials=24", "--no-wait")
    page.goto(tuning["url"])
    expect(page.locator("#summary[data-status=running] #tuning canvas[data-plotted]")).to_be_visible(timeout=300_000)
    expect_to_end(page, "succeeded")
    expect(page.locator("#tuning")).to_contain_text("24 trials")
    expect(page.locator("#tuning canvas")).to_have_attribute("data-plotted", "3")

    page.goto(lab.deploy(cnn, "--backend=tvm-opencl", "--soc=SM8650", "--run-on=none")["url"])
    page.get_by_role("link", name="Read kernels.cl").click()
    expect(page.locator(".code pre").first).to_contain_text("__kernel void")
