"""Toolkits of native programs and libraries, from conda-forge."""

import functools
import json
import platform
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeweb.common import environment
from workers.host.context import Context
from workers.toolkits.base import Toolkit

CONDA_PLATFORMS = {"aarch64": "linux-aarch64", "x86_64": "linux-64"}
LOCKS = Path(__file__).with_name("locks") / "conda"

_PINS = Path(__file__).with_name("pins") / "conda.toml"
_INSTALLER = Path(__file__).with_name("conda_installer.py")


@dataclass(frozen=True)
class CondaToolkit(Toolkit):
    name: str  # That of its table in pins/conda.toml, and of its lock.

    @property
    def specs(self) -> list[str]:
        return list(_declared()[self.name]["specs"])

    @property
    def files_from(self) -> str:
        """The conda platform whose packages are only unpacked, for files that never run here. Usually empty."""
        return str(_declared()[self.name].get("files_from", ""))

    @property
    def lock(self) -> Path:
        return LOCKS / f"{self.name}.json"

    def version_of(self, package: str) -> str:
        return next(spec.partition("=")[2] for spec in self.specs if spec.startswith(f"{package}="))

    def pins(self) -> object:
        return [package["sha256"] for package in self._locked_packages()] or self.specs

    def install(self, folder: Path, context: Context) -> None:
        packages = self._locked_packages()
        if not packages:
            context.log(f"{self.name} has no lock for {platform.machine()}, so conda-forge's index gives the hashes")
        with tempfile.NamedTemporaryFile("w", suffix=".json") as request:
            json.dump({"specs": self.specs, "packages": packages}, request)
            request.flush()
            downloads = environment.toolkits() / "conda-cache"
            self.run_installer([sys.executable, "-I", _INSTALLER, folder, downloads, request.name], context)

    def _locked_packages(self) -> list[dict[str, Any]]:
        return _platforms_in(self.lock).get(self.files_from or CONDA_PLATFORMS.get(platform.machine(), ""), [])


def all_toolkits() -> list[CondaToolkit]:
    return [CondaToolkit(name) for name in _declared()]


@functools.cache
def _declared() -> dict[str, dict[str, Any]]:
    return tomllib.loads(_PINS.read_text())


@functools.cache
def _platforms_in(lock: Path) -> dict[str, list[dict[str, Any]]]:
    return dict(json.loads(lock.read_text())["platforms"])
