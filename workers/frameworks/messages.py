"""What the worker asks of the programs that open a model, and what they answer."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from edgeweb.core.backends import OptionValue, Precision
from edgeweb.core.files import is_inside
from edgeweb.core.results import Delegation
from edgeweb.core.shapes import Shapes
from edgeweb.core.signatures import Signature

# The files that programs write, in the form of workers.frameworks.tensors.
INPUTS, OUTPUTS = "inputs.tensors", "outputs.tensors"
# The folder in which a program writes a model.
EXPORTED = "model"
# Beside a compiled model, the same one after quantizing and before compiling, which the worker can run.
TWIN = "twin"
# Files for people, such as generated kernels, which are published and not pushed.
READABLE = "readable"
# What an exporter leaves for tracing: the graph just before its precision is lowered, and with every layer lowered.
FLOAT_GRAPH, LOWERED_GRAPH = "float-graph/model.onnx", "lowered-graph/model.onnx"
# A value of Inspection.operator_libraries.
ONNX_EXTENSIONS = "onnxruntime-extensions"


def _inside(path: str) -> str:
    if not is_inside(path):
        raise ValueError(f"{path!r} leaves its folder")
    return path


# A program's reply is untrusted, and a path in it must not make the worker touch anything else.
InsidePath = Annotated[str, AfterValidator(_inside)]


class Ports(BaseModel):
    """A converted model's own names for the upload's inputs and outputs, in the upload's order."""

    inputs: list[str]
    outputs: list[str]

    @classmethod
    def numbered(cls, signature: Signature) -> "Ports":
        """Names that no converter will want to change."""
        inputs = [f"edgeweb_input_{index}" for index in range(len(signature.inputs))]
        return cls(inputs=inputs, outputs=[f"edgeweb_output_{index}" for index in range(len(signature.outputs))])


class Model(BaseModel):
    format: str
    folder: Path  # Holds the main file and its companions.
    main: str
    method: str = ""  # Empty for the default one.
    ports: Ports | None = None  # None when it has the user's names.

    @property
    def path(self) -> Path:
        return self.folder / self.main


class Generation(BaseModel):
    shapes: Shapes
    count: int
    first_seed: int = 0


class ReferenceOrder(BaseModel):
    model: Model
    signature: Signature
    inputs: Path | Generation
    state: dict[str, str] = {}  # Output to input.


class Reference(BaseModel):
    runtime: str  # With its version. Empty for a compiled upload, which only a device runs.
    samples: int
    added_steps: int = 0  # The last so many samples are edgeweb's own consecutive steps, which check hidden state.
    signature: Signature  # As it ran: every type is known, and an axis is free only if it varied.
    largest_inputs: list[list[int]] = []  # For each input, the most that each axis reached.
    generated: str = ""  # How the inputs were made, if they were.
    unmoved_outputs: list[str] = []  # Those that other generated inputs did not change.


class ConvertOrder(BaseModel):
    model: Model
    signature: Signature
    examples: Path


class Converted(BaseModel):
    main: InsidePath
    ports: Ports
    versions: dict[str, str] = {}


class ExportOrder(BaseModel):
    model: Model
    signature: Signature
    lower_to: Precision | None  # None to keep the model's precision.
    calibration: Path | None
    options: dict[str, OptionValue]
    largest_inputs: list[list[int]] = []
    operators: dict[str, int] = {}  # The upload's.
    for_tuning: bool = False
    for_tracing: bool = False
    keep_float: list[str] = []
    prepared: bool = False  # Whether the model is one that this exporter left for tracing, and so needs no rewriting.


class Export(BaseModel):
    main: InsidePath
    method: str = ""
    twin: InsidePath | None = None  # Its file in TWIN, which has the format of the order's model.
    twin_ports: Ports | None = None
    tunable: InsidePath | None = None  # What the backend's tuner starts from.
    delegation: Delegation | None = None
    operator_types: dict[str, str] = {}  # By name, for a profile that gives only names.
    lowered_share: float = Field(0, ge=0, le=1)  # Of its weights, when a lower precision was ordered.
    settings: list[tuple[str, str]] = []  # Lines of the manifest, for the runner's engine.
    notes: list[str] = []
    versions: dict[str, str] = {}
