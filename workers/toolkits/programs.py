"""The native programs that edgeweb itself needs."""

import re
from pathlib import Path

from edgeweb.common.config import WorkerSettings
from edgeweb.common.units import version_key
from workers.host.commands import output_of
from workers.toolkits.conda import CondaToolkit
from workers.toolkits.native import NativeProgram


class _Redis(NativeProgram):
    def suits(self, program: Path) -> bool:
        # Kombu uses ZRANGE BYSCORE, which came with 6.2.
        version = re.search(r"v=([\d.]+)", output_of([program, "--version"]) or "")
        return bool(version and version_key(version[1]) >= (6, 2))


# Valkey speaks Redis's protocol, and is under the BSD licence, which Redis 8 is not.
REDIS = _Redis("valkey-server", WorkerSettings.redis_server, CondaToolkit("valkey"), other_commands=("redis-server",))
BUBBLEWRAP = NativeProgram("bwrap", WorkerSettings.bwrap, CondaToolkit("bubblewrap"))
