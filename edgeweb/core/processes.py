"""Child processes that cannot outlive their parent. Linux only."""

import contextlib
import ctypes
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any

_PR_SET_PDEATHSIG = 1


def spawn(
    argv: Sequence[str | os.PathLike[str]], *, orphan_signal: int = signal.SIGKILL, **options: Any
) -> subprocess.Popen[bytes]:
    """Starts a program as the leader of a new process group.

    The kernel sends it `orphan_signal` when the calling *thread* ends, so call this from one that outlives it.
    """
    prctl = ctypes.CDLL(None).prctl
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.Popen(
        argv, start_new_session=True, preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, int(orphan_signal)), **options
    )


def end(process: subprocess.Popen[bytes], grace_seconds: float = 0) -> None:
    """Asks a spawned program to stop, then kills whatever is left of its group."""
    if grace_seconds and process.poll() is None:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(grace_seconds)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
