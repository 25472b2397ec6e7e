"""A GNU C library to carry to devices whose own is too old, or is not glibc at all."""

import shutil
from pathlib import Path

from edgeweb.common.findings import problem
from workers.host import commands
from workers.host.context import Context
from workers.toolchains import gcc
from workers.toolkits.conda import CondaToolkit

# New enough for every runtime that a backend ships. The check stage verifies that for each bundle.
CARRIED_VERSION = "2.34"
LOADERS = {"aarch64": "ld-linux-aarch64.so.1", "x86_64": "ld-linux-x86-64.so.2"}
C_LIBRARIES = ("libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0")
GCC_LIBRARIES = ("libstdc++.so.6", "libgcc_s.so.1")


def toolkit(abi: str, version: str = CARRIED_VERSION) -> CondaToolkit:
    return CondaToolkit(f"glibc-{abi}-{version}")


def copy_runtime(abi: str, folder: Path, context: Context, version: str = CARRIED_VERSION) -> None:
    """Writes the loader, the C library and the C++ library to `folder`, without their debug symbols."""
    system = toolkit(abi, version).ensure(context) / gcc.triple_of(abi) / "sysroot" / "lib64"
    compiler = gcc.cross_toolkit(abi).ensure(context) / "lib" / "gcc" / gcc.triple_of(abi)
    sources = [system / name for name in (LOADERS[abi], *C_LIBRARIES)]
    sources += [next(compiler.glob(f"*/{name}")) for name in GCC_LIBRARIES]
    copies = [shutil.copyfile(source, folder / source.name) for source in sources]
    finished = commands.run([gcc.cross_tool(abi, "strip", context), "--strip-debug", *copies], context, timeout=120)
    if finished.status != 0:
        raise problem(
            "toolkit-damaged",
            "setup",
            f"The worker could not prepare glibc {version} for {abi}.",
            "Check the worker's free space. Then delete its gcc and glibc toolkits, which it will install again.",
            finished.tail,
        )
    (folder / LOADERS[abi]).chmod(0o755)
