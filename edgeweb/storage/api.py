from uuid import UUID

from django.shortcuts import get_object_or_404
from ninja import Router

from edgeweb.common.files import UploadRequest, UploadSize, UploadState
from edgeweb.storage import uploads
from edgeweb.teams.access import MemberRequest

router = Router(tags=["uploads"])

RAW_BODY = {
    "requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
}


@router.post("/upload-checks", response=UploadSize)
def check_upload(request: MemberRequest, body: UploadSize) -> UploadSize:
    """Refuses a model whose files are too large together, so that a client need not hash them first."""
    uploads.refuse_if_too_large(body.size)
    return body


@router.post("/uploads", response=UploadState)
def begin_upload(request: MemberRequest, body: UploadRequest) -> UploadState:
    uploads.refuse_if_too_large(body.size)
    return uploads.begin(request.auth.team, body)


@router.patch("/uploads/{uuid:upload_id}", response=UploadState, openapi_extra=RAW_BODY)
def append_chunk(request: MemberRequest, upload_id: UUID, offset: int) -> UploadState:
    """Adds a chunk to an upload.

    Send at most `chunk_bytes`, from the `offset` of the last reply, until a reply has a `sha256`.
    """
    return uploads.append(get_object_or_404(request.auth.team.uploads, id=upload_id), offset, request.read())
