"""File locks, which hold between threads and between workers, and which a crash releases."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from edgeweb.common import environment, processes
from edgeweb.common.config import WORKER
from edgeweb.common.findings import problem
from workers.host.context import Context


@contextlib.contextmanager
def locked(path: Path, context: Context, waiting_for: str, *, shared: bool = False) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        announced = False
        while True:
            try:
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if not announced:
                    context.log(f"Waiting for {waiting_for}")
                    announced = True
                context.sleep(0.05)
        yield


def own_folder(folder: Path) -> contextlib.AbstractContextManager[None]:
    folder.mkdir(parents=True, exist_ok=True)
    fix = "Stop it, or give this one its own EDGEWEB_HOME."
    taken = problem("home-in-use", "setup", f"Another worker is using {folder}.", fix)
    return processes.sole_use(folder / "lock", taken)


@contextlib.contextmanager
def using_processors(context: Context) -> Iterator[None]:
    """Takes the shared lock of exports and compiles, which may overlap each other but not a timed run here."""
    with _processors(context, "a timed run on this machine to finish", shared=True):
        yield


@contextlib.contextmanager
def quiet_machine(context: Context) -> Iterator[None]:
    """Takes the exclusive lock of a timed run on this machine, so that no compile disturbs its times."""
    with _processors(context, "this machine's exports and compiles to finish", shared=False):
        yield


@contextlib.contextmanager
def _processors(context: Context, waiting_for: str, *, shared: bool) -> Iterator[None]:
    folder = WORKER.processor_locks or environment.toolkits() / "locks"
    with contextlib.ExitStack() as held:
        # Whoever waits keeps the turnstile, so that a stream of compiles cannot starve a timed run.
        with locked(folder / "turnstile", context, waiting_for):
            held.enter_context(locked(folder / "processors", context, waiting_for, shared=shared))
        yield
