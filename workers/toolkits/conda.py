"""Toolkits of native programs and libraries, from conda-forge."""

import sys
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common import environment
from workers.host.context import Context
from workers.toolkits.base import Toolkit

_INSTALLER = Path(__file__).with_name("conda_installer.py")


@dataclass(frozen=True)
class CondaToolkit(Toolkit):
    name: str
    specs: tuple[str, ...]
    # Set to unpack just the named packages of that conda platform, for files that are never run on this machine.
    files_from: str = ""

    def pins(self) -> object:
        return [self.specs, self.files_from]

    def install(self, folder: Path, context: Context) -> None:
        downloads = environment.toolkits() / "conda-cache"
        self.run_installer([sys.executable, "-I", _INSTALLER, folder, downloads, self.files_from, *self.specs], context)
