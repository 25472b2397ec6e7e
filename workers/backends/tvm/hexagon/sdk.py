"""The administrator's Hexagon SDK, and the launcher's two halves, which are built with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeweb.common.findings import unexplained
from edgeweb.common.units import version_key
from workers.backends.runtime import LIBRARIES, Engine, link_runner
from workers.host import commands
from workers.host.context import Context
from workers.host.supplies import PathSetting
from workers.toolchains.base import Toolchain
from workers.toolkits.base import Toolkit
from workers.toolkits.python import SandboxMounts
from workers.toolkits.supplied import fingerprint

LAUNCHER = Path(__file__).with_name("launcher")
SDK = PathSetting(
    "EDGEWEB_HEXAGON_SDK",
    "Hexagon SDK",
    "tools/HEXAGON_Tools/*/Tools/bin/hexagon-clang",
    "Download the Hexagon SDK, 5 or later, from Qualcomm's Software Center",
    ("HEXAGON_SDK_ROOT",),
)
SKEL = "libedgeweb_skel.so"
_TOOL_SECONDS = 600


@dataclass(frozen=True)
class Sdk:
    folder: Path

    @property
    def clang(self) -> Path:
        return max(self.folder.glob(SDK.marker), key=lambda path: version_key(path.parts[-4]))

    @property
    def includes(self) -> list[str]:
        return [f"-I{self.folder / name}" for name in ("incs", "incs/stddef")]

    def for_linking(self) -> SandboxMounts:
        """Returns the mounts for the SDK's compiler. The DSP's loader is known to accept only that linker's output."""
        return SandboxMounts(
            (self.clang.parents[1],), {"EDGEWEB_HEXAGON_CLANG": str(self.clang)}, identity=fingerprint([self.clang])
        )

    def file(self, *patterns: str) -> Path:
        found = next((path for pattern in patterns for path in sorted(self.folder.glob(pattern), reverse=True)), None)
        if found is None:
            raise SDK.wrong(f"{self.folder}, which has no {patterns[0]}")
        return found

    def builtins(self, version: int) -> list[Path]:
        """The compiler's support routines, which the DSP's own image may lack."""
        return list(self.clang.parents[1].glob(f"target/hexagon/lib/v{version}/G0/pic/libgcc.so"))


@dataclass(frozen=True)
class Launcher(Engine):
    """The runner, with FastRPC's stub in it, and the skel."""

    sdk: Sdk
    version: int
    qaic: Path
    fastrpc: Path  # Only to link against: a device has its own.

    @classmethod
    def of(cls, sdk: Sdk, version: int) -> "Launcher":
        qaic = sdk.file("ipc/fastrpc/qaic/bin/qaic", "ipc/fastrpc/qaic/Ubuntu*/qaic")
        return cls(sdk, version, qaic, sdk.file("ipc/fastrpc/remote/ship/android_aarch64/libcdsprpc.so"))

    @property
    def toolkits(self) -> Sequence[Toolkit]:
        return []

    @property
    def key(self) -> object:
        return [super().key, self.version, fingerprint([self.sdk.clang, self.qaic, self.fastrpc])]

    def dsp_commands(self, folder: Path) -> list[list[str | Path]]:
        skel = [f"-mv{self.version}", "-G0", "-O2", "-fPIC", "-shared", f"-I{folder}", *self.sdk.includes]
        sources = [LAUNCHER / "skel.c", folder / "edgeweb_skel.c"]
        return [
            [self.qaic, "-mdll", "-o", folder, *self.sdk.includes, LAUNCHER / "edgeweb.idl"],
            [self.sdk.clang, *skel, *sources, "-o", folder / LIBRARIES / SKEL],
        ]

    def build(self, folder: Path, driver: Path, toolchain: Toolchain, context: Context) -> None:
        (folder / LIBRARIES).mkdir()
        for argv in self.dsp_commands(folder):
            finished = commands.run(argv, context, timeout=_TOOL_SECONDS)
            if finished.status != 0:
                fix = f"Check that the SDK's tools start on this machine, and that they know v{self.version}."
                cause = f"The Hexagon SDK's {Path(argv[0]).name} could not build the launcher."
                raise unexplained("build-failed", "setup", cause, fix, finished.tail[-10:])
        sources = [LAUNCHER / "engine.c", LAUNCHER / "through_fastrpc.c", folder / "edgeweb_stub.c"]
        linked = [f"-L{self.fastrpc.parent}", "-lcdsprpc", "-ldl"]
        link_runner(folder, driver, [f"-I{folder}", *self.sdk.includes, *sources, *linked], toolchain, context)
