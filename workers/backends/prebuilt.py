"""Reads the settings that name the administrator's own runtime of a framework, either prebuilt or as source."""

from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.systems import OperatingSystem
from edgeweb.protocol.devices import Platform
from workers.host.supplies import MissingRequirement, NotReady, PathSetting
from workers.preflight import elf
from workers.toolchains import ndk


@dataclass(frozen=True)
class OwnRuntime:
    framework: str
    prefix: str  # Of its settings.
    prebuilt_marker: str
    source_marker: str = ""
    repository: str = ""

    @property
    def source(self) -> PathSetting:
        return PathSetting(f"{self.prefix}_SOURCE", f"{self.framework} source", self.source_marker)

    def prebuilt(self, system: OperatingSystem) -> PathSetting:
        what = f"{self.framework} build for {system.capitalize()}"
        return PathSetting(f"{self.prefix}_PREBUILT_{system.upper()}", what, self.prebuilt_marker)

    def library(self, name: str, platform: Platform, setup: str = "") -> list[Path]:
        """Finds a library in the prebuilt runtime.

        Returns nothing if none is set, and raises if that lacks the library.
        """
        supply, found = self.prebuilt(platform.os), self.optional_library(name, platform, setup)
        if not found and (folder := supply.find(setup)):
            raise supply.wrong(f"{folder}, which has no {name} for {platform.abi}", setup)
        return found

    def optional_library(self, name: str, platform: Platform, setup: str = "") -> list[Path]:
        """Returns each prebuilt library of that name for the platform's ABI.

        An unpacked AAR has copies for four ABIs.
        """
        folders = self.prebuilt(platform.os).folders(setup)
        return [path for folder in folders for path in sorted(folder.rglob(name)) if elf.abi_of(path) == platform.abi]

    def buildable_for_android(self) -> bool:
        """Whether both the source and an NDK are set. Source without an NDK is assumed to be for Linux boards."""
        return bool(self.source.find() and ndk.NDK.find())

    def checkout(self, version: str) -> str:
        return f"`git clone --recursive --branch v{version} {self.repository}`"

    def absent(self, feature: str, system: OperatingSystem, version: str) -> NotReady:
        missing = f"No package has {self.framework} with {feature} for this {system.capitalize()} system."
        fix = (
            f"Get its source with {self.checkout(version)}, and set {self.source.setting} to that folder, or set "
            f"{self.prebuilt(system).setting} to a build of your own."
        )
        return NotReady(MissingRequirement(missing, fix, self.source.setting_line))
