"""Put ML models on edge devices. `edgeweb.deploy` does from Python what `edgeweb deploy` does from a terminal."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgeweb.common.findings import Problem
    from edgeweb.python_api import JobFailed, deploy

__all__ = ["JobFailed", "Problem", "deploy"]


def __getattr__(name: str) -> Any:
    """Imports the Python API on first use, so that commands and workers start without loading the client."""
    if name not in __all__:
        raise AttributeError(f"module 'edgeweb' has no attribute {name!r}")
    import importlib

    return getattr(importlib.import_module("edgeweb.python_api"), name)
