"""Commands that ask the server what it has."""

from argparse import Namespace
from typing import Any, get_args

from edgeweb.cli import exits
from edgeweb.cli.output import terminal
from edgeweb.cli.output.terminal import styled, table
from edgeweb.common.units import format_size
from edgeweb.protocol.backends import BackendInfo, Option, Part, Readiness
from edgeweb.protocol.devices import Platform
from edgeweb.sdk.connection import connected


def sign_in(options: Namespace) -> int:
    with connected() as client:
        terminal.report(client.create("/sign-in-links"), lambda link: str(link["url"]), as_json=options.json)
    return exits.OK


def devices(options: Namespace) -> int:
    with connected() as client:
        terminal.report(client.get("/devices"), _devices, as_json=options.json)
    return exits.OK


def backends(options: Namespace) -> int:
    with connected() as client:
        terminal.report(client.get("/backends"), _backends, as_json=options.json)
    return exits.OK


def _devices(found: list[dict[str, Any]]) -> str:
    if not found:
        return (
            "Your team has no devices. Attach one to a worker by adb, "
            "or ask the server's administrator to grant you one."
        )
    rows = [
        [
            device["id"],
            device["name"],
            styled(device["state"], "green" if device["state"] == "online" else "yellow"),
            device["kind"],
            device["soc"] or device["chip"] or "unknown",
            str(Platform.model_validate(device)) if device["os"] else "",
            "" if device["free_bytes"] is None else format_size(device["free_bytes"]),
            device["worker"],
        ]
        for device in found
    ]
    listing = table(rows, headings=["ID", "NAME", "STATE", "KIND", "SOC", "SYSTEM", "FREE", "WORKER"])
    return "\n\n".join([listing, *(f"{device['id']}: {device['advice']}" for device in found if device["advice"])])


def _backends(found: list[dict[str, Any]]) -> str:
    if not found:
        return "This server has no worker that offers a backend. Start one with `edgeweb worker`, with a valid token."
    return "\n\n".join(_backend(BackendInfo.model_validate(backend)) for backend in found)


def _backend(backend: BackendInfo) -> str:
    rows = [
        *(row for part in get_args(Part) for row in _part(backend, part)),
        ("Workloads", ", ".join(workload.id for workload in backend.workloads)),
        ("Formats", ", ".join(backend.formats)),
        ("Precisions", ", ".join(backend.precisions)),
        ("SoCs", ", ".join(backend.socs)),
        *(("Option", _option(option)) for option in backend.options),
    ]
    details = table([["", styled(label, "dim"), text] for label, text in rows])
    return f"{styled(backend.id, 'bold')}: {backend.description}\n{details}"


def _part(backend: BackendInfo, part: Part) -> list[tuple[str, str]]:
    general, cases = getattr(backend, part), [case for case in backend.cases if case.part == part]
    if general is None or all(case.ready for case in cases):
        return [(part.capitalize(), _readiness(general) if general else "none")]
    return [(part.capitalize(), f"{case.name}: {_readiness(case)}") for case in cases]


def _readiness(readiness: Readiness) -> str:
    if readiness.ready:
        return styled("ready", "green")
    return f"{styled('not ready', 'red')}: {readiness.missing} {readiness.fix}"


def _option(option: Option) -> str:
    values = {"bool": "true|false", "int": "N", "choice": "|".join(option.choices)}[option.type]
    return f"{option.name}={values} (default {str(option.default).lower()}): {option.help}"
