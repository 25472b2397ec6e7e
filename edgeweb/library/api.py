from datetime import datetime

from django.shortcuts import get_object_or_404
from ninja import Router
from pydantic import BaseModel, Field

from edgeweb.core.files import NamedFile, PlainText
from edgeweb.core.findings import Finding
from edgeweb.core.signatures import Inspection
from edgeweb.library import versions
from edgeweb.library.models import ModelVersion
from edgeweb.teams.access import MemberRequest

router = Router(tags=["models"])


class NewVersion(BaseModel):
    files: list[NamedFile] = Field(min_length=1, max_length=1)
    name: PlainText = Field("", description="The model's name in the library. Default: the file's.")


class VersionOut(BaseModel):
    id: int
    name: str
    version: int
    size: int
    status: ModelVersion.Status
    progress: str
    inspection: Inspection | None
    findings: list[Finding]
    created_at: datetime

    @classmethod
    def of(cls, version: ModelVersion) -> "VersionOut":
        return cls(
            id=version.id,
            name=version.model.name,
            version=version.number,
            size=version.size,
            status=ModelVersion.Status(version.status),
            progress=versions.progress(version),
            inspection=version.inspection,
            findings=version.findings,
            created_at=version.created_at,
        )


@router.post("/model-versions", response=VersionOut)
def add_version(request: MemberRequest, body: NewVersion) -> VersionOut:
    """Adds uploaded files to the library. The version can be deployed once its status is `ready`."""
    return VersionOut.of(versions.add(request.auth, body.files, body.name))


@router.get("/model-versions/{int:version_id}", response=VersionOut)
def get_version(request: MemberRequest, version_id: int) -> VersionOut:
    return VersionOut.of(get_object_or_404(versions.of_team(request.auth.team), id=version_id))
