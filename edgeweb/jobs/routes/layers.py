from ninja import Router, Status
from pydantic import BaseModel, ConfigDict, Field

from edgeweb.common.files import PlainText
from edgeweb.jobs import history
from edgeweb.jobs.routes.schemas import JobOut
from edgeweb.jobs.submitting import layers
from edgeweb.protocol.layers import MOST_KEPT
from edgeweb.teams.access import MemberRequest

router = Router(tags=["jobs"])


class KeepFloatRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    layers: list[PlainText] = Field([], max_length=MOST_KEPT, description="In place of those that the job kept.")


@router.post("/jobs/{int:job_id}/trace", response={201: JobOut})
def trace_job(request: MemberRequest, job_id: int) -> Status[JobOut]:
    """Starts a job on the same device, whose `result.layers` has the error at each layer. It is not timed."""
    return Status(201, JobOut.of(layers.trace(request.auth, history.get(request.auth.team, job_id)), request))


@router.post("/jobs/{int:job_id}/keep-float", response={201: JobOut})
def keep_layers_in_float(request: MemberRequest, job_id: int, body: KeepFloatRequest) -> Status[JobOut]:
    """Runs the job again with these layers in float. The new job is timed, and traces nothing."""
    job = layers.keep_float(request.auth, history.get(request.auth.team, job_id), body.layers)
    return Status(201, JobOut.of(job, request))
