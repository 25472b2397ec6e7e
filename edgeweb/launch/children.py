"""Programs that `up` and `serve` keep running."""

import contextlib
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgeweb.common import processes
from edgeweb.common.findings import Problem, problem

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 30.0
_STEADY_AFTER_SECONDS = 30


def say(text: str) -> None:
    # After a hang-up there is no terminal to write to, and the children must still be stopped.
    with contextlib.suppress(OSError):
        print(text, file=sys.stderr, flush=True)


@dataclass
class Child:
    name: str
    argv: Sequence[str]
    environment: Mapping[str, str]
    grace_seconds: float
    pass_fds: tuple[int, ...] = ()
    log: Path | None = None  # Where the program writes, if not to our stderr.
    lasting_status: int | None = None  # By this exit status the program says that a restart would not help.

    deaths: int = field(default=0, init=False)  # Since it last ran steadily.
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _started_at: float = field(default=0, init=False)
    _due_at: float = field(default=0, init=False)

    def keep_running(self) -> None:
        """Starts the program when it is due, and notices its death. Never blocks."""
        now = time.monotonic()
        if self._process is None:
            if now >= self._due_at:
                self._start()
                self._started_at = now
            return
        status = self._process.poll()
        if status is None:
            return
        self.stop()
        if status == self.lasting_status:
            raise self.cannot_run()
        self.deaths = 1 if now > self._started_at + _STEADY_AFTER_SECONDS else self.deaths + 1
        pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(self.deaths - 1, 16), _LONGEST_PAUSE_SECONDS)
        self._due_at = now + pause
        ending = f"exited with status {status}" if status >= 0 else f"ended by signal ({signal.strsignal(-status)})"
        say(f"The {self.name} {ending}; starting it again in {pause:g} s")

    def ask_to_stop(self) -> None:
        if self._process:
            self._process.terminate()

    def stop(self) -> None:
        if self._process:
            processes.end(self._process, self.grace_seconds)
            self._process = None

    def cannot_run(self) -> Problem:
        evidence = self.log.read_text(errors="replace").splitlines()[-5:] if self.log and self.log.exists() else []
        return problem(
            "cannot-start",
            "setup",
            f"The {self.name} cannot run, so edgeweb has stopped.",
            f"Fix what it reported {f'in {self.log}' if self.log else 'above'}, and start edgeweb again.",
            evidence,
        )

    def _start(self) -> None:
        # Our stdout carries the sign-in link and nothing else.
        self._process = processes.spawn(self.argv, env=self.environment, pass_fds=self.pass_fds, stdout=sys.stderr)
