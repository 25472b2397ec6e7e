"""The build stage: the runner and every library that it needs on the target."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgeweb.core.deployments import Target
from edgeweb.core.devices import HOST_SOC
from workers.backends import protocol
from workers.backends.base import Runtime
from workers.pipeline.attempt import Attempt, Step
from workers.preflight.checks import libc_shortfall
from workers.toolchains import gcc, glibc


@dataclass(frozen=True)
class Built:
    files: dict[str, Path]  # By their path on the device.
    command: list[str]
    versions: dict[str, str]
    settings: Sequence[tuple[str, str]]
    carried_libc: str | None = None
    note: str = ""


def build(attempt: Attempt, step: Step, runtime: Runtime, target: Target) -> Built:
    abi, context = target.platform.abi, step.context
    own_platforms = [report.platform for report in attempt.inventory.reports() if report.transport == "host"]
    is_native = target.soc == HOST_SOC and target.platform in own_platforms and target.platform.libc == "glibc"
    compiler = gcc.native_compiler(context) if is_native else gcc.cross_compiler(abi, context)
    folder = step.cached(
        attempt.shared_cache,
        "runner",
        [runtime.sources, compiler, target.platform if is_native else abi, [kit.key for kit in runtime.toolkits]],
        lambda folder: runtime.compile_runner(folder / protocol.PROGRAM, compiler, context),
    )
    files = {protocol.PROGRAM: folder / protocol.PROGRAM, **_listed("lib", runtime.library_files(context))}
    versions = {**runtime.versions, "compiler": compiler.version}
    shortfall = libc_shortfall(files, target.platform)
    if shortfall is None:
        return Built(files, [protocol.PROGRAM, protocol.MANIFEST], versions, runtime.settings)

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
    files |= _listed("glibc", sorted(folder.iterdir()))
    return Built(files, command, versions, runtime.settings, f"glibc {glibc.CARRIED_VERSION}", note)


def _listed(destination: str, paths: Iterable[Path]) -> dict[str, Path]:
    return {f"{destination}/{path.name}": path for path in paths}
