"""The text by which a job is found. Names of models and people can change, so they are searched in their own tables."""

from typing import Any

from django.db.models import Q

_MOST_CHARACTERS = 600
# PostgreSQL takes about 2,700 bytes in an index's entry.
_MOST_BYTES = 2400
# Ends a text that had no room for all of the job's notes. A search word has no line break.
_CUT = "\n"


def of(job: Any) -> str:
    """Reads only stored fields, so that a migration can pass its own kind of Job."""
    result, device, finding = job.result_data or {}, job.device_data or {}, job.findings[0] if job.findings else {}
    parts = [job.soc, job.backend, job.status, job.ran_on, result.get("precision")]
    parts += [device.get("name"), device.get("hardware_id"), finding.get("id"), finding.get("cause")]
    facts = " ".join(filter(None, parts)).replace("\0", "").casefold()[:_MOST_CHARACTERS]
    notes = dict.fromkeys(job.request_data.get("notes", "").casefold().split())
    words = " ".join([facts, *notes]).strip().encode()
    return words[:_MOST_BYTES].decode(errors="ignore") + (_CUT if len(words) > _MOST_BYTES else "")


def containing(word: str) -> Q:
    """The index answers this, except for a job with very long notes, whose row is read."""
    return Q(words__contains=word.casefold()) | Q(words__endswith=_CUT, request_data__notes__icontains=word)
