"""Chooses which of the files that a device keeps for later jobs to evict first."""

import re
from collections.abc import Container, Mapping

from edgeweb.common.config import WORKER
from workers.devices.scripts import SHORT_NAME

_LISTED = re.compile(r"^-\S+\s+\d+\s+\d+\s+\d+\s+(\d{1,18})\s.*\s([0-9a-f]{64})$", re.MULTILINE)
_USED = re.compile(rf"^[0-9a-f]{{{SHORT_NAME}}}$", re.MULTILINE)


def limit() -> int:
    return WORKER.device_store_bytes


def by_last_use(listing: str) -> dict[str, int]:
    """The sizes in what `scripts.list_store` printed, least recently used first."""
    ages = {name: age for age, name in enumerate(_USED.findall(listing))}
    files = sorted(_LISTED.findall(listing), key=lambda file: -ages.get(file[1][:SHORT_NAME], len(ages)))
    return {name: int(size) for size, name in files}


def to_evict(stored: Mapping[str, int], excess: int, keep: Container[str]) -> list[str]:
    leaving = []
    for name, size in stored.items():
        if excess > 0 and name not in keep:
            leaving.append(name)
            excess -= size
    return leaving
