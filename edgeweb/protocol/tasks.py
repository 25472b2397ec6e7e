"""The messages between a worker and the server."""

import hashlib
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, Field, TypeAdapter, field_validator

from edgeweb.common.files import NamedFile
from edgeweb.common.findings import Finding
from edgeweb.modelfiles.signatures import Inspection
from edgeweb.protocol.backends import BackendInfo
from edgeweb.protocol.datasets import DatasetPreview
from edgeweb.protocol.deployments import DeployRequest, Target
from edgeweb.protocol.devices import DeviceReport
from edgeweb.protocol.pairing import PairingOutcome, PairingRequest
from edgeweb.protocol.results import Result, Stage

# Raised whenever a request, or what prepare hands to execute, changes in a way that an older worker cannot read.
PROTOCOL = 11
TaskKind = Literal["inspect", "preview", "prepare", "execute"]
_Id = Annotated[int, Field(ge=0, lt=2**63)]
_MOST_IDS = 10_000


class Hello(BaseModel):
    protocol: int = PROTOCOL


class Welcome(BaseModel):
    name: str
    broker_url: str
    queue: str
    lease_seconds: float


class HealthCheck(BaseModel):
    id: UUID
    device: str
    problem: str = Field("", max_length=1000)  # Empty if it passed.


class StatusReply(BaseModel):
    """The server's reply to a WorkerStatus."""

    health_checks: dict[str, UUID] = {}  # By device.
    # Every team, by its key, with a count that rises whenever it deletes a job, a model or a data set.
    deletions: dict[str, int] = {}
    devices: list[str] = []  # Those whose jobs go to this worker, and not to another that sees them too.
    pairing: PairingRequest | None = None
    backends_digest: str = ""  # Of those that the server holds. Empty if it holds none.
    # The tasks whose leases it renewed. Any other learns what became of it by sending a Progress.
    renewed: list[int] = []
    # The pause between a task's Progress messages, which keeps a whole lab's within what the server can take.
    gather_seconds: float = 0
    beat_seconds: float = 0  # The same for heartbeats.


class TeamIds(BaseModel):
    """Some of a team's jobs and model versions."""

    team: str
    jobs: list[_Id] = Field(max_length=_MOST_IDS)
    versions: list[_Id] = Field(max_length=_MOST_IDS)


class WorkerStatus(BaseModel):
    """A worker's one heartbeat, for all its tasks. It is sent every few seconds, and at once when a device changes."""

    protocol: int = PROTOCOL
    prepare_slots: int = Field(ge=0, le=64)  # 0 for a worker that only serves its devices.
    backends: list[BackendInfo] | None  # They are large, so they are left out once the server holds them.
    devices: list[DeviceReport]
    attempts: dict[_Id, _Id] = Field({}, max_length=_MOST_IDS)  # Of the tasks that it is working on, by their ids.
    talking_tasks: int = Field(0, ge=0, le=_MOST_IDS)  # How many of them have lines to send, or lately had.
    health_checks: list[HealthCheck] = []
    pairing: PairingOutcome | None = None  # Of the last one that it was asked for.


def backends_digest(backends: list[BackendInfo]) -> str:
    return hashlib.sha256("".join(info.model_dump_json() for info in backends).encode()).hexdigest()


class BaseAssignment(BaseModel):
    """What the server tells a worker that has claimed a task of any kind."""

    task: int
    attempt: int
    team: str
    lease_seconds: float


class PreviewAssignment(BaseAssignment):
    kind: Literal["preview"] = "preview"
    inputs: list[NamedFile]  # A data set's.


class Assignment(BaseAssignment):
    """The assignment of a task that works on a model."""

    version: int
    model: list[NamedFile]


class InspectAssignment(Assignment):
    kind: Literal["inspect"] = "inspect"
    backend: str = ""  # Of the job that the uploader says will follow.


class JobAssignment(Assignment):
    job: int
    inspection: Inspection
    request: DeployRequest
    target: Target


class PrepareAssignment(JobAssignment):
    kind: Literal["prepare"] = "prepare"


class ExecuteAssignment(JobAssignment):
    kind: Literal["execute"] = "execute"
    device: str | None  # None for a simulator.
    handover: dict[str, Any]  # As the prepare task left it.


AnyAssignment = Annotated[
    InspectAssignment | PreviewAssignment | PrepareAssignment | ExecuteAssignment, Field(discriminator="kind")
]
ASSIGNMENT: TypeAdapter[AnyAssignment] = TypeAdapter(AnyAssignment)


class Progress(BaseModel):
    """A batch of log text, with the stages so far. It renews the task's lease too."""

    attempt: int
    offset: int = Field(ge=0)  # Of `text` in this attempt's log, in UTF-8 bytes.
    text: str = ""
    stages: list[Stage] = []


class ProgressReply(BaseModel):
    cancel: bool


class Outcome(BaseModel):
    status: Literal["succeeded", "failed", "cancelled"] = "succeeded"
    findings: list[Finding] = []
    transient: bool = False
    inspection: Inspection | None = None
    preview: DatasetPreview | None = None
    result: Result | None = None
    artifacts: list[NamedFile] = []
    # What prepare leaves for execute. The server stores it unread, and lets execute fetch the files.
    handover: dict[str, Any] = {}
    handover_files: list[NamedFile] = []

    @field_validator("artifacts")
    @classmethod
    def _named_without_folders(cls, artifacts: list[NamedFile]) -> list[NamedFile]:
        """Refuses a name with a folder in it, since it becomes part of a URL and a file name on the user's machine."""
        for artifact in artifacts:
            if artifact.name in (".", "..") or set(artifact.name) & set("/\\"):
                raise ValueError(f"{artifact.name!r} is not a plain file name")
        return artifacts


class Finish(BaseModel):
    attempt: int
    outcome: Outcome
    progress: Progress | None = None  # The last one, which saves a request.
