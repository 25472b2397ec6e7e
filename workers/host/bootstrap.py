"""Starts a sandboxed program: bootstrap.py MODULE:FUNCTION [LIBRARY_FOLDER]...

It runs in a toolkit's Python, which has none of our code. The two packages are loaded by their place, since putting
their parent on the path could expose a whole other site-packages.
"""

import importlib
import importlib.util
import inspect
import os
import sys
import traceback
from pathlib import Path

ROOT, PACKAGES = Path(__file__).parents[2], ("edgeweb", "workers")
REQUEST, REPLY, REFUSAL = "request.json", "reply.json", "refusal.json"


def _load_package(folder: Path) -> None:
    spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
    assert spec
    sys.modules[folder.name] = importlib.util.module_from_spec(spec)


def _call(entry: str) -> None:
    from edgeweb.core.findings import Findings, Problem

    module, name = entry.split(":")
    function = getattr(importlib.import_module(module), name)
    (parameter,) = inspect.signature(function).parameters.values()
    request = parameter.annotation.model_validate_json(Path(REQUEST).read_bytes())
    try:
        Path(REPLY).write_text(function(request).model_dump_json())
    except Problem as failure:
        Path(REFUSAL).write_text(Findings(findings=failure.findings).model_dump_json())


if __name__ == "__main__":
    for package in PACKAGES:
        _load_package(ROOT / package)
    sys.path += sys.argv[2:]
    status = 0
    try:
        _call(sys.argv[1])
    except Exception:
        traceback.print_exc()
        status = 1
    # Frameworks are slow to shut down, and some crash while they do.
    os._exit(status)
