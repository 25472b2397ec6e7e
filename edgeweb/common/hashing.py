"""SHA-256 names every file that edgeweb stores, caches or pushes."""

import hashlib
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def chunks_sha256_of(path: Path, chunk_bytes: int) -> str:
    of_chunks = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(chunk_bytes):
            of_chunks.update(hashlib.sha256(chunk).digest())
    return of_chunks.hexdigest()
