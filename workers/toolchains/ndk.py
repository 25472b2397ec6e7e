"""The administrator's Android NDK."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common import environment
from edgeweb.common.units import version_key
from workers.host.supplies import MissingRequirement, NotReady, PathSetting
from workers.toolchains.base import Toolchain

NDK = PathSetting(
    "EDGEWEB_ANDROID_NDK",
    "Android NDK",
    "toolchains/llvm/prebuilt/linux-*/bin/clang",
    "Download the NDK, r26 or later, from developer.android.com/ndk",
    ("ANDROID_NDK_ROOT", "ANDROID_NDK_HOME", "ANDROID_NDK"),
)
ABIS = {"aarch64": "arm64-v8a", "x86_64": "x86_64"}

_API_SETTING = "EDGEWEB_ANDROID_API"
_DEFAULT_API, _OLDEST_API, _OLDEST_NDK = 28, 21, 26
# Android 15 brought kernels with 16 KB pages, which load nothing that is aligned to less. r28 made this the default.
_PAGE_FLAGS = ("-Wl,-z,max-page-size=16384", "-Wl,-z,common-page-size=16384")


@dataclass(frozen=True, kw_only=True)
class Ndk(Toolchain):
    folder: Path
    api: int

    @property
    def cxx_libraries(self) -> Sequence[str]:
        return ("-lc++_static", "-lc++abi", "-llog")

    def cmake_options(self, folder: Path) -> list[str]:
        return [
            f"-DCMAKE_TOOLCHAIN_FILE={self.folder / 'build/cmake/android.toolchain.cmake'}",
            f"-DANDROID_ABI={ABIS[self.abi]}",
            f"-DANDROID_PLATFORM=android-{self.api}",
            "-DANDROID_STL=c++_static",
            "-DANDROID_SUPPORT_FLEXIBLE_PAGE_SIZES=ON",
            *(f"-DCMAKE_{kind}_LINKER_FLAGS={' '.join(self.link_flags)}" for kind in ("EXE", "SHARED", "MODULE")),
        ]


def require(abi: str) -> Ndk:
    folder, api = NDK.require(), _api_level()
    clang = next(folder.glob(NDK.marker))
    return Ndk(
        name=f"Android NDK {_revision(folder)} for {ABIS[abi]}, API {api}",
        abi=abi,
        cc=clang,
        cxx=clang.with_name("clang++"),
        flags=(f"--target={abi}-linux-android{api}",),
        link_flags=_PAGE_FLAGS,
        folder=folder,
        api=api,
    )


def _revision(folder: Path) -> str:
    properties = folder / "source.properties"
    text = properties.read_text(errors="replace") if properties.is_file() else ""
    found = re.search(r"^Pkg\.Revision\s*=\s*(\S+)", text, re.MULTILINE)
    if found is None:
        raise NDK.wrong(f"{folder}, whose source.properties gives no revision")
    if version_key(found[1]) < (_OLDEST_NDK,):
        raise NDK.wrong(
            f"{folder}, which is release {found[1]}", fix=f"{NDK.source}, and set {NDK.setting} to its folder."
        )
    return found[1]


def _api_level() -> int:
    text = environment.text(_API_SETTING) or str(_DEFAULT_API)
    if re.fullmatch(r"[0-9]{2}", text) and int(text) >= _OLDEST_API:
        return int(text)
    fix = f"Set it to an API level from {_OLDEST_API} on, or unset it."
    raise NotReady(MissingRequirement(f"{_API_SETTING} is set to {text!r}.", fix, mistake=True))
