"""The build stage: the runner and every library that it needs on the target."""

import contextlib
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from edgeweb.common.findings import problem
from edgeweb.protocol.devices import Platform
from workers.attempts.attempt import JobAttempt, Step
from workers.backends.base import Backend, Destination
from workers.backends.runtime import LIBRARIES, BuiltRunner, Runtime
from workers.bundle import archive
from workers.host.context import Context
from workers.host.locks import using_processors
from workers.host.supplies import NotReady
from workers.preflight.linking import libc_shortfall
from workers.runner import protocol
from workers.toolchains import gcc, glibc


@contextlib.contextmanager
def running_concurrently(
    attempt: JobAttempt, backend: Backend, destination: Destination, driver: Path
) -> Iterator[Future[BuiltRunner | NotReady]]:
    """Runs the build stage in a second thread during the block.

    It has its own stop signal, so that a failed export need not wait for a compiler to be installed.
    """
    context = Context(attempt.context("build").log)
    with ThreadPoolExecutor(1, "build") as pool:
        try:
            yield pool.submit(_stage, attempt, backend, destination, driver, context)
        finally:
            context.stop.set()


def _stage(
    attempt: JobAttempt, backend: Backend, destination: Destination, driver: Path, context: Context
) -> BuiltRunner | NotReady:
    """Runs the build stage. For a build-only job, a missing runtime is returned and not raised."""
    if attempt.assignment.target.runs_on is None:
        try:
            backend.runtime(destination)
        except NotReady as not_ready:
            return not_ready
    with attempt.stage("build", context) as step:
        built = _build(attempt, step, backend.runtime(destination), driver, destination.platform)
    if not all(step.hits):
        _work_ahead(attempt, built, context)
    return built


def _work_ahead(attempt: JobAttempt, built: BuiltRunner, context: Context) -> None:
    """Does with a new runner's files what would otherwise follow the export, which is probably still running."""
    with using_processors(context):
        archive.compress_ahead(built.files, context)
    if attempt.assignment.target.runs_on:
        attempt.files.with_context(context).send_all(built.files)


def _build(attempt: JobAttempt, step: Step, runtime: Runtime, driver: Path, platform: Platform) -> BuiltRunner:
    # First, since a build from source takes the lock that making a cache entry holds.
    for toolkit in runtime.toolkits:
        toolkit.ensure(step.context)
    folder = step.cached(
        attempt.shared_cache,
        "runner",
        [runtime.engine.key, runtime.toolchain.key, driver],
        lambda folder: runtime.engine.build(folder, driver, runtime.toolchain, step.context),
    )
    files = {protocol.PROGRAM: folder / protocol.PROGRAM, **_listed(LIBRARIES, sorted(folder.glob(f"{LIBRARIES}/*")))}
    built = BuiltRunner(runtime, files, notes=list(runtime.notes))
    for libraries in runtime.libraries:
        listed = _listed(LIBRARIES, libraries.files(step.context))
        built.files |= listed
        built.licensed |= dict.fromkeys(listed if libraries.licensed_from else (), libraries.licensed_from)
    if shortfall := libc_shortfall(built.files, platform):
        _supply_libc(shortfall, attempt, step, built, platform)
    for note in built.notes:
        step.context.log(note)
    return built


def _supply_libc(shortfall: str, attempt: JobAttempt, step: Step, built: BuiltRunner, platform: Platform) -> None:
    """Adds a newer glibc to the bundle of a device whose own is too old, or refuses if the runtime cannot use one."""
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
