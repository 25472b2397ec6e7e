"""A Valkey or Redis that only this user can reach: a socket in a private folder, no TCP, and nothing on disk."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from edgeweb.common import home, processes
from edgeweb.common.findings import problem
from edgeweb.launch.children import Child
from edgeweb.launch.programs import module_argv, worker_environment


@contextlib.contextmanager
def searching() -> Iterator[subprocess.Popen[bytes]]:
    """Finds or installs the program in the background."""
    argv = module_argv("workers", "provide", "redis")
    with processes.spawn(argv, env=worker_environment(), stdout=subprocess.PIPE) as search:
        try:
            yield search
        finally:
            processes.end(search, grace_seconds=2)


def found_by(search: subprocess.Popen[bytes]) -> str:
    program = search.communicate()[0].decode().strip()
    if search.returncode != 0 or not program:
        raise problem(
            "no-redis",
            "setup",
            "edgeweb found neither Valkey nor Redis, and could not install Valkey.",
            "Install Valkey (the package valkey-server) or Redis 6.2 or later (redis-server), or set "
            "EDGEWEB_BROKER_URL to one that is running.",
        )
    return program


@contextlib.contextmanager
def child(program: str) -> Iterator[Child]:
    socket = home.redis_socket()
    _make_private(socket.parent)
    log = home.prepare() / "redis.log"
    log.write_bytes(b"")
    options = {
        "port": "0",
        "unixsocket": str(socket),
        "unixsocketperm": "700",
        "dir": str(socket.parent),
        "save": "",
        "appendonly": "no",
        "logfile": str(log),
        "loglevel": "warning",
    }
    argv = [program, *(word for name, value in options.items() for word in (f"--{name}", value))]
    try:
        # Redis refuses to start under a locale that the machine lacks.
        yield Child("Redis server", argv, {"LC_ALL": "C"}, grace_seconds=2, log=log)
    finally:
        with contextlib.suppress(OSError):
            socket.parent.rmdir()


def _make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise problem(
            "home-unusable",
            "setup",
            f"edgeweb cannot make the private folder {folder}: {error.strerror}.",
            "Remove what is there, or set EDGEWEB_HOME to another folder.",
        ) from error
