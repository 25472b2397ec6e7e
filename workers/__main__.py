"""The worker's own commands. `edgeweb` starts them as a program, so that the server imports no worker code."""

import argparse
import sys

from edgeweb.common.config import WORKER
from edgeweb.common.findings import Problem, in_words
from workers.host.context import Context
from workers.toolkits.programs import REDIS

_LASTING_PROBLEM = 2


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m workers")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser("run", help="join this host and its devices to a server")
    run.add_argument("--virtual", action="append", default=[], metavar="SOC:OS")
    install = commands.add_parser("install", help="install toolkits ahead of their first use")
    install.add_argument("backends", nargs="*")
    install.add_argument("--boards", action="store_true")
    commands.add_parser("doctor", help="say what is ready and what is missing").add_argument(
        "--json", action="store_true"
    )
    rpc = commands.add_parser("rpc", help="serve a device that the caller holds to TVM's RPC")
    rpc.add_argument("device")
    rpc.add_argument("--ssh", default="", help="the address of a board that is reached over SSH")
    for name, kind in (("--team", str), ("--port", int), ("--key", str)):
        rpc.add_argument(name, type=kind, required=True)
    commands.add_parser("provide", help="print a program's path").add_argument("program", choices=["redis"])
    return parser


def _run(arguments: argparse.Namespace, context: Context) -> int:
    if arguments.command in ("run", "rpc"):
        WORKER.check()
    # Imported by need: `up` waits for `provide`, which should not wait for Celery.
    match arguments.command:
        case "provide":
            print(REDIS.ensure(context))
        case "run":
            from workers.service import serve

            serve(arguments.virtual)
        case "install":
            from workers.install import install

            install(arguments.backends, context, boards=arguments.boards)
        case "rpc":
            from workers.rpc import serve_device

            serve_device(arguments.device, arguments.ssh, arguments.team, arguments.port, arguments.key, context)
        case "doctor":
            from workers.doctor import run_checks

            checks = run_checks(context)
            print(checks.model_dump_json(indent=2) if arguments.json else checks)
            return 0 if checks.ok else 1
    return 0


def main() -> int:
    try:
        return _run(_parser().parse_args(), Context(lambda line: print(line, file=sys.stderr, flush=True)))
    except Problem as failure:
        print(in_words(failure.findings), file=sys.stderr)
        return _LASTING_PROBLEM
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
