"""Commands about the team's models."""

from argparse import Namespace
from typing import Any

from edgeweb.cli import exits
from edgeweb.cli.output import terminal
from edgeweb.common.findings import problem
from edgeweb.common.units import format_size
from edgeweb.sdk.connection import connected


def models(options: Namespace) -> int:
    with connected() as client:
        found = client.get("/model-versions", name=options.name, search=options.search)
    if options.name and not (found or options.search):
        raise problem(
            "not-found", "request", f"Your team has no model {options.name!r}.", "`edgeweb models` lists them."
        )
    nothing = "No model matches." if options.search else "No models yet. `edgeweb deploy` adds one."
    terminal.report(found, lambda _: _listing(found) if found else nothing, as_json=options.json)
    return exits.OK


def _listing(versions: list[dict[str, Any]]) -> str:
    rows = [
        [
            version["name"],
            f"v{version['version']}",
            version["inspection"]["description"] if version["inspection"] else version["status"],
            format_size(version["size"]),
            " ".join(version["notes"].split())[:60],
        ]
        for version in versions
    ]
    headings = ["NAME", "VERSION", "FORMAT", "SIZE", "NOTES"]
    return terminal.table(rows, headings)
