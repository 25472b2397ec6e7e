"""What was granted or revoked while `up` ran is still so after it starts again."""

import re

import httpx
import pytest

from tests.support.stack import refusal_of

pytestmark = pytest.mark.large


def browser_at(link):
    browser = httpx.Client(trust_env=False, follow_redirects=True, base_url=link.partition("/sign-in")[0])
    browser.get(link)
    return browser


def press(browser, page, action):
    """Sends the first form of the page whose address ends so."""
    address = re.search(rf'action="([^"]+/{action})"', browser.get(page).text)[1]
    return browser.post(address, headers={"X-CSRFToken": browser.cookies["edgeweb_csrf"]})


def test_a_restart_brings_back_nothing_and_signs_in_nobody_else(idle_stack):
    stack = idle_stack.start()
    stack.manage("add_member", "bob", "default", "--role=admin")
    stack.manage("add_member", "admin", "default", "--role=member")
    browser = browser_at(stack.printed_link)
    press(browser, "/workers", "revoke")
    press(browser, "/workers", "remove")
    assert "no longer works" in press(browser, "/tokens", "revoke").text
    assert "was revoked" in refusal_of(stack.cli("devices", "--json"))["cause"]
    browser.close()

    stack.stop()
    stack.start()
    assert "The worker local is revoked" in stack.output
    assert not [each for each in stack.descendants() if "workers" in each.cmdline()]
    assert stack.client.get("/devices") == []
    for link in (stack.printed_link, stack.sign_in_link()):
        browser = browser_at(link)
        assert "Account of admin" in browser.get("/jobs").text
        browser.close()

    stack.manage("add_worker", "local", "default")
    stack.stop()
    stack.start()
    assert [device["state"] for device in stack.client.get("/devices")] == ["online"]
