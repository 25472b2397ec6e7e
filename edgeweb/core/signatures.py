"""What a model takes and gives, as an inspection reports it."""

from pydantic import BaseModel

Axis = int | str | None  # A free axis has a name, or None.


class TensorSpec(BaseModel):
    name: str
    dtype: str  # As NumPy spells it.
    shape: list[Axis] | None  # None when even the rank is free.
    index_limit: int | None = None  # For an input that indexes a table, such as token ids, the table's length.

    @property
    def shape_text(self) -> str:
        if self.shape is None:
            return "any shape"
        return "×".join("?" if axis is None else str(axis) for axis in self.shape) or "scalar"

    @property
    def has_free_axes(self) -> bool:
        return self.shape is None or not all(isinstance(axis, int) for axis in self.shape)


class Inspection(BaseModel):
    format: str
    description: str  # Such as "ONNX, opset 17, from pytorch 2.3".
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    operators: dict[str, int]
    parameters: int
    precision: str  # The coarsest arithmetic in it: fp32, fp16 or int8.
