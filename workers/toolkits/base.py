"""A toolkit is a pinned set of packages, installed in the worker's own folder on first use."""

import abc
import time
from collections.abc import Sequence
from pathlib import Path

from edgeweb.common import environment
from edgeweb.common.findings import Problem, unexplained
from workers.cache.entries import digest, remove_tree
from workers.host import commands
from workers.host.context import Context
from workers.host.locks import locked

_INSTALL_SECONDS = 3600
_COMPLETE = ".complete"


class Toolkit(abc.ABC):
    name: str

    @abc.abstractmethod
    def pins(self) -> object:
        """Everything that decides what gets installed."""

    @abc.abstractmethod
    def install(self, folder: Path, context: Context) -> None: ...

    @property
    def needs(self) -> Sequence["Toolkit"]:
        """The toolkits that must be installed first."""
        return ()

    @property
    def key(self) -> str:
        return f"{self.name}-{digest(self.pins())[:12]}"

    @property
    def folder(self) -> Path:
        return environment.toolkits() / self.key

    @property
    def installed(self) -> bool:
        return (self.folder / _COMPLETE).exists()

    @property
    def installed_with_needs(self) -> bool:
        return self.installed and all(toolkit.installed_with_needs for toolkit in self.needs)

    def ensure(self, context: Context) -> Path:
        for toolkit in self.needs:
            toolkit.ensure(context)
        try:
            if not self.installed:
                self._install_once(context)
        except OSError as error:
            raise self.install_failed([str(error)]) from error
        return self.folder

    def _install_once(self, context: Context) -> None:
        """Installs in place, since environments record their own path, and marks completion last."""
        with locked(environment.toolkits() / "locks" / self.key, context, f"another install of {self.name}"):
            if not self.installed:
                context.log(f"Installing the toolkit {self.name}; this happens once")
                started = time.monotonic()
                remove_tree(self.folder)
                self.folder.mkdir(parents=True)
                try:
                    self.install(self.folder, context)
                    (self.folder / _COMPLETE).touch()
                except BaseException:
                    remove_tree(self.folder)
                    raise
                context.log(f"Installed {self.name} in {time.monotonic() - started:.0f} s")

    def run_installer(self, argv: commands.Argv, context: Context) -> None:
        finished = commands.run(argv, context, timeout=_INSTALL_SECONDS)
        if finished.status != 0:
            raise self.install_failed(finished.tail[-8:])

    def install_failed(self, evidence: list[str]) -> Problem:
        return unexplained(
            "toolkit-install-failed",
            "setup",
            f"The worker could not install the toolkit {self.name}.",
            f"Check that the worker can reach its package registries and that {environment.toolkits()} is writable "
            "and has free space, then run the job again. `edgeweb install` on the worker shows the same steps.",
            evidence,
        )
