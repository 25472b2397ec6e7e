"""Commands that act on this machine instead of talking to a server. They need Linux."""

import sys
from argparse import Namespace

from edgeweb.cli import exits
from edgeweb.common.findings import problem
from edgeweb.launch import programs


def up(options: Namespace) -> int:
    require_linux("up")
    from edgeweb.launch.up import run

    run(options.port, options.virtual, options.share)
    return exits.OK


def serve(options: Namespace) -> int:
    require_linux("serve")
    from edgeweb.launch.serve import run

    run(options.host, options.port, options.processes)
    return exits.OK


def worker(options: Namespace) -> int:
    require_linux("worker")
    settings = {"EDGEWEB_URL": options.url} if options.url else {}
    settings |= {"EDGEWEB_DEVICES_ONLY": "1"} if options.devices_only else {}
    programs.become_worker_program(["run", *(f"--virtual={board}" for board in options.virtual)], **settings)


def doctor(options: Namespace) -> int:
    require_linux("doctor")
    programs.become_worker_program(["doctor", *(["--json"] if options.json else [])])


def install(options: Namespace) -> int:
    require_linux("install")
    programs.become_worker_program(["install", *options.backends, *(["--boards"] if options.boards else [])])


def manage(options: Namespace) -> int:
    require_linux("manage")
    from django.core.management import execute_from_command_line

    programs.use_our_settings()
    execute_from_command_line(["edgeweb manage", *options.arguments])
    return exits.OK


def require_linux(command: str) -> None:
    if sys.platform != "linux":
        raise problem(
            "needs-linux",
            "setup",
            f"`edgeweb {command}` runs only on Linux.",
            "Run it on a Linux machine. From here, set EDGEWEB_URL and EDGEWEB_TOKEN to use that machine's server.",
        )
