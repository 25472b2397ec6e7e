"""Adding an upload to a team's library."""

import hashlib
from pathlib import PurePosixPath

from django.db import transaction
from django.db.models import Max, QuerySet
from django.dispatch import Signal

from edgeweb.core.files import NamedFile
from edgeweb.core.findings import Finding
from edgeweb.core.signatures import Inspection
from edgeweb.core.sniffing import sniff
from edgeweb.library.models import Model, ModelVersion
from edgeweb.storage import store
from edgeweb.teams.models import Member, Team

# Sent with `version` inside the transaction that makes it wait for an inspection.
inspection_wanted = Signal()


def of_team(team: Team) -> QuerySet[ModelVersion]:
    return ModelVersion.objects.filter(model__team=team).select_related("model")


def add(member: Member, files: list[NamedFile], name: str = "") -> ModelVersion:
    """The same bytes under the same name are the same version; other bytes are the next one."""
    stored = store.require(member.team, files)
    sniff(stored[0].path, files[0].name)
    content_digest = hashlib.sha256("".join(file.sha256 for file in stored).encode()).hexdigest()
    with transaction.atomic():
        model, _ = member.team.models.get_or_create(name=name.strip() or PurePosixPath(files[0].name).stem or "model")
        # Writing the model's row makes a second upload of it wait, so that the two get different numbers.
        Model.objects.filter(id=model.id).update(name=model.name)
        version = model.versions.filter(content_digest=content_digest).first()
        if version is None:
            version = model.versions.create(
                number=model.versions.aggregate(last=Max("number", default=0))["last"] + 1,
                content_digest=content_digest,
                size=sum(file.size for file in stored),
                uploaded_by=member.user,
            )
            for named, file in zip(files, stored, strict=True):
                version.parts.create(name=named.name, file=file)
        elif version.status == ModelVersion.Status.REFUSED:
            # The cause may have been the worker's, and may be mended by now.
            version.status, version.findings = ModelVersion.Status.INSPECTING, []
            version.save(update_fields=["status", "findings"])
        else:
            return version
        inspection_wanted.send(ModelVersion, version=version)
    return version


def record_inspection(version: ModelVersion, inspection: Inspection | None, findings: list[Finding]) -> None:
    ModelVersion.objects.filter(id=version.id, status=ModelVersion.Status.INSPECTING).update(
        status=ModelVersion.Status.READY if inspection else ModelVersion.Status.REFUSED,
        inspection_data=inspection and inspection.model_dump(),
        findings=[finding.model_dump() for finding in findings],
    )


def progress(version: ModelVersion) -> str:
    """The last line of a running inspection's log, which is how a first install shows that it is alive."""
    if version.status != ModelVersion.Status.INSPECTING:
        return ""
    try:
        with version.log_path.open("rb") as log:
            log.seek(max(version.log_path.stat().st_size - 1000, 0))
            last_line = log.read().decode(errors="replace").rstrip().rpartition("\n")[2]
    except FileNotFoundError:
        last_line = ""
    return last_line.partition("] ")[2] or "Waiting for a worker"
