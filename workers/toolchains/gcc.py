"""GCC for Linux: this machine's own, and the packaged cross compiler."""

import functools
import platform
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.config import WORKER
from workers.host import commands
from workers.host.context import Context
from workers.toolchains.base import Toolchain
from workers.toolkits.conda import CONDA_PLATFORMS, CondaToolkit

_CXX_BESIDE = {"gcc": "g++", "clang": "clang++", "cc": "c++"}


@dataclass(frozen=True, kw_only=True)
class Gcc(Toolchain):
    version: str = ""
    glibc: str = ""  # That of its sysroot.
    sysroot: Path | None = None
    # For a compiler whose C++ library is newer than the target's.
    static_cxx: bool = False

    @property
    def cxx_libraries(self) -> Sequence[str]:
        # Hidden, so that a library which needs the system's own does not get parts of this one.
        return (
            ("-l:libstdc++.a", "-Wl,--exclude-libs,libstdc++.a", "-shared-libgcc") if self.static_cxx else ("-lstdc++",)
        )

    def cmake_options(self, folder: Path) -> list[str]:
        file = folder / "toolchain.cmake"
        file.write_text(self.toolchain_file())
        return [f"-DCMAKE_TOOLCHAIN_FILE={file}"]

    def toolchain_file(self) -> str:
        values = {
            "SYSTEM_NAME": "Linux",
            "SYSTEM_PROCESSOR": self.abi,
            "C_COMPILER": self.cc,
            "CXX_COMPILER": self.cxx,
            "SYSROOT": self.sysroot or "",
            "FIND_ROOT_PATH_MODE_PROGRAM": "NEVER",
            **{f"FIND_ROOT_PATH_MODE_{kind}": "ONLY" for kind in ("LIBRARY", "INCLUDE", "PACKAGE")},
            # Otherwise installing edits or relinks each library, which a cross build cannot always do.
            "BUILD_WITH_INSTALL_RPATH": "ON",
        }
        if self.static_cxx:
            values |= {f"{kind}_LINKER_FLAGS_INIT": "-static-libstdc++" for kind in ("EXE", "SHARED", "MODULE")}
        return "".join(f"set(CMAKE_{name} [[{value}]])\n" for name, value in values.items())


def cross_toolkit(abi: str) -> CondaToolkit:
    """GCC with an old sysroot, so that what it builds starts on old boards too."""
    return CondaToolkit(f"gcc-{abi}")


def cross_tool(abi: str, tool: str, context: Context) -> Path:
    return cross_toolkit(abi).ensure(context) / "bin" / f"{triple_of(abi)}-{tool}"


def cross(abi: str) -> Gcc:
    toolkit, triple = cross_toolkit(abi), triple_of(abi)
    version, glibc = (toolkit.version_of(f"{package}_{CONDA_PLATFORMS[abi]}") for package in ("gxx_impl", "sysroot"))
    return Gcc(
        name=f"GCC {version} for {abi} with glibc {glibc}",
        abi=abi,
        cc=toolkit.folder / "bin" / f"{triple}-gcc",
        cxx=toolkit.folder / "bin" / f"{triple}-g++",
        toolkit=toolkit,
        version=version,
        glibc=glibc,
        sysroot=toolkit.folder / triple / "sysroot",
        static_cxx=True,
    )


def native(*, needs_cxx: bool = False) -> Gcc:
    """Returns a compiler for programs that run on this machine: its own if possible, which saves a download."""
    found = shutil.which("cc")
    # A compiler is often installed without the C library's headers, or without its C++ half.
    cc = WORKER.cc or (found and Path("/usr/include/stdio.h").exists() and Path(found))
    if not cc or (needs_cxx and not _cxx_beside(cc).exists()):
        return cross(platform.machine())
    # A program that is built here may need this machine's glibc.
    name = f"{banner_of(cc)}, with glibc {platform.libc_ver()[1]}"
    return Gcc(name=name, abi=platform.machine(), cc=cc, cxx=_cxx_beside(cc))


@functools.cache
def banner_of(program: Path) -> str:
    return (commands.output_of([program, "--version"]) or program.name).splitlines()[0]


def _cxx_beside(cc: Path) -> Path:
    word = next((word for word in _CXX_BESIDE if word in cc.name), None)
    return cc.with_name(cc.name.replace(word, _CXX_BESIDE[word]) if word else "c++")


def triple_of(abi: str) -> str:
    return f"{abi}-conda-linux-gnu"
