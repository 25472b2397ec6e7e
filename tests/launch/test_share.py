import socket
from types import SimpleNamespace

import httpx
import psutil
import pytest

from edgeweb.cli import arguments
from edgeweb.common import home
from edgeweb.common.findings import Problem
from edgeweb.launch import sharing
from tests.support.production import Launched


def test_a_teammate_signs_in_at_the_shared_address_while_local_commands_and_the_worker_go_on(monkeypatch):
    with Launched("up", "--share", "127.0.0.2") as stack, httpx.Client(trust_env=False) as browser:
        shared = f"http://127.0.0.2:{stack.port}"
        assert f"Teammates reach it at {shared}," in stack.output
        assert "plain HTTP" in stack.output
        listening = [c.laddr for c in psutil.Process(stack.server_pid).net_connections() if c.status == "LISTEN"]
        assert sorted(listening) == [("127.0.0.1", stack.port), ("127.0.0.2", stack.port)]
        monkeypatch.setenv("EDGEWEB_HOME", str(stack.home))
        assert home.public_url() == shared

        assert browser.get(f"{shared}/api/v1/jobs").status_code == 401
        assert browser.get(shared).headers["Location"].startswith("/sign-in")
        browser.get(shared + httpx.URL(stack.manage("add_member", "kim", "default")).path)
        csrf = {"Origin": shared, "X-CSRFToken": browser.get(shared).cookies["edgeweb_csrf"]}
        assert browser.post(f"{shared}/api/v1/upload-checks", json={"size": 1}, headers=csrf).status_code == 200

        for host, status in ((socket.gethostname(), 200), ("elsewhere.example", 400)):
            assert browser.get(f"{shared}/healthz", headers={"Host": host}).status_code == status
        assert "host" in stack.cli("devices").stdout


def test_only_the_flag_shares_and_it_takes_only_an_address():
    assert [arguments.parse(["up", *flags]).share for flags in ([], ["--share"])] == [None, "0.0.0.0"]
    with pytest.raises(Problem, match="not an IP address"):
        arguments.parse(["up", "--share", "laptop"])


def test_with_every_interface_all_addresses_are_allowed_and_the_useful_ones_printed(monkeypatch):
    interfaces = [("lo", "127.0.0.1"), ("docker0", "172.17.0.1"), ("wlan0", "192.0.2.7"), ("wlan0", "2001:db8::7")]
    monkeypatch.setattr(sharing, "_interfaces", lambda: interfaces)
    monkeypatch.setattr(sharing, "socket", SimpleNamespace(gethostname=lambda: "Bench.lab.example"))
    assert {"bench", "bench.local", "bench.lab.example", "192.0.2.7", "[2001:db8::7]"} <= set(sharing.hosts("0.0.0.0"))
    assert sharing.urls("0.0.0.0", 80) == ["http://192.0.2.7:80"]
