"""The boards that the administrator lists, and the two files that decide whom the worker trusts."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edgeweb.common.config import WORKER, WorkerSettings
from edgeweb.common.findings import Problem, problem
from edgeweb.common.variables import Variable
from workers.toolkits.conda import CondaToolkit
from workers.toolkits.native import NativeProgram

BOARDS = WorkerSettings.ssh_boards.name
KEY, KNOWN_HOSTS = WorkerSettings.ssh_key, WorkerSettings.ssh_known_hosts
CLIENT = NativeProgram("ssh", WorkerSettings.ssh, CondaToolkit("openssh"))

_USUAL_PORT = 22
_ADDRESS = re.compile(r"(\w[\w.-]{0,63})@(?:(\w[\w.-]{0,252})|\[([0-9A-Fa-f:.]{2,45})\])(?::(\d{1,5}))?", re.ASCII)


@dataclass(frozen=True)
class Address:
    user: str
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = _ADDRESS.fullmatch(text)
        if not found or not 0 < (port := int(found[4] or _USUAL_PORT)) < 65_536:
            raise _mistake(f"{BOARDS} lists {text!r}.", "Write each board as USER@HOST or USER@HOST:PORT.")
        return cls(found[1], (found[2] or found[3]).lower(), port)

    @property
    def pinned_as(self) -> str:
        """Its name in a file of known hosts."""
        return self.host if self.port == _USUAL_PORT else f"[{self.host}]:{self.port}"

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.user}@{host}" + ("" if self.port == _USUAL_PORT else f":{self.port}")


@dataclass(frozen=True)
class Settings:
    boards: list[Address]
    key: Path
    known_hosts: Path


def read() -> Settings | None:
    """Returns the SSH settings, or None if no board is listed."""
    boards = list(dict.fromkeys(map(Address.parse, WORKER.ssh_boards)))
    if not boards:
        return None
    key = _file(KEY, "a private key without a passphrase, such as `ssh-keygen -t ed25519 -N '' -f FILE` makes")
    return Settings(boards, key, _file(KNOWN_HOSTS, "a file of the boards' host keys, which may be empty at first"))


def _file(variable: Variable[Path | None], wanted: str) -> Path:
    setting, path = variable.name, variable.value
    if path and os.access(path, os.R_OK) and path.is_file():
        return path
    cause = f"{setting} names {path}, which the worker cannot read." if path else f"{BOARDS} is set without {setting}."
    raise _mistake(cause, f"Set {setting} to {wanted}.")


def _mistake(cause: str, fix: str) -> Problem:
    return problem("bad-setting", "setup", cause, fix)
