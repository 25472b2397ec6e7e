"""The text by which a job is found: all that its row shows, its notes, its device and its first finding.

Names of models and people can change, and so can a baseline, so those are searched where they are kept. These functions
read only stored fields, so that a migration can pass its own kind of Job.
"""

import re
from typing import Any

from edgeweb.common.searching import fold
from edgeweb.common.units import format_milliseconds, plural
from edgeweb.protocol.metrics import NOT_HARDWARE

_MOST_OF_A_CAUSE = 600
# PostgreSQL takes about 2,700 bytes in an index's entry.
_MOST_BYTES = 2400


def columns(job: Any) -> dict[str, str]:
    text = fold(" ".join(filter(None, [*_in_its_row(job), *_behind_its_row(job)])))
    # Every word ends in a space, by which #12 is told from #120.
    words = [f"{word} " for word in dict.fromkeys([*text.split(), *re.findall(r"#\d+", text)])]
    room, fitting = _MOST_BYTES, 0
    while fitting < len(words) and (room := room - len(words[fitting].encode(errors="replace"))) >= 0:
        fitting += 1
    return {"words": "".join(words[:fitting]), "more_words": "".join(words[fitting:])}


def of(job: Any) -> str:
    """Returns the part of the job's search text that the index holds."""
    return columns(job)["words"]


def _in_its_row(job: Any) -> list[str | None]:
    result, request = job.result_data or {}, job.request_data
    latency, kept = result.get("latency_ms"), len(request.get("keep_float", ()))
    precision = (
        result.get("precision") or request.get("precision") or (job.version.inspection_data or {}).get("precision")
    )
    return [
        *(job.status, result.get("verdict"), job.soc, job.backend, precision),
        "failed its gate" if job.status == "failed" and result.get("verdict") == "unverified" else "",
        f"{plural(kept, 'layer')} in float" if kept else "",
        "traced" if request.get("trace_layers") else "",
        f"{job.get_derivation_display()} #{job.origin_id}" if getattr(job, "origin_id", None) else "",
        f"{format_milliseconds(latency['p50'])} {NOT_HARDWARE.get(job.ran_on, '')}" if latency else "",
        "" if job.target_data.get("runs_on") else "build only",
    ]


def _behind_its_row(job: Any) -> list[str | None]:
    device, finding = job.device_data or {}, job.findings[0] if job.findings else {}
    return [
        *(job.ran_on, device.get("name"), device.get("hardware_id")),
        *(finding.get("id"), finding.get("cause", "")[:_MOST_OF_A_CAUSE], job.request_data.get("notes")),
    ]
