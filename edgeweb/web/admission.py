"""Lets a burst of submissions in a few at a time, in the order of their arrival.

With a thread each, they would share the interpreter with whichever holds the database's lock, and stretch its
transaction to the length of the burst. Workers' heartbeats would wait behind them all, until their leases lapsed.
"""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

_AT_ONCE = 4
_SUBMITS = re.compile(r"/api/v1/(jobs|jobs/\d+/rerun|sweeps)")


@sync_and_async_middleware
def few_submissions_at_once(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    """Middleware that limits concurrent submissions.

    Django has read the body by now, so a slow sender blocks nobody.
    """
    if not iscoroutinefunction(get_response):
        return get_response
    places = asyncio.Semaphore(_AT_ONCE)

    async def admit(request: HttpRequest) -> Any:
        if request.method != "POST" or not _SUBMITS.fullmatch(request.path_info):
            return await get_response(request)
        async with places:
            return await get_response(request)

    return admit
