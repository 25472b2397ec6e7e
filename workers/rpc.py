"""TVM's tracker and RPC server for one device, which the caller holds. Everything listens on loopback only."""

import concurrent.futures
import contextlib
import math
import queue
import re
import signal
import socket
from collections.abc import Iterator
from pathlib import Path

from edgeweb.common import environment
from edgeweb.common.findings import Problem, problem
from edgeweb.common.hashing import sha256_of
from workers.backends.runtime import LIBRARIES
from workers.backends.tvm import installs
from workers.backends.tvm.own import OWN, TAG
from workers.devices import direct_access, identity, purge
from workers.devices.adb import ports
from workers.devices.adb.link import AdbLink
from workers.devices.base import Device, Link, LinkLost, Payload, device_lost
from workers.devices.ssh import ports as ssh_ports
from workers.devices.ssh.link import SshLink
from workers.devices.ssh.settings import Address
from workers.devices.workspace import Workspace
from workers.host import commands
from workers.host.context import Context, Stopped
from workers.toolkits.python import OFFLINE

_SERVERS = Path(installs.__file__).with_name("rpc_servers.py")
_PROGRAM = "tvm_rpc"
_ADVICE = """\
The device is yours until you press Ctrl-C. From a script on this machine:

    remote = tvm.rpc.connect_tracker("127.0.0.1", {port}).request("{key}")

Anyone who can reach this machine's loopback can run code on the device meanwhile. A Python with TVM:

    {python}
"""


def serve_device(hardware_id: str, ssh_address: str, team: str, port: int, key: str, context: Context) -> None:
    signal.signal(signal.SIGTERM, lambda *_: context.stop.set())
    if not re.fullmatch(r"[\w.-]+", key):
        raise problem("bad-usage", "request", f"{key!r} cannot be a key.", "Use letters, digits, dots and dashes.")
    with contextlib.suppress(Stopped):
        if hardware_id == identity.host_id():
            with _tracker(port, key, context, own_server=True) as (tracker_port, running):
                _advise(tracker_port, key)
                running.result()
            return
        try:
            with _attached(hardware_id, ssh_address, context) as device:
                _serve_attached(device, team, port, key, context)
        except LinkLost as error:
            raise _not_joined(ssh_address, error) from error


@contextlib.contextmanager
def _attached(hardware_id: str, ssh_address: str, context: Context) -> Iterator[Device]:
    home = environment.home() / "worker"
    with (
        direct_access.over_ssh(home, hardware_id, Address.parse(ssh_address), context)
        if ssh_address
        else contextlib.nullcontext(direct_access.find(home, hardware_id, context))
    ) as device:
        if device is None:
            fix = "Run `edgeweb rpc` on the machine that has the device, with its worker's EDGEWEB_HOME and adb port."
            raise problem("wrong-host", "request", f"The device {hardware_id} is not attached to this machine.", fix)
        yield device


def _not_joined(ssh_address: str, error: LinkLost) -> Problem:
    if not ssh_address:
        return device_lost("adb could not join the device's ports to this machine's.", str(error))
    fix = "Check that `edgeweb devices` shows it online, and that its SSH server and the key allow TCP forwarding."
    return problem("rpc-failed", "device", "ssh could not join the board's ports to this machine's.", fix, [str(error)])


@contextlib.contextmanager
def _joined(link: Link, tracker_port: int, server_port: int, context: Context) -> Iterator[tuple[str, int]]:
    """Forwards the ports. Yields the address for the device's server to listen on, and its port for the tracker."""
    if isinstance(link, SshLink):
        ssh_ports.to_board(link, server_port)
        yield ssh_ports.SERVER_HOST, ssh_ports.from_board(link, tracker_port, context)
    else:
        assert isinstance(link, AdbLink)
        with ports.joined(link, tracker_port, "device"), ports.joined(link, server_port, "host"):
            yield "127.0.0.1", tracker_port


def _serve_attached(device: Device, team: str, port: int, key: str, context: Context) -> None:
    payloads, server_port = _payloads(device), _free_port()
    with (
        _tracker(port, key, context, own_server=False) as (tracker_port, tracker),
        purge.in_use(environment.home() / "worker", device.report.hardware_id, context),
        Workspace(device, team, context) as workspace,
        _joined(device.link, tracker_port, server_port, context) as (host, way_back),
    ):
        workspace.install(payloads)
        _advise(tracker_port, key)
        command = [_PROGRAM, "server", f"--host={host}", f"--port={server_port}", f"--port-end={server_port + 1}"]
        command += [f"--tracker=127.0.0.1:{way_back}", f"--key={key}", f"--work-dir={workspace.folder}/out"]
        # A GPU's backend is a library of its own, which the server does not load by itself.
        backends = [f"{workspace.folder}/{each.path}" for each in payloads if "libtvm_runtime_" in each.path]
        variables = {"LD_LIBRARY_PATH": f"{workspace.folder}/{LIBRARIES}", "LD_PRELOAD": ":".join(backends)}
        tracker.add_done_callback(lambda _: context.stop.set())
        with contextlib.suppress(Stopped):
            raise _ended(_PROGRAM, workspace.run(command, variables, math.inf).tail)
        tracker.result()


def _payloads(device: Device) -> list[Payload]:
    platform = device.report.platform
    assert platform
    if not (programs := OWN.optional_library(_PROGRAM, platform)):
        setting = OWN.prebuilt(platform.os).setting
        fix = f"Build it from {OWN.checkout(TAG)} with -DUSE_CPP_RPC=ON, and set {setting} to the folder of that build."
        raise problem("backend-not-ready", "setup", f"No package has TVM's {_PROGRAM} for {platform}.", fix)
    files = {_PROGRAM: programs[0]} | {f"{LIBRARIES}/{it.name}": it for it in OWN.optional_library("lib*.so", platform)}
    return [Payload(name, path, sha256_of(path), path.stat().st_size, name == _PROGRAM) for name, path in files.items()]


@contextlib.contextmanager
def _tracker(
    port: int, key: str, context: Context, *, own_server: bool
) -> Iterator[tuple[int, concurrent.futures.Future[None]]]:
    toolkit = installs.supplied() or installs.STOCK
    toolkit.ensure(context)
    news: queue.SimpleQueue[int | None] = queue.SimpleQueue()

    def log(line: str) -> None:
        if listening := re.fullmatch(r"The tracker listens on port (\d+)", line):
            news.put(int(listening[1]))
        else:
            context.log(line)

    def run() -> None:
        argv: commands.Argv = [toolkit.python, "-I", _SERVERS, str(port), *([key] if own_server else [])]
        variables = {**commands.inherited_environment(), **OFFLINE}
        raise _ended(
            "The tracker", commands.run(argv, Context(log, context.stop), timeout=math.inf, env=variables).tail
        )

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        running.add_done_callback(lambda _: news.put(None))
        try:
            if (found := news.get()) is None:
                running.result()
            yield found or port, running
        finally:
            context.stop.set()


def _advise(port: int, key: str) -> None:
    print(_ADVICE.format(port=port, key=key, python=(installs.supplied() or installs.STOCK).python), flush=True)


def _ended(what: str, tail: list[str]) -> Problem:
    fix = "If the lines below say that a port is taken, give --port another, or 0 for a free one."
    return problem("rpc-failed", "setup", f"{what} stopped.", fix, tail[-6:])


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
