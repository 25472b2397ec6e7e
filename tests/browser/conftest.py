import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.puppet import Puppet
from tests.support import samples
from tests.support.browsers import launch
from tests.support.models import small_cnn
from tests.support.stack import PATIENCE_SECONDS, Stack
from tests.support.waiting import wait_until

_TIMEOUT_MS = 60_000


# No wider scope than the module: while Playwright runs, its event loop makes Django refuse to use the database.
@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=_TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def tolerated():
    """A test that provokes console errors adds a piece of each here. Any other error fails it."""
    return []


@pytest.fixture
def open_page(browser, tolerated):
    """`open_page(stack)` gives the deploy page, signed in by a link."""
    errors, contexts = [], []

    def signed_in(stack, **options):
        contexts.append(browser.new_context(base_url=stack.url, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(_TIMEOUT_MS)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: request.url.startswith(stack.url) or errors.append(f"Left: {request.url}"))
        page.goto(stack.sign_in_link())
        return page

    yield signed_in
    unexpected = [error for error in errors if not any(piece in error for piece in tolerated)]
    for context in contexts:
        context.close()
    assert unexpected == []


@pytest.fixture(scope="package")
def own_stack():
    """A stack that may be restarted, and whose second worker no other test will see."""
    with Stack(env={"EDGEWEB_LEASE_SECONDS": "600", "EDGEWEB_MAX_UPLOAD": "30MB"}) as stack:
        yield stack


@pytest.fixture(scope="package")
def oddly_named_version(own_stack):
    """The id of a model whose name is markup, and too long for any phone."""
    sha256 = own_stack.client.upload(small_cnn(own_stack.folder / "model.onnx"))
    body = {"files": [{"name": "model.onnx", "sha256": sha256}], "name": "<img src=x onerror=alert(1)>" + "w" * 150}
    version = own_stack.client.post("/model-versions", body)["id"]
    path = f"/model-versions/{version}"
    wait_until(lambda: own_stack.client.get(path)["status"] == "ready", "the inspection", PATIENCE_SECONDS)
    return version


@pytest.fixture(scope="package")
def puppet(own_stack, oddly_named_version):
    return Puppet(own_stack)


@pytest.fixture
def job(own_stack, puppet, oddly_named_version):
    """A job that waits for the puppet to take it."""
    body = {"model_version": oddly_named_version, "soc": "SM8650", "backend": samples.BACKEND}
    return own_stack.client.post("/jobs", body)


@pytest.fixture
def page(open_page, own_stack):
    return open_page(own_stack)
