"""The build stage: the runner and every library that it needs on the target."""

from dataclasses import dataclass
from pathlib import Path

from edgeweb.core.deployments import Target
from edgeweb.core.devices import HOST_SOC
from workers.backends import protocol
from workers.backends.base import Backend
from workers.pipeline.attempt import Attempt, Step
from workers.preflight.checks import libc_shortfall
from workers.toolchains import gcc, glibc


@dataclass(frozen=True)
class Built:
    files: dict[str, Path]  # By their path on the device.
    command: list[str]
    versions: dict[str, str]
    carried_libc: str | None = None
    note: str = ""


def build(attempt: Attempt, step: Step, backend: Backend, target: Target) -> Built:
    abi, context = target.platform.abi, step.context
    runtime = backend.runtime(abi)
    own_platforms = [report.platform for report in attempt.inventory.reports() if report.transport == "host"]
    is_native = target.soc == HOST_SOC and target.platform in own_platforms and target.platform.libc == "glibc"
    compiler = gcc.native_compiler(context) if is_native else gcc.cross_compiler(abi, context)
    folder = step.cached(
        attempt.shared_cache,
        "runner",
        [runtime.engine, compiler, target.platform if is_native else abi, [kit.key for kit in runtime.toolkits]],
        lambda folder: runtime.compile_runner(folder / protocol.PROGRAM, compiler, context),
    )
    files = {protocol.PROGRAM: folder / protocol.PROGRAM, **_listed("lib", runtime.libraries.ensure(context))}
    versions = {**runtime.versions, "compiler": compiler.version}
    shortfall = libc_shortfall(files, target.platform)
    if shortfall is None:
        return Built(files, [protocol.PROGRAM, protocol.MANIFEST], versions)

    note = f"The bundle carries its own glibc {glibc.CARRIED_VERSION} and loader: {shortfall}."
    context.log(note)
    folder = step.cached(
        attempt.shared_cache,
        "glibc",
        [glibc.toolkit(abi).key, gcc.cross_toolkit(abi).key],
        lambda folder: glibc.copy_runtime(abi, folder, context),
    )
    loader = [f"glibc/{glibc.LOADERS[abi]}", "--library-path", "glibc"]
    command = [*loader, f"./{protocol.PROGRAM}", protocol.MANIFEST]
    return Built(files | _listed("glibc", folder), command, versions, f"glibc {glibc.CARRIED_VERSION}", note)


def _listed(destination: str, folder: Path) -> dict[str, Path]:
    return {f"{destination}/{path.name}": path for path in sorted(folder.glob("[!.]*"))}
