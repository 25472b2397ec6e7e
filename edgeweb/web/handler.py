"""Django's ASGI handler, changed to run all of a request's middleware and its view in one turn of one thread.

Every view is synchronous, and only a stream's body is not. Django's own handler would still change between the event
loop and the thread for each step, which costs more than a worker's message itself.
"""

import functools

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase

from edgeweb.web.lanes import Lanes


class Handler(ASGIHandler):
    def __init__(self) -> None:
        super().__init__()
        self._lanes = Lanes()

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        respond = functools.partial(sync_to_async(self.get_response), request)
        return await self._lanes.run(request.method, request.path_info, respond)
