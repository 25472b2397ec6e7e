"""What a bundle says about the state that its model keeps between runs."""

from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel

from workers.exchange import tensors
from workers.exchange.messages import STATE, CarriedState, Reference


class StatePorts(BaseModel):
    variable: str  # Its name in the upload.
    input: str
    output: str
    all_zeros: bool  # Of its initial value.
    # Where that value's little-endian, row-major bytes are in the file.
    offset: int
    size: int


class HiddenState(BaseModel):
    kept_by: Literal["runtime", "app"]
    initial_file: str = ""
    tensors: list[StatePorts] = []  # The last inputs and outputs, if the app keeps it.


def described(reference: Reference, state: CarriedState | None) -> HiddenState | None:
    if not state:
        return HiddenState(kept_by="runtime") if reference.hidden_state else None
    ports, end = [], 0
    for each, array in zip(state.tensors, tensors.read(state.initial, len(state.tensors))[0], strict=True):
        offset = end + len(tensors.header_of(array))
        names = {"variable": each.variable, "input": each.input.name, "output": each.output}
        ports.append(StatePorts(**names, all_zeros=not array.any(), offset=offset, size=array.nbytes))
        end = offset + array.nbytes
    return HiddenState(kept_by="app", initial_file=STATE, tensors=ports)


def initial_values(state: HiddenState) -> Iterator[list[str]]:
    """Yields the README's table rows: each state tensor's input, output and initial value."""
    for each in state.tensors:
        place = f"{each.size} bytes at offset {each.offset} of `{state.initial_file}`"
        yield [f"`{each.input}`", f"`{each.output}`", "Zeros" if each.all_zeros else place]
