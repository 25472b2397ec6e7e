"""The one way in which a worker runs a program to its end."""

import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from edgeweb.common import processes
from workers.host.context import Context
from workers.host.output import Finished, Lines

Argv = Sequence[str | Path]

_POLL_SECONDS = 0.1
_NOT_STARTED = 127


def run(
    argv: Argv,
    context: Context,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    pass_fds: Sequence[int] = (),
    watch: Callable[[int], None] | None = None,
    ends_by_itself: bool = False,
) -> Finished:
    """Streams the program's output to the log, and leaves nothing of its process group behind.

    `watch` is called now and then with the program's process id, and may raise to end it.
    """
    context.check()
    lines = Lines(context.log)
    try:
        process = processes.spawn(
            argv,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=inherited_environment() if env is None else env,
            cwd=cwd,
            pass_fds=pass_fds,
            orphan_signal=None if ends_by_itself else signal.SIGKILL,
        )
    except OSError as error:
        lines.feed(f"{argv[0]}: {error.strerror}".encode())
        return lines.finish(_NOT_STARTED)

    def on_wait() -> None:
        context.check()
        if watch:
            watch(process.pid)

    with process:
        try:
            in_time = _relay(process, lines, time.monotonic() + timeout, on_wait)
        finally:
            processes.end(process)
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    return lines.finish(status, timed_out=not in_time)


def output_of(argv: Argv, *, timeout: float = 20) -> str | None:
    """What a short program prints, or None if it fails."""
    printed: list[str] = []
    return "\n".join(printed) if run(argv, Context(printed.append), timeout=timeout).status == 0 else None


def inherited_environment() -> dict[str, str]:
    """The worker's environment without its credentials, for trusted tools that need proxies and mirrors."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("EDGEWEB_", "DATABASE_URL"))}


def _relay(process: subprocess.Popen[bytes], lines: Lines, deadline: float, on_wait: Callable[[], None]) -> bool:
    assert process.stdout
    pipe = select.poll()
    pipe.register(process.stdout, select.POLLIN)
    while time.monotonic() < deadline:
        on_wait()
        if exited := process.poll() is not None:
            # A background child can hold the pipe open, and write to it, long after the program itself has gone.
            processes.end(process)
        if not pipe.poll(0 if exited else _POLL_SECONDS * 1000):
            if exited:
                return True
        elif data := os.read(process.stdout.fileno(), 65_536):
            lines.feed(data)
        else:
            try:
                process.wait(_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                continue
            return True
    return False
