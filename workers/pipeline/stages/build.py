"""The build stage: the runner and every library that it needs on the target."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from edgeweb.common.findings import problem
from edgeweb.protocol.deployments import DeployRequest
from edgeweb.protocol.devices import Platform
from workers.attempts.attempt import Attempt, Step
from workers.backends.runtime import LIBRARIES, Runtime
from workers.preflight.linking import libc_shortfall
from workers.runner import protocol
from workers.toolchains import gcc, glibc


@dataclass
class Built:
    runtime: Runtime
    files: dict[str, Path]  # By their path on the device.
    licensed: dict[str, str] = field(default_factory=dict)  # Of those that may not be passed on, where each is from.
    command: list[str] = field(default_factory=lambda: [protocol.PROGRAM, protocol.MANIFEST])
    carried_libc: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def variables(self) -> dict[str, str]:
        return {"LD_LIBRARY_PATH": f"{protocol.RUN_FOLDER}/{LIBRARIES}", **self.runtime.variables}

    @property
    def versions(self) -> dict[str, str]:
        return {**self.runtime.versions, "compiler": self.runtime.toolchain.name}

    def run_counts(self, request: DeployRequest) -> dict[str, int]:
        if not self.runtime.timed:
            return {"warmup": 0, "runs": 0}
        return {"warmup": request.warmup, "runs": min(request.run_count, protocol.MAX_RUNS)}


def build(attempt: Attempt, step: Step, runtime: Runtime, platform: Platform) -> Built:
    # First, since a build from source takes the lock that making a cache entry holds.
    for toolkit in runtime.toolkits:
        toolkit.ensure(step.context)
    folder = step.cached(
        attempt.shared_cache,
        "runner",
        [runtime.engine.key, runtime.toolchain.key],
        lambda folder: runtime.engine.build(folder, runtime.toolchain, step.context),
    )
    files = {protocol.PROGRAM: folder / protocol.PROGRAM, **_listed(LIBRARIES, sorted(folder.glob(f"{LIBRARIES}/*")))}
    built = Built(runtime, files, notes=list(runtime.notes))
    for libraries in runtime.libraries:
        listed = _listed(LIBRARIES, libraries.files(step.context))
        built.files |= listed
        built.licensed |= dict.fromkeys(listed if libraries.licensed_from else (), libraries.licensed_from)
    if shortfall := libc_shortfall(built.files, platform):
        _make_up_for(shortfall, attempt, step, built, platform)
    for note in built.notes:
        step.context.log(note)
    return built


def _make_up_for(shortfall: str, attempt: Attempt, step: Step, built: Built, platform: Platform) -> None:
    if built.runtime.tied_to_system and platform.libc == "unknown":
        built.notes.append(f"Check the board before you use this build: {shortfall}.")
    elif built.runtime.tied_to_system:
        raise problem(
            "libc-too-old",
            "setup",
            f"{shortfall}. A newer one cannot be carried to it, since the run loads the device's own drivers.",
            "Supply a runtime and an SDK that were built for this system. `edgeweb doctor` lists their settings.",
        )
    else:
        abi = platform.abi
        folder = step.cached(
            attempt.shared_cache,
            "glibc",
            [glibc.toolkit(abi).key, gcc.cross_toolkit(abi).key],
            lambda folder: glibc.copy_runtime(abi, folder, step.context),
        )
        loader = [f"glibc/{glibc.LOADERS[abi]}", "--library-path", f"glibc:{LIBRARIES}"]
        built.command = [*loader, f"./{protocol.PROGRAM}", protocol.MANIFEST]
        built.files |= _listed("glibc", sorted(folder.iterdir()))
        built.carried_libc = f"glibc {glibc.CARRIED_VERSION}"
        built.notes.append(f"The bundle carries its own {built.carried_libc} and loader: {shortfall}.")


def _listed(destination: str, paths: Iterable[Path]) -> dict[str, Path]:
    return {f"{destination}/{path.name}": path.resolve() for path in paths}
