"""Reads adb's list of devices, and says what to do about each state in it."""

import re
from dataclasses import dataclass

from edgeweb.protocol.devices import DeviceState, Transport

_STATES = "device|offline|unauthorized|authorizing|connecting|no permissions|recovery|sideload|rescue|bootloader"
# A serial number may hold spaces, and so may the text that follows "no permissions".
_LINE = re.compile(rf"(.+?)\s+({_STATES}|detached|host|unknown)(?:\s+(.*))?")
_DETAIL = re.compile(r"\b(usb|model|transport_id):(\S+)")
_BARE_USB_PORT = re.compile(r"\d+-[\d.]+(?= |$)")

NOT_ANSWERING = "adb lists it, but it does not answer. Reconnect it, and restart it if that does not help."
_NOT_BOOTED: tuple[DeviceState, str] = "unusable", "It is in {state} mode. Restart it into its normal system."
_CONNECTING: tuple[DeviceState, str] = "offline", "adb is connecting to it. If that takes long, reconnect it."
_ADVICE: dict[str, tuple[DeviceState, str]] = {
    "unauthorized": (
        "unauthorized",
        "Unlock the device and allow USB debugging for this computer. If no prompt shows, revoke the USB debugging "
        "authorisations in its developer options and reconnect it.",
    ),
    "no permissions": (
        "unauthorized",
        "The worker's user may not open this USB device. Install Android's udev rules (android-sdk-platform-tools-"
        "common on Debian and Ubuntu), add the user to the plugdev group, log in again and reconnect the device.",
    ),
    "offline": (
        "offline",
        "Check its power and its cable or network, then run `adb reconnect offline` on the worker's machine.",
    ),
    "detached": ("offline", "It was released from adb. Run `adb attach` on the worker's machine."),
    **dict.fromkeys(("authorizing", "connecting"), _CONNECTING),
    **dict.fromkeys(("recovery", "sideload", "rescue", "bootloader"), _NOT_BOOTED),
}


@dataclass(frozen=True)
class Listing:
    serial: str
    state: str
    usb_port: str = ""
    model: str = ""
    transport_id: str = ""

    @property
    def place(self) -> tuple[str, str]:
        """Identifies the device across restarts, and tells apart even two boards with one serial number."""
        return self.serial, self.usb_port

    @property
    def selector(self) -> str:
        return f"host:transport-id:{self.transport_id}" if self.transport_id else f"host:transport:{self.serial}"

    @property
    def features_request(self) -> str:
        device = f"host-transport-id:{self.transport_id}" if self.transport_id else f"host-serial:{self.serial}"
        return f"{device}:features"

    @property
    def transport(self) -> Transport:
        if re.fullmatch(r"emulator-\d+", self.serial):
            return "virtual"
        return "network" if not self.usb_port and (":" in self.serial or "._tcp" in self.serial) else "usb"

    def trouble(self) -> tuple[DeviceState, str]:
        """Returns the state to report and advice for the user, for any adb state but "device"."""
        state, advice = _ADVICE.get(self.state, ("unusable", "adb gives its state as {state}. Restart it."))
        return state, advice.format(state=self.state)


def parse(text: str) -> list[Listing]:
    listings = []
    for line in text.split("\n"):
        if found := _LINE.fullmatch(line.strip()):
            serial, state, rest = found.groups("")
            details = dict(_DETAIL.findall(rest))
            # adb's libusb backend gives the port without a label.
            bare_port = _BARE_USB_PORT.match(rest)
            usb_port = details.get("usb", bare_port[0] if bare_port else "")
            model = details.get("model", "").replace("_", " ")
            listings.append(Listing(serial, state, usb_port, model, details.get("transport_id", "")))
    return listings
