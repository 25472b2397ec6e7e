"""Keeps one listed board connected and described, and says what to do when it is not."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from edgeweb.protocol.devices import DeviceReport, DeviceState
from workers.devices import description, identity
from workers.devices.base import Device, DeviceEndpoint, LinkLost
from workers.devices.ssh.connection import Connection, prepare_folder
from workers.devices.ssh.link import SshLink
from workers.devices.ssh.settings import CLIENT, KEY, KNOWN_HOSTS, Address, Settings
from workers.host.context import Context

REFRESH_SECONDS = 20.0
RETRY_SECONDS = 3.0
# A server shuts out an address whose logins fail in quick succession.
REFUSED_RETRY_SECONDS = 20.0

_PIN = (
    "Read /etc/ssh/ssh_host_ed25519_key.pub on the board's own console, and put it after `{name} ` on a line of the "
    f"file that {KNOWN_HOSTS} names. ssh does not see a line that begins with a byte order mark."
)
# Advice for each pattern in ssh's error output. The first match is used.
_REFUSALS = {
    "REMOTE HOST IDENTIFICATION HAS CHANGED|REVOKED HOST KEY": (
        "Its host key is not the pinned one, so the worker does not log in. Unless you reinstalled the board, another "
        f"machine may have its address. If you did, delete its old line. {_PIN}"
    ),
    "Host key verification failed": f"Its host key is not pinned, so the worker does not log in. {_PIN}",
    "UNPROTECTED PRIVATE KEY": f"Others may read the file in {KEY}, so ssh ignores it. Run `chmod 600` on it.",
    r"Load key .*: (invalid format|error in libcrypto)": (
        f"ssh cannot read the file in {KEY} as a private key. If an editor has saved it, save it again without a "
        "byte order mark, and with a Unix line ending (LF) on every line, the last included."
    ),
    r"Permission denied \(": (
        f"It does not accept the worker's key. Add the public half of {KEY} to .ssh/authorized_keys in the home of "
        "{user} on the board. The key must have no passphrase, and passwords are never used."
    ),
}
_UNREACHABLE = "Check its power and its network, and that its SSH server runs. The worker keeps trying."


class SshBoard:
    def __init__(self, connection: Connection, on_change: Callable[[], None]) -> None:
        self.address = connection.address
        self._connection = connection
        self._on_change = on_change
        self._endpoint: DeviceEndpoint | None = None

    def endpoints(self) -> list[DeviceEndpoint]:
        """Returns the board's endpoint, or nothing until the first try to connect has ended."""
        return [self._endpoint] if self._endpoint else []

    def keep(self, context: Context) -> None:
        while True:
            try:
                self._follow(context)
            except LinkLost as loss:
                state, advice = _trouble(self.address, str(loss))
                report = description.unavailable(self._last_report(), state, advice)
                self._note(DeviceEndpoint(Device(report, SshLink(self._connection))))
                context.sleep(RETRY_SECONDS if state == "offline" else REFUSED_RETRY_SECONDS)

    @contextlib.contextmanager
    def connected(self, context: Context) -> Iterator[DeviceEndpoint]:
        """Connects to the board for the length of the block, without reconnecting."""
        with self._connection.opened(context):
            yield self._describe(context)

    def _follow(self, context: Context) -> None:
        with self._connection.opened(context) as sleep:
            endpoint = self._describe(context)
            while True:
                self._note(endpoint)
                sleep(REFRESH_SECONDS)
                if endpoint.device.report.state == "online":
                    endpoint = dataclasses.replace(endpoint, device=description.refreshed(endpoint.device, context))
                else:
                    endpoint = self._describe(context)

    def _describe(self, context: Context) -> DeviceEndpoint:
        facts = description.probe(SshLink(self._connection), context)
        hardware_id = identity.from_facts(facts) or identity.from_address(str(self.address), "")
        report = description.describe(facts, hardware_id, str(self.address), "ssh")
        device = Device(report, SshLink(self._connection, facts.get("folder", "")))
        return DeviceEndpoint(description.sensed(device, context), facts.get("boot_id", ""))

    def _last_report(self) -> DeviceReport:
        if self._endpoint:
            return self._endpoint.device.report
        address = str(self.address)
        hardware_id = identity.from_address(address, "")
        return DeviceReport(hardware_id=hardware_id, address=address, transport="ssh", state="offline", name=address)

    def _note(self, endpoint: DeviceEndpoint) -> None:
        self._endpoint = endpoint
        self._on_change()


def boards_of(settings: Settings, folder: Path, on_change: Callable[[], None], context: Context) -> list[SshBoard]:
    program = CLIENT.ensure(context)
    prepare_folder(folder, settings)
    return [SshBoard(Connection(program, folder, address), on_change) for address in settings.boards]


def _trouble(address: Address, said: str) -> tuple[DeviceState, str]:
    for sign, advice in _REFUSALS.items():
        if re.search(sign, said):
            return "unauthorized", advice.format(name=address.pinned_as, user=address.user)
    reason = description.tidy(said.strip().rpartition("\n")[2].removeprefix("ssh: ")).rstrip(".")
    return "offline", f"It cannot be reached over SSH ({reason}). {_UNREACHABLE}"
