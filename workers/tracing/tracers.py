"""The formats whose layers can be traced. Any backend that reads one of them natively can trace."""

from dataclasses import dataclass

from workers.formats.registry import FORMATS
from workers.sandbox.programs import Program
from workers.tracing.messages import Compared, Exposed

FIX = "The job can still run without --trace-layers. Please report this, with the log."


@dataclass(frozen=True)
class Tracer:
    exposer: Program[Exposed]
    comparer: Program[Compared]


def _tracer(format: str) -> Tracer:
    package, toolkit = f"workers.tracing.{FORMATS[format].package}", FORMATS[format].toolkit
    unexposed, uncompared = "The model's layers could not be exposed.", "The target's layers could not be compared."
    return Tracer(
        Program(f"{package}.exposing:expose", Exposed, toolkit, "trace-failed", unexposed, FIX),
        Program(f"{package}.comparing:compare", Compared, toolkit, "trace-failed", uncompared, FIX),
    )


TRACERS = {name: _tracer(name) for name, format in FORMATS.items() if format.traceable}
