"""Finding the device that a command names."""

import socket
from typing import Any

from edgeweb.common.findings import problem
from edgeweb.common.socs import HOST_SOC
from edgeweb.sdk.client import Client


def require_online(client: Client, name: str) -> dict[str, Any]:
    device = next((each for each in client.get("/devices") if name in (each["id"], each["address"])), None)
    if device is None and name == HOST_SOC:
        hosts = [each for each in client.get("/devices") if each["soc"] == HOST_SOC]
        device = next((each for each in hosts if each["name"] == socket.gethostname()), next(iter(hosts), None))
    if device is None:
        cause = f"Your team has no device {name!r}."
        raise problem("unknown-device", "request", cause, "`edgeweb devices` lists their ids.")
    if device["state"] != "online":
        fix = device["advice"] or "Attach it, and start its worker."
        raise problem("device-unavailable", "device", f"{device['name']} is {device['state']}.", fix)
    return dict(device)
