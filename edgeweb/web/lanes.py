"""Lets workers' messages and submissions run a few at a time, with a lane for each kind.

Hundreds of running threads share one interpreter so badly that all of them time out and are sent again. A request that
waits here takes no turn, and no flood of log batches or submissions can delay a heartbeat. Django has read its body by
now, so a slow sender blocks nobody, and Django cancels it if its sender gives up.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

Value = TypeVar("Value")

# The places in each lane, by the pattern of its routes.
_PLACES = {
    r"worker/advert": 8,
    r"worker/tasks/\d+/claim": 2,
    r"worker/tasks/\d+/progress": 2,
    r"worker/tasks/\d+/finish": 4,
    r"jobs|jobs/\d+/rerun|sweeps": 4,
}


class Lanes:
    def __init__(self) -> None:
        self._lanes = {re.compile(f"/api/v1/({routes})"): asyncio.Semaphore(n) for routes, n in _PLACES.items()}

    async def run(self, method: str | None, path: str, work: Callable[[], Awaitable[Value]]) -> Value:
        lane = next((lane for routes, lane in self._lanes.items() if routes.fullmatch(path)), None)
        if method != "POST" or lane is None:
            return await work()
        await lane.acquire()
        # A thread cannot be cancelled, so it keeps its place until it ends.
        running = asyncio.ensure_future(work())
        running.add_done_callback(lambda _: lane.release())
        return await asyncio.shield(running)
