"""The web server that `up` starts: `python -m edgeweb.launch.server FD`, where FD is a listening socket."""

import logging
import socket
import sys

import uvicorn

from edgeweb.launch.programs import use_our_settings

_SHUTDOWN_SECONDS = 3


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        from edgeweb.jobs import events  # Models can be imported only once Django is set up.

        events.close_all()
        await super().shutdown(sockets)


def serve(listener: socket.socket) -> None:
    use_our_settings()
    # Django logs every 503 as an error, but from /healthz it is the ordinary "not yet".
    logging.getLogger("django.request").addFilter(lambda record: getattr(record, "status_code", None) != 503)
    config = uvicorn.Config(
        "edgeweb.asgi:application",
        lifespan="on",
        ws="none",
        # An access log would record sign-in links.
        access_log=False,
        log_config=None,
        server_header=False,
        # Longer than clients keep an idle connection, so that none is closed under a request.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    _Server(config).run(sockets=[listener])


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
