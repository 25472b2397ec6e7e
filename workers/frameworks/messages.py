"""What the worker asks of the programs that open a model, and what they answer."""

from pathlib import Path

from pydantic import BaseModel

from edgeweb.core.backends import OptionValue, Precision
from edgeweb.core.shapes import Shapes
from edgeweb.core.signatures import Inspection

# The files that programs write, in the form of workers.frameworks.tensors.
INPUTS, OUTPUTS = "inputs.tensors", "outputs.tensors"
# The folder in which an exporter writes all that goes to the device.
EXPORTED = "model"


class Model(BaseModel):
    format: str
    folder: Path  # Holds the main file and its companions.
    main: str

    @property
    def path(self) -> Path:
        return self.folder / self.main


class Generation(BaseModel):
    shapes: Shapes
    count: int


class ReferenceOrder(BaseModel):
    model: Model
    inspection: Inspection
    inputs: Path | Generation


class Reference(BaseModel):
    runtime: str  # With its version.
    samples: int
    shapes: Shapes  # Of the inputs that have the same shape in every sample.
    generated: str = ""  # How the inputs were made, if they were.
    unmoved_outputs: list[str] = []  # Those that other generated inputs did not change.


class ExportOrder(BaseModel):
    model: Model
    inspection: Inspection
    shapes: Shapes
    precision: Precision | None
    options: dict[str, OptionValue]


class Export(BaseModel):
    main: str
    settings: list[tuple[str, str]] = []  # Lines of the manifest, for the runner's engine.
    notes: list[str] = []
    versions: dict[str, str] = {}
