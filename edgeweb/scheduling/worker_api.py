"""The routes that workers use. A worker reaches only the tasks that it holds, and only while it holds them."""

from uuid import UUID

from django.conf import settings
from django.http import Http404, HttpResponseBase
from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import BaseModel

from edgeweb.common.files import Hashes, JoinRequest, UploadRequest, UploadState
from edgeweb.fleet.access import CurrentWorkerToken, WorkerRequest, WorkerToken
from edgeweb.jobs import deletion, lifecycle
from edgeweb.jobs.models import Task
from edgeweb.jobs.queue import scheduler_wakeup
from edgeweb.protocol.tasks import (
    AnyAssignment,
    Finish,
    Hello,
    Progress,
    ProgressReply,
    StatusReply,
    TeamIds,
    Welcome,
    WorkerStatus,
)
from edgeweb.scheduling import heartbeats
from edgeweb.storage import downloads, joining, store, uploads
from edgeweb.storage.api import RAW_BODY

router = Router(tags=["workers"], auth=WorkerToken())


class Received(BaseModel):
    """An empty object: the client takes a reply that is not JSON for a proxy's, and asks again."""


@router.post("/hello", response=Welcome, auth=CurrentWorkerToken())
def hello(request: WorkerRequest, body: Hello) -> Welcome:
    return Welcome(
        name=request.auth.name,
        broker_url=settings.BROKER_URL,
        queue=request.auth.queue,
        lease_seconds=settings.LEASE_SECONDS,
    )


@router.post("/advert", response=StatusReply, auth=CurrentWorkerToken())
def report_status(request: WorkerRequest, body: WorkerStatus) -> StatusReply:
    return heartbeats.answer(request.auth, body)


@router.post("/deleted", response=TeamIds)
def find_deleted(request: WorkerRequest, body: TeamIds) -> TeamIds:
    """Returns those of the ids that no longer exist, so that the worker can remove what it made from them."""
    return deletion.gone(body)


@router.post("/tasks/{int:task_id}/claim", response=AnyAssignment)
def claim_task(request: WorkerRequest, task_id: int) -> AnyAssignment:
    return lifecycle.claim(_held(request, task_id, state=Task.State.OFFERED))


@router.post("/tasks/{int:task_id}/progress", response=ProgressReply)
def report_progress(request: WorkerRequest, task_id: int, body: Progress) -> ProgressReply:
    return lifecycle.record_progress(_held(request, task_id, attempt=body.attempt), body)


@router.post("/tasks/{int:task_id}/finish", response=Received)
def finish_task(request: WorkerRequest, task_id: int, body: Finish) -> Received:
    task = _held(request, task_id, attempt=body.attempt)
    if body.progress:
        lifecycle.record_progress(task, body.progress)
    lifecycle.finish(task, body.outcome)
    scheduler_wakeup.soon()
    return Received()


@router.get("/tasks/{int:task_id}/files/{sha256}")
def fetch_file(request: WorkerRequest, task_id: int, sha256: str, name: str = "") -> HttpResponseBase:
    """Downloads a file that the task may read. `name` is used for it in error messages."""
    task = _held(request, task_id)
    if sha256 not in task.readable_files:
        raise Http404
    return downloads.response(request, get_object_or_404(task.team.files, sha256=sha256), name or sha256)


@router.put("/tasks/{int:task_id}/files/{sha256}", response=Received, openapi_extra=RAW_BODY)
def put_file(request: WorkerRequest, task_id: int, sha256: str) -> Received:
    """Uploads a small file in one request."""
    uploads.put(_held(request, task_id).team, sha256, request.read())
    return Received()


@router.post("/tasks/{int:task_id}/lacking", response=Hashes)
def find_lacking_files(request: WorkerRequest, task_id: int, body: Hashes) -> Hashes:
    """Returns those of the hashes whose files must be uploaded."""
    return Hashes(hashes=store.lacking(_held(request, task_id).team, body.hashes))


@router.post("/tasks/{int:task_id}/joins", response=Hashes)
def join_files(request: WorkerRequest, task_id: int, body: JoinRequest) -> Hashes:
    """Stores a file as its pieces, or else returns those of them that must be uploaded first."""
    return Hashes(hashes=joining.join(_held(request, task_id).team, body))


@router.post("/tasks/{int:task_id}/uploads", response=UploadState)
def begin_task_upload(request: WorkerRequest, task_id: int, body: UploadRequest) -> UploadState:
    return uploads.begin(_held(request, task_id).team, body)


@router.patch("/tasks/{int:task_id}/uploads/{uuid:upload_id}", response=UploadState, openapi_extra=RAW_BODY)
def append_task_chunk(request: WorkerRequest, task_id: int, upload_id: UUID, offset: int) -> UploadState:
    return uploads.append(get_object_or_404(_held(request, task_id).team.uploads, id=upload_id), offset, request.read())


def _held(request: WorkerRequest, task_id: int, state: str = Task.State.RUNNING, **conditions: int) -> Task:
    tasks = request.auth.tasks.filter(id=task_id, state=state, **conditions)
    task = (tasks.defer("handover") if state == Task.State.RUNNING else tasks).first()
    if task is None:
        raise lifecycle.Stale
    return task
