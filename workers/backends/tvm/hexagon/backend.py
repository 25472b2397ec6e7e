"""TVM on Qualcomm's Hexagon DSP."""

from collections.abc import Sequence
from pathlib import Path

from edgeweb.common import socs
from edgeweb.common.findings import problem
from edgeweb.protocol.backends import BackendInfo, Option
from workers.backends.app_notes import AppNote, BundledJob
from workers.backends.base import Compiled, Destination, Exporter
from workers.backends.qualcomm import fastrpc
from workers.backends.runtime import LIBRARIES, Engine, Libraries, Runtime, link_runner
from workers.backends.tvm import installs, shared
from workers.backends.tvm.hexagon import app_notes, tools
from workers.backends.tvm.hexagon.sdk import LAUNCHER, SDK, SKEL, Launcher, Sdk
from workers.exchange.messages import EXPORTED
from workers.host.context import Context
from workers.host.supplies import require_all
from workers.preflight.needs import Dsp, Needs
from workers.toolchains import choice, gcc
from workers.toolchains.base import Toolchain
from workers.toolkits.base import Toolkit
from workers.toolkits.python import SandboxMounts
from workers.toolkits.supplied import SuppliedFiles

# Those that the wheel's LLVM takes.
VERSIONS = (65, 66, 67, 68, 69, 71, 73, 75, 79, 81)
_VERSION = Option(
    name="hexagon",
    type="choice",
    choices=["chip", *(f"v{version}" for version in VERSIONS)],
    default="chip",
    help="The version to compile for. A chip runs older ones too.",
)
_VECTORS = Option(
    name="hvx",
    type="bool",
    default=False,
    needs_device=True,
    help="Compute floats on the vector unit, from v68 on. The simulator cannot.",
)


class _ThroughQemu(Engine):
    @property
    def toolkits(self) -> Sequence[Toolkit]:
        return []

    def build(self, folder: Path, driver: Path, toolchain: Toolchain, context: Context) -> None:
        link_runner(folder, driver, [LAUNCHER / "engine.c", LAUNCHER / "through_qemu.c", "-ldl"], toolchain, context)


class TvmHexagon(shared.TvmBackend):
    profile_files = ()

    def describe(self) -> BackendInfo:
        description = "Runs on the Hexagon DSP of a Qualcomm phone, or on a simulator that checks only the outputs."
        chips = [soc for soc in socs.catalogue() if soc.hexagon in VERSIONS]
        info = shared.accelerated(
            "tvm-hexagon", "TVM Hexagon", description, "a Hexagon DSP", chips, [_VERSION, _VECTORS]
        )
        return info.model_copy(update={"precisions": ["fp32"], "abis": ["aarch64"], "systems": ["android"]})

    def exporter(self, destination: Destination) -> Exporter:
        simulated, sdk = destination.place == "simulator", SDK.find()
        helpers = Sdk(sdk).for_linking() if sdk and not simulated else tools.compiler(for_simulator=simulated)
        options = {"hexagon": _version(destination), "hvx": destination.options[_VECTORS.name], "simulated": simulated}
        return shared.exporter("workers.backends.tvm.hexagon.exporter", options, installs.STOCK, helpers, tunes=False)

    def runtime(self, destination: Destination) -> Runtime:
        version = _version(destination)
        versions = {"hexagon": f"v{version}"}
        if destination.place == "simulator":
            return Runtime(engine=_ThroughQemu(), toolchain=gcc.native(), libraries=[], versions=versions, timed=False)
        require_all(SDK.require, lambda: choice.for_system(destination.platform))
        sdk = Sdk(SDK.require())
        builtins = SuppliedFiles(f"hexagon-v{version}", {path.name: path for path in sdk.builtins(version)})
        runtime = Runtime(
            engine=Launcher.of(sdk, version),
            toolchain=choice.for_system(destination.platform),
            libraries=[Libraries(builtins, licensed_from=f"target/hexagon/lib/v{version}/G0/pic of the Hexagon tools")],
            versions={**versions, "hexagon tools": sdk.clang.parts[-4]},
        )
        return fastrpc.reaching_the_dsp(runtime, "android", [LIBRARIES, EXPORTED])

    def needs(self, model: Compiled, destination: Destination) -> Needs:
        skel = "" if destination.place == "simulator" else SKEL
        dsp = Dsp(files=[f"{LIBRARIES}/*", model.main], skel=skel, takes_older_code=True)
        return Needs(dsp=dsp, memory_bytes=model.path.stat().st_size)

    def app_note(self, job: BundledJob, destination: Destination) -> AppNote:
        return app_notes.note(job, destination, _version(destination))

    def simulator(self, precision: str) -> SandboxMounts:
        return tools.simulator()


def _version(destination: Destination) -> int:
    chosen = str(destination.options[_VERSION.name])
    newest = destination.soc.hexagon or VERSIONS[-1]
    version = newest if chosen == "chip" else int(chosen.removeprefix("v"))
    if version > newest:
        cause = f"{destination.soc.id} has a Hexagon v{newest}, which cannot load code for v{version}."
        raise problem("bad-option", "request", cause, f"Leave hexagon out, or use v{newest} or an older one.")
    return version
