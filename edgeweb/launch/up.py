"""`edgeweb up`: Redis, the server and a worker on this machine, kept running until a signal stops them."""

import contextlib
import socket
from collections.abc import Sequence

from edgeweb.common import environment
from edgeweb.common.config import SERVER, WorkerSettings
from edgeweb.common.home import LocalServer
from edgeweb.common.variables import check
from edgeweb.launch import claims, private_redis, sharing
from edgeweb.launch.children import Child
from edgeweb.launch.programs import module_argv, server_environment, worker_environment
from edgeweb.launch.supervision import Stopped, Ticker, published, wait_until_healthy


def run(port: int, boards: Sequence[str], shared_on: str | None = None) -> None:
    _check_settings()
    ticker = Ticker()
    with contextlib.suppress(Stopped), contextlib.ExitStack() as held:
        held.enter_context(claims.home_lock())
        listeners = held.enter_context(claims.listening(shared_on or claims.HOST, port))
        port = listeners[0].getsockname()[1]
        url = f"http://{claims.HOST}:{port}"
        own_redis = not SERVER.broker_url
        search = held.enter_context(private_redis.searching()) if own_redis else None

        from edgeweb.launch import database  # Django loads slowly, so the search for Redis runs beside it.

        tokens = database.prepare(local_worker=True)
        children = [_server(listeners, shared_on)]
        if tokens.worker:
            children.append(_worker(url, tokens.worker, boards))
        if search:
            while search.poll() is None:
                ticker.tick()
            children.insert(0, held.enter_context(private_redis.child(private_redis.found_by(search))))
        # They stop in reverse order, so the worker can still report what it was doing.
        for child in children:
            held.callback(child.stop)

        shared_urls = sharing.urls(shared_on, port) if shared_on else []
        held.enter_context(published(LocalServer(url=url, token=tokens.admin, shared_url=next(iter(shared_urls), ""))))
        wait_until_healthy(url, children, ticker, but=[] if tokens.worker else ["worker"])
        public_url = SERVER.public_url or url
        _announce(url, public_url + database.sign_in_link(), shared_urls)
        while True:
            ticker.tick(children)


def _check_settings() -> None:
    """Checks the server's and the worker's settings together, before the database is migrated."""
    set_here = (WorkerSettings.url, WorkerSettings.token)
    check(each for each in (*SERVER.variables(), *WorkerSettings.variables()) if each not in set_here)


def _server(listeners: Sequence[socket.socket], shared_on: str | None) -> Child:
    descriptors = tuple(listener.fileno() for listener in listeners)
    hosts = [*SERVER.allowed_hosts, *(sharing.hosts(shared_on) if shared_on else ())]
    variables = server_environment() | {"EDGEWEB_ALLOWED_HOSTS": " ".join(hosts)}
    argv = module_argv("edgeweb.launch.server", *map(str, descriptors))
    return Child("server", argv, variables, grace_seconds=5, pass_fds=descriptors)


def _worker(url: str, token: str, boards: Sequence[str]) -> Child:
    argv = module_argv("workers", "run", *(f"--virtual={board}" for board in boards))
    variables = worker_environment(EDGEWEB_URL=url, EDGEWEB_WORKER_TOKEN=token, EDGEWEB_HOME=str(environment.home()))
    return Child("worker", argv, variables, grace_seconds=10, lasting_status=2)


def _announce(url: str, link: str, shared_urls: Sequence[str]) -> None:
    text = f"edgeweb is running at {url}. Sign in with this link, which works once:\n\n  {link}\n"
    if shared_urls:
        text += (
            f"\nTeammates reach it at {' or '.join(shared_urls)}, and must sign in.\n"
            "`edgeweb manage add_member NAME default` prints a link for one of them.\n"
            "This is plain HTTP: others on the network can read passwords and models, so share only on one you trust.\n"
        )
    print(text, flush=True)
