"""Every backend that this worker has code for."""

from edgeweb.core.findings import problem
from workers.backends.base import Backend
from workers.backends.litert.backend import LiteRtCpu
from workers.backends.onnxruntime.backend import OnnxRuntimeCpu

BACKENDS: dict[str, Backend] = {backend.describe().id: backend for backend in (OnnxRuntimeCpu(), LiteRtCpu())}


def require(name: str) -> Backend:
    if backend := BACKENDS.get(name.strip().lower()):
        return backend
    raise problem("unknown-backend", "request", f"There is no backend {name!r}.", f"Use one of: {', '.join(BACKENDS)}.")
