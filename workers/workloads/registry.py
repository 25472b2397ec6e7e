"""Every workload that this worker has code for: each folder here has a `workload.py` that defines WORKLOAD."""

import importlib
from pathlib import Path
from typing import Any

from edgeweb.common.findings import problem
from workers.workloads.base import Workload

_FOLDERS = sorted(path.parent.name for path in Path(__file__).parent.glob("*/workload.py"))
_ALL = [importlib.import_module(f"{__package__}.{folder}.workload").WORKLOAD for folder in _FOLDERS]
WORKLOADS: dict[str, Workload[Any, Any]] = {workload.info.id: workload for workload in _ALL}


def require(name: str) -> Workload[Any, Any]:
    if workload := WORKLOADS.get(name):
        return workload
    fix = "Install the same release of edgeweb on every worker."
    raise problem("unknown-workload", "setup", f"This worker has no workload {name!r}.", fix)
