"""Draws up a job's shipment, from only what makes one bundle differ from another."""

import contextlib
from importlib import metadata
from pathlib import Path

from edgeweb.protocol.deployments import DeployRequest, Target
from workers.backends import registry
from workers.backends.app_notes import Shipped
from workers.backends.base import Destination
from workers.bundle import hidden_state, image_steps, replay
from workers.bundle.manifest import BundleDescription, Manifest
from workers.bundle.readme import readme
from workers.exchange.messages import EXPORTED, with_state
from workers.pipeline.stages.build import Built
from workers.preflight import elf
from workers.toolkits.python import SandboxMounts
from workers.workloads.inference.export import Exported


def describe(
    request: DeployRequest, target: Target, destination: Destination, exported: Exported, built: Built
) -> BundleDescription:
    backend, result, reference = registry.require(request.backend), exported.result, exported.run.reference
    carried = exported.state.tensors if exported.state else []
    signature = with_state(reference.signature, carried)
    job = Shipped(
        system=target.platform.os,
        model=f"{EXPORTED}/{exported.export.main}",
        model_files=[f"{EXPORTED}/{name}" for name in exported.files],
        signature=signature,
        threads=request.threads,
        settings=[*exported.export.settings, *built.runtime.settings],
        runtime=built.runtime,
    )
    steps = {"sequence": int(reference.sequence), "added_steps": reference.added_steps}
    manifest = Manifest(
        backend=backend.describe().id,
        soc=destination.soc.id,
        platform=destination.platform,
        place="host" if destination.place == "this machine" else destination.place,
        precision=result.precision,
        keep_float=sorted(set(request.keep_float)),
        route=result.route,
        tuned=bool(result.tuning and result.tuning.kept == "tuned"),
        options=dict(sorted(destination.options.items())),
        run={
            "samples": reference.samples - reference.added_steps,
            **{name: count for name, count in steps.items() if count},
            "threads": request.threads,
            **built.run_counts(request),
            "max_seconds": request.measuring_seconds,
        },
        versions=dict(sorted({**_own_version(), **result.versions, **built.versions}.items())),
        model=job.model,
        inputs=signature.inputs,
        outputs=signature.outputs,
        state=dict(sorted(request.state.items())) | {each.output: each.input.name for each in carried},
        hidden_state=hidden_state.described(reference, exported.state),
        preprocessing={spec.name: image_steps.applied_to(spec, request.preprocess) for spec in exported.image_inputs},
        command=built.command,
        environment=built.variables,
        commands=replay.by_hand(built.command, built.variables),
        left_out=dict(sorted(built.licensed.items())),
    )
    simulator = backend.simulator(result.precision) if destination.place == "simulator" else SandboxMounts()
    return BundleDescription(
        manifest=manifest,
        readme=readme(manifest, job, backend.app_note(job, destination), simulator),
        replay=replay.script(manifest, _loader_of(built.files[built.command[0]])),
    )


def _own_version() -> dict[str, str]:
    """A checkout that was never installed has none."""
    with contextlib.suppress(metadata.PackageNotFoundError):
        return {"edgeweb": metadata.version("edgeweb")}
    return {}


def _loader_of(program: Path) -> str:
    described = elf.read(program)
    return described.interpreter if described else ""
