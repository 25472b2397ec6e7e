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


REDIS = _Redis("redis-server", WorkerSettings.redis_server, CondaToolkit("redis", ("redis-server=8.8.0",)))
BUBBLEWRAP = NativeProgram("bwrap", WorkerSettings.bwrap, CondaToolkit("bubblewrap", ("bubblewrap=0.11.1",)))
