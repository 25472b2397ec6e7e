"""How files travel: named by hash, and uploaded in bounded chunks."""

from typing import Annotated

from pydantic import BaseModel, Field

from edgeweb.core.hashing import Sha256

# Django reads a whole request before any view runs, so no request may be large.
CHUNK_BYTES = 8 * 1024 * 1024

PlainText = Annotated[str, Field(max_length=255, pattern=r"^[^\x00-\x1f]*$")]


class NamedFile(BaseModel):
    name: Annotated[PlainText, Field(min_length=1)]
    sha256: Sha256


class UploadRequest(BaseModel):
    size: int = Field(ge=0, lt=2**63)
    # Optional. With it, a file that the team has is not sent again, and an interrupted upload carries on.
    sha256: Sha256 | None = None


class UploadState(BaseModel):
    id: str
    offset: int
    chunk_bytes: int = CHUNK_BYTES
    sha256: Sha256 | None = None  # Set once the whole file is stored.
