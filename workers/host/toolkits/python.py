"""Toolkits that come from pip, which honours the host's mirrors, constraints and local wheels."""

import shutil
import sys
import tempfile
import venv
import zipfile
from dataclasses import dataclass
from pathlib import Path

from edgeweb.core.findings import Problem
from workers.host.context import Context
from workers.host.toolkits.base import Toolkit

_PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-input")
_ONLY_PINNED_WHEELS = ("--no-deps", "--only-binary=:all:", "--progress-bar=off")
# The environment of every program that imports a framework.
OFFLINE = {"ORT_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
_SITE_PACKAGES = "lib/python{}.{}/site-packages".format(*sys.version_info)


@dataclass(frozen=True)
class PythonToolkit(Toolkit):
    """A virtual environment. Its requirements files list every package, since nothing is resolved."""

    name: str
    requirements: tuple[Path, ...]
    self_test: str  # Python code that must run once the packages are in.
    base: "PythonToolkit | None" = None  # Supplies whatever this one lacks, so that a large framework is stored once.
    fallback_index: str = ""  # Asked only when pip's own indexes lack a package.

    @property
    def layers(self) -> list["PythonToolkit"]:
        return [self, *(self.base.layers if self.base else [])]

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    def version_of(self, package: str) -> str:
        lines = [line for file in self.requirements for line in file.read_text().splitlines()]
        return next(line.partition("==")[2] for line in lines if line.startswith(f"{package}=="))

    def pins(self) -> object:
        files = [file for layer in self.layers for file in layer.requirements]
        return [[file.read_text() for file in files], sys.base_prefix, sys.version_info[:2]]

    def ensure(self, context: Context) -> Path:
        if self.base:
            self.base.ensure(context)
        return super().ensure(context)

    def install(self, folder: Path, context: Context) -> None:
        venv.create(folder, symlinks=True)
        wanted = [f"--requirement={file}" for file in self.requirements]
        install: list[str | Path] = [*_PIP, "--python", self.python, "install", *_ONLY_PINNED_WHEELS, *wanted]
        try:
            self.run_installer(install, context)
        except Problem:
            if not self.fallback_index:
                raise
            self.run_installer([*install, f"--extra-index-url={self.fallback_index}"], context)
        # Written last, or pip would try to remove a base's packages.
        bases = "".join(f"{layer.folder / _SITE_PACKAGES}\n" for layer in self.layers[1:])
        (folder / _SITE_PACKAGES / "bases.pth").write_text(bases)
        self_test = f"import os; os.environ.update({OFFLINE}); {self.self_test}"
        self.run_installer([self.python, "-I", "-c", self_test], context)


@dataclass(frozen=True)
class WheelToolkit(Toolkit):
    """Native files out of a wheel that was built for the target, which may not be this machine."""

    name: str
    requirement: str
    platform: str
    members: tuple[tuple[str, str], ...]  # Path in the wheel, name in the toolkit.

    def pins(self) -> object:
        return [self.requirement, self.platform, self.members]

    def install(self, folder: Path, context: Context) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as download:
            target = ("--platform", self.platform, "--python-version=3.11", "--dest", download)
            self.run_installer([*_PIP, "download", *_ONLY_PINNED_WHEELS, *target, self.requirement], context)
            with zipfile.ZipFile(next(Path(download).glob("*.whl"))) as wheel:
                for member, name in self.members:
                    with wheel.open(member) as source, (folder / name).open("wb") as copy:
                        shutil.copyfileobj(source, copy)
