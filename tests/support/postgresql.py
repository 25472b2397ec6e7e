"""A PostgreSQL server of the tests' own, from conda-forge, on a private socket."""

import contextlib
import os
import pwd
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

import psycopg

from edgeweb.common import processes
from tests.support.waiting import wait_until
from workers.host.context import Context
from workers.toolkits.conda import CondaToolkit

_TOOLKIT = CondaToolkit("postgresql")


@contextlib.contextmanager
def running():
    """Gives a function that makes an empty database and returns its DATABASE_URL."""
    with tempfile.TemporaryDirectory(prefix="edgeweb-pg-") as name:
        folder, options = Path(name), {"cwd": name}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root, and no other user can reach root's toolkits.
            toolkit = folder / "toolkit"
            toolkit.mkdir()
            _TOOLKIT.install(toolkit, Context())
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        else:
            toolkit = _TOOLKIT.ensure(Context())
        initdb = [toolkit / "bin/initdb", "data", "--username=edgeweb", "--auth=trust", "--encoding=UTF8"]
        subprocess.run([*initdb, "--no-locale", "--no-sync"], check=True, **options)
        argv = [toolkit / "bin/postgres", "-D", "data", "-k", folder, "--listen_addresses=", "--fsync=off"]
        server = processes.spawn(argv, orphan_signal=signal.SIGQUIT, **options)
        try:
            address = f"postgres://edgeweb@{quote(name, safe='')}"
            with wait_until(lambda: _connect(server, address), "PostgreSQL") as connection:

                def new_database(database):
                    connection.execute(f"CREATE DATABASE {database}")
                    return f"{address}/{database}"

                yield new_database
        finally:
            server.send_signal(signal.SIGINT)
            processes.end(server, grace_seconds=30)


def _connect(server, address):
    assert server.poll() is None, "PostgreSQL did not start"
    with contextlib.suppress(psycopg.OperationalError):
        return psycopg.connect(f"{address}/postgres", autocommit=True)
    return None
