"""Provides a compiler and a simulator for Hexagon that need no Hexagon SDK."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from workers.devices.virtual.debian import DebianToolkit
from workers.host import commands
from workers.host.context import Context
from workers.toolkits.base import Toolkit
from workers.toolkits.pip_locks import pins_file
from workers.toolkits.python import PythonToolkit, SandboxMounts

# Zig's compiler is the one packaged clang that brings a C library for Hexagon.
_ZIG = PythonToolkit("zig", (pins_file("zig"),), "import ziglang")
_QEMU = DebianToolkit("qemu-hexagon", ("qemu-user-static",))
_BUILD_SECONDS = 1800


def _zig_program() -> Path:
    return _ZIG.site_packages / "ziglang/zig"


class _CLibrary(Toolkit):
    """Zig's C library for Hexagon, built ahead of time. Zig would build it into a cache that a sandbox cannot keep."""

    name = "hexagon-libc"

    @property
    def needs(self) -> Sequence[Toolkit]:
        return [_ZIG]

    def pins(self) -> object:
        return _ZIG.key

    def install(self, folder: Path, context: Context) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as work:
            Path(work, "main.c").write_text("int main(void) { return 0; }\n")
            variables = commands.inherited_environment() | {"ZIG_GLOBAL_CACHE_DIR": work, "ZIG_LOCAL_CACHE_DIR": work}
            argv: commands.Argv = [_zig_program(), "cc", "-target", "hexagon-linux-musl", "-O2", "-g0", "main.c"]
            finished = commands.run(argv, context, timeout=_BUILD_SECONDS, env=variables, cwd=Path(work))
            if finished.status != 0:
                raise self.install_failed(finished.tail[-8:])
            for path in (*Path(work).glob("o/*/crt1.o"), *Path(work).glob("o/*/lib*.a")):
                shutil.copy(path, folder)


def compiler(*, for_simulator: bool) -> SandboxMounts:
    toolkits = (_ZIG, _CLibrary()) if for_simulator else (_ZIG,)
    variables = {"EDGEWEB_ZIG": str(_zig_program()), "EDGEWEB_HEXAGON_LIBRARIES": str(_CLibrary().folder)}
    return SandboxMounts(tuple(each.folder for each in toolkits), variables, toolkits, [each.key for each in toolkits])


def simulator() -> SandboxMounts:
    program = _QEMU.folder / "usr/bin/qemu-hexagon-static"
    return SandboxMounts((_QEMU.folder,), {"EDGEWEB_QEMU_HEXAGON": str(program)}, (_QEMU,))
