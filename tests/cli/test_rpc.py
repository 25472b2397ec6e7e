import contextlib
import json
import re
import signal
import socket
import subprocess

import numpy as np
import psutil
import pytest

from tests.deployments.support import BRIEFLY, onnxruntime_outputs
from tests.support.fixtures import MAKERS
from tests.support.sshd import Sshd
from tests.support.stack import HOST, Stack
from tests.support.vendors.supplies import SOURCES
from tests.support.waiting import alive, wait_until
from workers.frameworks import toolkits
from workers.host.context import Context
from workers.toolchains import gcc


@contextlib.contextmanager
def serving(stack, device, ending=signal.SIGINT):
    """Gives the command and its tracker's port, and requires that nothing of it is left afterwards."""
    with stack.start_cli("rpc", device, "--port=0") as command:
        try:
            port = next((found[1] for line in command.stdout if (found := re.search(r'1", (\d+)\)', line))), None)
            assert port, command.stderr.read()
            family = psutil.Process(command.pid).children(recursive=True)
            yield command, int(port)
        finally:
            command.send_signal(ending)
            command.wait(60)
    wait_until(lambda: not alive(family), "the servers to end")
    assert command.returncode == (0 if ending != signal.SIGKILL else -ending)


@pytest.mark.large
def test_a_stock_script_runs_a_model_on_the_host_while_jobs_wait(stack, cnn, tmp_path):
    with serving(stack, "host") as (command, port):
        family = psutil.Process(command.pid).children(recursive=True)
        listening = {it.laddr.ip for each in family for it in each.net_connections() if it.status == "LISTEN"}
        assert listening == {"127.0.0.1"}
        job = json.loads(stack.cli("deploy", cnn, *HOST, *BRIEFLY, "--no-wait", "--json").stdout)
        subprocess.run(
            [toolkits.TVM.python, MAKERS / "tvm_script.py", str(port), cnn], cwd=tmp_path, check=True, timeout=300
        )
        wait_until(lambda: "admin is holding" in stack.job(job["id"])["waiting_for"], "the job to wait", 300)
        second = stack.cli("rpc", "host")
        assert (second.returncode, "admin is holding" in second.stderr) == (2, True)
    wanted = onnxruntime_outputs(cnn, {"image": np.ones((1, 3, 16, 16), np.float32)})["scores"]
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), wanted, atol=1e-4)
    wait_until(lambda: stack.job(job["id"])["status"] == "succeeded", "the job to get the device", 300)


def test_a_board_needs_an_rpc_server_from_the_administrator(stack):
    finished = stack.cli("rpc", stack.device_with("arm64"))
    assert (finished.returncode, "EDGEWEB_TVM_PREBUILT_LINUX" in finished.stderr) == (2, True)
    assert not any(device["advice"] for device in stack.client.get("/devices"))


@pytest.mark.large
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_boards_server_reaches_the_tracker_and_is_reached_through_adb(vendor_stack, ending):
    with serving(vendor_stack, vendor_stack.device_with("SA8295"), ending) as (command, _):
        answered = next(
            found for line in command.stderr if (found := re.search(r"answered (\w+); .* port (\d+)", line))
        )
        address = ("127.0.0.1", int(answered[2]))
        with socket.create_connection(address, 10) as server:
            assert (answered[1], server.recv(5)) == ("2f271", b"hello")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address, 10)


@pytest.fixture(scope="module")
def over_ssh(tmp_path_factory):
    """Only `up` is given the SSH settings: the command finds them in the worker's home."""
    folder = tmp_path_factory.mktemp("rpc")
    (build := folder / "tvm").mkdir()
    (build / "libtvm_runtime.so").touch()
    gcc.native().link([SOURCES / "tvm_rpc.c", "-o", build / "tvm_rpc"], Context())
    with Sshd(folder / "sshd") as sshd, Stack(env={**sshd.settings, "EDGEWEB_TVM_PREBUILT_LINUX": str(build)}) as stack:
        stack.env = {name: value for name, value in stack.env.items() if name not in sshd.settings}
        [board] = wait_until(lambda: [it for it in stack.client.get("/devices") if it["transport"] == "ssh"])
        yield stack, sshd, board["id"]


def listening():
    found = (it for child in psutil.Process().children(recursive=True) for it in connections_of(child))
    return {it.laddr for it in found if it.status == "LISTEN"}


def connections_of(process):
    with contextlib.suppress(psutil.Error):
        return process.net_connections()
    return []


@pytest.mark.large
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_boards_server_reaches_the_tracker_and_is_reached_through_ssh(over_ssh, ending):
    stack, _, board = over_ssh
    wait_until(lambda: not any(device["advice"] for device in stack.client.get("/devices")), "a free board", 120)
    before = listening()
    with serving(stack, board, ending) as (command, _):
        answered = next(
            found for line in command.stderr if (found := re.search(r"answered (\w+); .* port (\d+)", line))
        )
        with socket.create_connection(("127.0.0.1", int(answered[2])), 10) as server:
            assert (answered[1], server.recv(5)) == ("2f271", b"hello")
        assert {address.ip for address in listening() - before} == {"127.0.0.1", "127.0.0.2"}
    wait_until(lambda: listening() == before, "the ports to close")


@pytest.mark.large
def test_a_board_that_forbids_forwarding_is_named_as_such(over_ssh):
    stack, sshd, board = over_ssh
    wait_until(lambda: not any(device["advice"] for device in stack.client.get("/devices")), "a free board", 120)
    allowed = sshd.authorized_keys.read_text()
    sshd.authorized_keys.write_text(f"no-port-forwarding {allowed}")
    try:
        finished = stack.cli("rpc", board, "--port=0")
    finally:
        sshd.authorized_keys.write_text(allowed)
    assert (finished.returncode, "allow TCP forwarding" in finished.stderr) == (2, True), finished.stderr
