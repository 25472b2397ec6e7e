"""The administrator's OpenEmbedded and Yocto SDKs.

Their setup scripts are not run: those would hand the cross compiler to the tools that a build makes for this machine.
"""

import re
from pathlib import Path

from workers.host import commands
from workers.host.supplies import PathSetting
from workers.toolchains.gcc import Gcc

SDKS = PathSetting("EDGEWEB_OE_SDK", "OpenEmbedded SDK", "sysroots/*/usr/bin/*-linux/*-linux-g++")


def supplied() -> list[Gcc]:
    return [read(folder) for folder in SDKS.folders()]


def read(folder: Path) -> Gcc:
    cxx = min(folder.glob(SDKS.marker))
    cc = cxx.with_name(f"{cxx.name.removesuffix('g++')}gcc")
    tools = cxx.parents[3]
    sysroots = [path for path in sorted((folder / "sysroots").iterdir()) if path != tools and _glibc_of(path)]
    if not sysroots:
        raise SDKS.wrong(f"{folder}, which has no sysroot with glibc's headers")
    version = commands.output_of([cc, "-dumpfullversion"])
    if not version:
        fix = "Run the SDK's installer again on this machine: an SDK does not work once it is moved or copied."
        raise SDKS.wrong(f"{folder}, whose compiler does not start", fix=fix)
    glibc = _glibc_of(sysroots[0])
    return Gcc(
        name=f"{cc.name} {version} with glibc {glibc}",
        abi=cc.name.partition("-")[0],
        cc=cc,
        cxx=cxx,
        flags=(f"--sysroot={sysroots[0]}",),
        version=version,
        glibc=glibc,
        sysroot=sysroots[0],
    )


def _glibc_of(sysroot: Path) -> str:
    header = sysroot / "usr/include/features.h"
    text = header.read_text(errors="replace") if header.is_file() else ""
    found = re.search(r"^#\s*define\s+__GLIBC_MINOR__\s+(\d+)", text, re.MULTILINE)
    return f"2.{found[1]}" if found else ""
