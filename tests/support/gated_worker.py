"""The real worker, which stops as a stage begins for as long as its home has the file `gate-STAGE`."""

import contextlib
import sys
import time

from edgeweb.common import environment
from workers.__main__ import main
from workers.attempts.attempt import Attempt

_stage = Attempt.stage


@contextlib.contextmanager
def gated(attempt, name, context=None):
    with _stage(attempt, name, context) as step:
        gate = environment.home() / f"gate-{name}"
        while gate.exists():
            gate.with_suffix(".reached").touch()
            time.sleep(0.01)
        yield step


if __name__ == "__main__":
    Attempt.stage = gated
    sys.exit(main())
