import json

import httpx
import pytest

from tests.support.boards import free_port
from tests.support.stack import refusal_of


def test_devices_lists_the_host_and_the_boards(stack):
    devices = json.loads(stack.cli("devices", "--json").stdout)
    expected = {("host", "hardware", "linux"), ("arm64", "emulator", "linux"), ("SM8650", "emulator", "android")}
    assert expected <= {(device["soc"], device["kind"], device["os"]) for device in devices}
    listing = stack.cli("devices").stdout
    assert all(device["id"] in listing for device in devices)


def test_backends_lists_readiness_and_options(stack):
    backends = {backend["id"]: backend for backend in json.loads(stack.cli("backends", "--json").stdout)}
    assert backends["onnxruntime-cpu"]["export"]["ready"]
    listing = stack.cli("backends").stdout
    assert all(f"{option['name']}=" in listing for backend in backends.values() for option in backend["options"])
    assert "onnxruntime-cpu: " in listing


def test_sign_in_prints_only_a_working_link(stack):
    with httpx.Client(trust_env=False) as browser:
        browser.get(stack.cli("sign-in").stdout.strip())
        assert browser.get(f"{stack.url}/api/v1/jobs").status_code == 200


def test_a_remote_server_needs_no_home(stack, idle_stack):
    remote = {"EDGEWEB_URL": f"{stack.url}/", "EDGEWEB_TOKEN": stack.token}
    assert json.loads(idle_stack.cli("devices", "--json", env=remote).stdout)
    assert not idle_stack.home.exists()


@pytest.mark.parametrize("token", ["", "wrong", "naïve"])
def test_a_remote_server_needs_a_valid_token(stack, idle_stack, token):
    finding = refusal_of(idle_stack.cli("jobs", "--json", env={"EDGEWEB_URL": stack.url, "EDGEWEB_TOKEN": token}))
    assert finding["id"] == "not-signed-in"
    assert "EDGEWEB_TOKEN" in finding["cause"]


def test_the_homes_token_is_not_sent_to_another_address(stack):
    elsewhere = {"EDGEWEB_URL": f"http://127.0.0.1:{free_port()}"}
    assert "EDGEWEB_TOKEN is not set" in refusal_of(stack.cli("jobs", "--json", env=elsewhere))["cause"]


def test_an_absent_server_is_explained(idle_stack):
    def refusal(**variables):
        return refusal_of(idle_stack.cli("jobs", "--json", env=variables))["id"]

    address = f"127.0.0.1:{free_port()}"
    assert refusal() == "no-server"
    assert refusal(EDGEWEB_URL=f"http://{address}", EDGEWEB_TOKEN="any") == "server-unreachable"
    assert refusal(EDGEWEB_URL=address, EDGEWEB_TOKEN="any") == "bad-setting"
    idle_stack.home.mkdir()
    (idle_stack.home / "local.json").write_text(json.dumps({"url": f"http://{address}", "token": "left behind"}))
    assert refusal() == "no-server"
