"""`edgeweb up`: Redis, the server and a worker on this machine, kept running until a signal stops them."""

import contextlib
import signal
import socket
import time
from collections.abc import Sequence

import httpx

from edgeweb.core import environment
from edgeweb.core.client import Client
from edgeweb.core.home import LocalServer
from edgeweb.launch import claims, private_redis
from edgeweb.launch.children import Child, say
from edgeweb.launch.programs import module_argv, server_environment, worker_environment

_TICK_SECONDS = 0.1
_DEATHS_BEFORE_READY = 3
_QUIET_WAIT_SECONDS = 15


class _Stopped(Exception):
    """A signal has asked `up` to stop."""


class _Clock:
    """Signals only set a flag, so that nothing is interrupted halfway; `up` stops at its next tick."""

    def __init__(self) -> None:
        self._signalled = False
        signal.signal(signal.SIGTERM, self._note)
        signal.signal(signal.SIGINT, self._note)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup asks for the opposite.
            signal.signal(signal.SIGHUP, self._note)

    def tick(self, children: Sequence[Child] = ()) -> None:
        if self._signalled:
            raise _Stopped
        for child in children:
            child.keep_running()
        time.sleep(_TICK_SECONDS)

    def _note(self, *_: object) -> None:
        self._signalled = True


def run(port: int, boards: Sequence[str]) -> None:
    clock = _Clock()
    with contextlib.suppress(_Stopped), contextlib.ExitStack() as held:
        held.enter_context(claims.home_lock())
        listener = held.enter_context(claims.listen(port))
        url = f"http://{claims.HOST}:{listener.getsockname()[1]}"
        own_redis = not environment.text("EDGEWEB_BROKER_URL")
        search = held.enter_context(private_redis.searching()) if own_redis else None

        from edgeweb.launch import database  # Django loads slowly, so the search for Redis runs beside it.

        tokens = database.prepare()
        children = [_server(listener), _worker(url, tokens.worker, boards)]
        if search:
            while search.poll() is None:
                clock.tick()
            children.insert(0, held.enter_context(private_redis.child(private_redis.found_by(search))))
        # They stop in reverse order, so the worker can still report what it was doing.
        for child in children:
            held.callback(child.stop)

        LocalServer(url=url, token=tokens.admin).save()
        # Without an address, no command sends the token to whichever program takes the port next.
        held.callback(_forget_address, tokens.admin)
        _announce(Client(url, tokens.admin), children, clock)
        while True:
            clock.tick(children)


def _server(listener: socket.socket) -> Child:
    argv = module_argv("edgeweb.launch.server", str(listener.fileno()))
    return Child("server", argv, server_environment(), grace_seconds=5, pass_fds=(listener.fileno(),))


def _worker(url: str, token: str, boards: Sequence[str]) -> Child:
    argv = module_argv("workers", "run", *(f"--virtual={board}" for board in boards))
    variables = worker_environment(EDGEWEB_URL=url, EDGEWEB_WORKER_TOKEN=token, EDGEWEB_HOME=str(environment.home()))
    return Child("worker", argv, variables, grace_seconds=10, lasting_status=2)


def _announce(client: Client, children: Sequence[Child], clock: _Clock) -> None:
    """Waits until a job could run, and prints the sign-in link."""
    quiet_until, said = time.monotonic() + _QUIET_WAIT_SECONDS, ""
    with client.http:
        while True:
            clock.tick(children)
            for child in children:
                if child.deaths >= _DEATHS_BEFORE_READY:
                    raise child.cannot_run()
            missing = _missing_parts(client)
            if not missing:
                break
            if missing != said and time.monotonic() > quiet_until:
                say(f"Still waiting for: {missing}")
                said = missing
        link = client.post("/sign-in-links")["url"]
    print(f"edgeweb is running at {client.url}. Sign in with this link, which works once:\n\n  {link}\n", flush=True)


def _missing_parts(client: Client) -> str:
    try:
        parts = client.http.get(f"{client.url}/healthz", timeout=2).json()
    except (httpx.HTTPError, ValueError):
        return "server"
    return ", ".join(part for part, ready in parts.items() if not ready)


def _forget_address(token: str) -> None:
    if environment.home().exists():
        LocalServer(url="", token=token).save()
