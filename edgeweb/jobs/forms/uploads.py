"""Manages the model that is uploaded in the deploy form.

Dropping a file adds it to the library at once, so a later name or correction must undo that.
"""

import contextlib
import re

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404

from edgeweb.common.findings import Problem
from edgeweb.jobs import deletion
from edgeweb.jobs.models import Task
from edgeweb.jobs.submitting.submit import require_inspection
from edgeweb.library import versions
from edgeweb.library.models import ModelVersion
from edgeweb.teams.models import Member, Team
from edgeweb.web.ids import is_id

_DIGEST = re.compile(r"[0-9a-f]{16}")


def chosen(team: Team, version_id: str) -> ModelVersion | None:
    """Returns the selected version, or None if there is none or it was deleted. Another team's raises Http404."""
    if not version_id:
        return None
    if not is_id(version_id):
        raise Http404
    try:
        return versions.get_or_refused(team, int(version_id))
    except Http404:
        if ModelVersion.objects.filter(id=version_id).exists():
            raise
        return None


def with_replaced_upload(team: Team, given: dict[str, str]) -> dict[str, str]:
    """Points the form's values at the version that replaced their upload, if there is one.

    Submitting under a new name replaces the upload, and the browser's Back button then brings the old id back.
    """
    old, name, digest = (given.get(field, "").strip() for field in ("model_version", "name", "digest"))
    if not (old and name.isprintable() and _DIGEST.fullmatch(digest)) or chosen(team, old):
        return given
    renamed_version = versions.of_team(team).filter(model__name=name, content_digest__startswith=digest).first()
    if renamed_version is None:
        return given
    renamed = {
        re.sub(rf"^(shape|method)-{old}\b", rf"\1-{renamed_version.id}", field): text for field, text in given.items()
    }
    return renamed | {"model_version": str(renamed_version.id)}


def save_under_name(member: Member, version: ModelVersion, name: str, notes: str) -> ModelVersion:
    """Adds the version's files to the model with this name, and returns that version, ready to deploy."""
    inspection = require_inspection(version)
    with transaction.atomic():
        renamed_version = versions.add(member, version.named_files, name, notes, notes_only_if_new=True)
        versions.record_inspection(renamed_version, inspection, [])
        renamed_version.tasks.filter(kind=Task.Kind.INSPECT, state=Task.State.WAITING).delete()
    return versions.get(member.team, renamed_version.id)


def is_unused(member: Member, version: ModelVersion) -> bool:
    return version.uploaded_by_id == member.user_id and not version.jobs.exists()


def discard(member: Member, version: ModelVersion) -> bool:
    """Deletes the member's own upload, unless a job has used it. Returns False while a worker is inspecting it."""
    if not is_unused(member, version):
        return True
    waiting = version.tasks.filter(kind=Task.Kind.INSPECT, state=Task.State.WAITING)
    with contextlib.suppress(Problem, PermissionDenied), transaction.atomic():
        waiting.delete()
        deletion.delete_version(member, version)
        return True
    return False
