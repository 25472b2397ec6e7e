"""What `up` and `serve` share: running children until a signal, and being found by the command line."""

import contextlib
import signal
import time
from collections.abc import Collection, Iterator, Sequence

import httpx

from edgeweb.common import environment
from edgeweb.common.home import LocalServer
from edgeweb.launch.children import Child, say

_TICK_SECONDS = 0.1
_DEATHS_BEFORE_READY = 3
_QUIET_WAIT_SECONDS = 15


class Stopped(Exception):
    """A signal has asked us to stop."""


class Ticker:
    """Paces the loop that keeps child processes running.

    A signal only sets a flag, so that nothing is interrupted halfway. The next tick then raises Stopped.
    """

    def __init__(self) -> None:
        self._signalled = False
        signal.signal(signal.SIGTERM, self._note)
        signal.signal(signal.SIGINT, self._note)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup asks for the opposite.
            signal.signal(signal.SIGHUP, self._note)

    def tick(self, children: Sequence[Child] = ()) -> None:
        if self._signalled:
            raise Stopped
        for child in children:
            child.keep_running()
        time.sleep(_TICK_SECONDS)

    def _note(self, *_: object) -> None:
        self._signalled = True


@contextlib.contextmanager
def published(server: LocalServer) -> Iterator[None]:
    server.save()
    try:
        yield
    finally:
        # Without an address, no command sends the token to whichever program takes the port next.
        if environment.home().exists():
            LocalServer(url="", token=server.token).save()


def wait_until_healthy(url: str, children: Sequence[Child], ticker: Ticker, *, but: Collection[str] = ()) -> None:
    quiet_until, said = time.monotonic() + _QUIET_WAIT_SECONDS, ""
    while True:
        ticker.tick(children)
        for child in children:
            if child.deaths >= _DEATHS_BEFORE_READY:
                raise child.cannot_run()
        missing = ", ".join(part for part in _missing_parts(url) if part not in but)
        if not missing:
            return
        if missing != said and time.monotonic() > quiet_until:
            say(f"Still waiting for: {missing}")
            said = missing


def _missing_parts(url: str) -> list[str]:
    try:
        # It is plain HTTP on loopback, which needs no proxy and no slow loading of certificates.
        parts = httpx.get(f"{url}/healthz", timeout=2, trust_env=False, verify=False).json()
    except (httpx.HTTPError, ValueError):
        return ["server"]
    return [part for part, ready in parts.items() if not ready]
