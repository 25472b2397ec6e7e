"""Threads that run until they are told to stop."""

import contextlib
import threading
import traceback
from collections.abc import Callable
from typing import Concatenate, ParamSpec

from workers.host.context import Context, Stopped

_Arguments = ParamSpec("_Arguments")
_RETRY_SECONDS = 5


class BackgroundThread:
    """Starts `work` with a context that shares the parent's log but has a stop signal of its own."""

    def __init__(
        self,
        name: str,
        work: Callable[Concatenate[Context, _Arguments], None],
        parent: Context,
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> None:
        self._context = Context(parent.log)
        self._thread = threading.Thread(
            target=self._run, args=[lambda: work(self._context, *arguments, **keywords)], name=name, daemon=True
        )
        self._thread.start()

    def stop(self) -> None:
        self._context.stop.set()
        self._thread.join()

    def _run(self, work: Callable[[], None]) -> None:
        with contextlib.suppress(Stopped):
            while True:
                try:
                    return work()
                except Stopped:
                    raise
                except Exception:
                    # A thread that died quietly would leave the worker reporting stale devices for ever.
                    self._context.log(f"{self._thread.name} failed and starts again:\n{traceback.format_exc()}")
                    self._context.sleep(_RETRY_SECONDS)
