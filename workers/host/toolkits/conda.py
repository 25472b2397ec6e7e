"""Toolkits of native programs and libraries, from conda-forge."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from edgeweb.core import environment
from workers.host.context import Context
from workers.host.toolkits.base import Toolkit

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


@dataclass(frozen=True)
class Program:
    """A program that is taken from the worker's settings, else from the host, else from a toolkit."""

    command: str
    setting: str
    toolkit: CondaToolkit

    def present(self) -> Path | None:
        found = environment.path(self.setting) or shutil.which(self.command)
        if found and (environment.text(self.setting) or self.suits(Path(found))):
            return Path(found)
        return self.toolkit.folder / "bin" / self.command if self.toolkit.installed else None

    def suits(self, program: Path) -> bool:
        """Whether the host's own copy will do."""
        return True

    def ensure(self, context: Context) -> Path:
        return self.present() or self.toolkit.ensure(context) / "bin" / self.command
