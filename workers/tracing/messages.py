"""What the worker asks of the programs that trace a format's layers, and what they answer."""

from pathlib import Path

from pydantic import BaseModel, FiniteFloat

from edgeweb.modelfiles.signatures import Signature, TensorSpec
from edgeweb.protocol.backends import Precision
from edgeweb.protocol.layers import LayerTrace, TargetError
from workers.exchange.messages import InsidePath


class Probe(BaseModel):
    """One inner tensor that the traced build returns."""

    layer: str
    spec: TensorSpec
    step: FiniteFloat = 0  # For a quantized one, its range over 255.
    span: int = 1  # The layers that compute it from the probes before it.


class ExposeRequest(BaseModel):
    export: Path  # The exporter's folder, with the graphs that it left for tracing.
    quantized: Path | None  # The model that the target is compared with, if that is not the float graph.
    target_precision: Precision | None
    keep_float: list[str]
    signature: Signature
    inputs: Path
    most_layers: int
    most_bytes: int  # Of all that the target returns.


class Exposed(BaseModel):
    """A model in EXPORTED that returns the probes after its own outputs."""

    main: InsidePath
    signature: Signature
    probes: list[Probe]
    samples: int  # How many the target may trace.
    trace: LayerTrace  # As much of it as the worker alone can tell.


class CompareRequest(BaseModel):
    files: dict[str, Path]  # The exposed model's.
    exposed: Exposed
    precision: str
    inputs: Path
    outputs: Path  # The target's.


class Compared(BaseModel):
    """Each layer's error. The program also writes OUTPUTS: all that the exposed model returned on the worker."""

    layers: dict[str, TargetError]
    notes: list[str] = []
