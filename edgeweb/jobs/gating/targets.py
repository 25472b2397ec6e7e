"""When two jobs of a model ran the same thing in the same place. Baselines, gates and trends all ask here."""

from dataclasses import astuple, dataclass, replace

from edgeweb.common.units import plural
from edgeweb.jobs.models import Job
from edgeweb.library.models import ModelVersion
from edgeweb.modelfiles import shapes
from edgeweb.protocol.deployments import Choices


@dataclass(frozen=True)
class TargetKey:
    """None stands for what is not known, as for a job that has not run."""

    soc: str
    backend: str
    precision: str  # The one asked for, since a gate must find its baseline before the job runs.
    partly_float: bool  # Not which layers, since their names change from version to version.
    method: str
    threads: int | None
    runs_on: str | None = None
    device: str | None = None
    input_sizes: tuple[tuple[str, ...], ...] | None = None

    def fits(self, other: "TargetKey") -> bool:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return all(own is None or theirs is None or own == theirs for own, theirs in pairs)

    @property
    def build(self) -> "TargetKey":
        """The same compiled model, wherever and however it is run."""
        return replace(self, threads=None, runs_on=None, device=None, input_sizes=None)


def of_request(version: ModelVersion, request: Choices) -> TargetKey:
    """The request's SoC and backend are spelt as a job records them."""
    return TargetKey(
        soc=request.soc,
        backend=request.backend,
        precision=request.precision or version.precision,
        partly_float=bool(request.keep_float),
        method=version.other_method(request.method),
        threads=request.threads,
    )


def of_job(job: Job) -> TargetKey:
    return replace(
        of_request(job.version, job.request),
        runs_on=job.target_data["runs_on"] or "none",
        device=job.device_data["hardware_id"] if job.device_data else job.target_data.get("device"),
        input_sizes=shapes.sizes(job.input_shapes) or None,
    )


def name(job: Job, *, with_inputs: bool = False, with_device: bool = False) -> str:
    key = of_job(job)
    is_unasked = not job.request.precision and job.precision != key.precision
    parts = [
        key.soc,
        key.backend,
        f"{key.precision} run as {job.precision}" if is_unasked else key.precision,
        "partly in float" if key.partly_float else "",
        key.method,
        plural(job.request.threads, "thread") if job.request.threads > 1 else "",
        ", ".join(job.input_shapes) if with_inputs else "",
        (key.device or key.runs_on) if with_device else "",
    ]
    return " · ".join(filter(None, parts))
