"""Two servers with separate homes behind Caddy, on PostgreSQL, SeaweedFS and Valkey, with two workers."""

import contextlib
import os
import secrets
import shutil
import ssl
from pathlib import Path
from unittest.mock import patch

import certifi
import psycopg

from edgeweb.sdk.client import Client
from tests.support import postgresql
from tests.support.boards import free_port
from tests.support.lab import Lab
from tests.support.production import Launched
from tests.support.services import Caddy, SeaweedFS, Valkey
from tests.support.waiting import alive, wait_until

LEASE_SECONDS = 15


class Server(Launched):
    """It listens on an address of its own, as on another machine, and keeps its port when it is started again."""

    def __init__(self, host, env):
        super().__init__("serve", f"--host={host}", "--processes=2", env=env)
        self.port = free_port()
        self.address = f"{host}:{self.port}"

    def lose(self):
        """Kills it, and erases its disk."""
        started = self.descendants()
        self.process.kill()
        self.process.wait()
        wait_until(lambda: not alive(started), "its web processes to die")
        self.client.http.close()
        shutil.rmtree(self.home)

    def files(self):
        return {path.name for path in self.home.rglob("*") if path.is_file()}


class Cluster(Lab):
    """Its commands, its `client` and its workers all go through the proxy. Each worker has a board."""

    def __init__(self):
        super().__init__(["arm64:linux"], ["arm64:linux"], lease_seconds=LEASE_SECONDS)
        self._held = contextlib.ExitStack()

    def start(self):
        enter, port = self._held.enter_context, free_port()
        self.url = f"https://{Caddy.host}:{port}"
        self.database = enter(postgresql.running())
        self.bucket, self.redis = enter(SeaweedFS(self.folder / "bucket")), enter(Valkey(self.folder / "redis"))
        self.variables = {
            "DATABASE_URL": self.database("edgeweb"),
            "EDGEWEB_PUBLIC_URL": self.url,
            "EDGEWEB_SECRET_KEY": secrets.token_urlsafe(50),
            "EDGEWEB_LEASE_SECONDS": str(LEASE_SECONDS),
            **self.bucket.variables,
            **self.redis.variables,
        }
        self.servers = [Server(host, self.variables) for host in ("127.0.0.11", "127.0.0.12")]
        for server in self.servers:
            self._held.callback(server.close)
            server.launch()  # Together, on an empty database.
        for server in self.servers:
            server.wait_until_announced()
        proxy = enter(Caddy(self.folder / "proxy", port, [server.address for server in self.servers]))
        usual = Path(os.environ.get("SSL_CERT_FILE") or certifi.where())
        authorities = self.folder / "authorities.pem"
        authorities.write_text(f"{usual.read_text()}\n{proxy.authority.read_text()}")
        self.trust = ssl.create_default_context(cafile=proxy.authority)
        self.token = self.manage("add_member", "kim", "default", "--role=admin", "--token")
        access = {"SSL_CERT_FILE": str(authorities), "no_proxy": f"127.0.0.1,{Caddy.host}"}
        self.env |= access | {"EDGEWEB_URL": self.url, "EDGEWEB_TOKEN": self.token}
        with patch.dict(os.environ, access):
            self.client = Client(self.url, self.token)
        self._held.callback(self.client.http.close)
        return self

    def close(self):
        for host in self.hosts:
            host.stop()
        self._held.close()
        super().close()

    @property
    def output(self):
        return "".join(server.output for server in self.servers)

    def manage(self, *args):
        return self.servers[0].manage(*args)

    def sql(self, query, *values):
        with psycopg.connect(self.variables["DATABASE_URL"]) as database:
            rows = database.execute(query, values)
            return rows.fetchall() if rows.description else []

    def leader(self):
        """The server that holds the scheduler's lease, if any does."""
        names = self.sql(
            "SELECT server.details->>'name' FROM web_lease lead JOIN web_lease server USING (holder) "
            "WHERE lead.name = 'scheduler' AND server.name <> lead.name AND lead.until > now()"
        )
        return next((server for server in self.servers for (name,) in names if name.endswith(str(server.home))), None)
