"""Writes a model's main function as C: its tensors, and the kernels to call on them. The DSP has no Relax machine."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from tvm import ir, relax

from edgeweb.common.findings import problem

_ALIGNMENT = 128
_CODES = {"i": 0, "u": 1, "f": 2, "b": 6}  # DLPack's, by NumPy's kind.
_START = """\
#include "sequence.h"

__asm__(".pushsection .rodata\\n.balign {alignment}\\nweights:\\n.incbin \\"weights\\"\\n.popsection");
extern char weights[] __attribute__((visibility("hidden")));
static char arena[{arena}] __attribute__((aligned({alignment})));
"""


@dataclass(eq=False)
class Slot:
    """A tensor, and where it lies."""

    number: int
    dtype: np.dtype[Any]
    shape: list[int]
    place: str = ""
    last_read: float = -1

    @property
    def bytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)


@dataclass
class Sequence:
    slots: list[Slot] = field(default_factory=list)
    steps: list[tuple[str, list[Slot]]] = field(default_factory=list)
    inputs: list[Slot] = field(default_factory=list)
    outputs: list[Slot] = field(default_factory=list)
    weights: bytearray = field(default_factory=bytearray)
    _values: dict[Any, list[Slot]] = field(default_factory=dict)

    @classmethod
    def of(cls, main: Any) -> "Sequence":
        sequence = cls()
        for parameter in main.params:
            sequence._values[parameter] = sequence._new(parameter.ty)
            sequence.inputs += sequence._values[parameter]
        for binding in (binding for block in main.body.blocks for binding in block.bindings):
            sequence._values[binding.var] = sequence._slots_of(binding.value)
        sequence.outputs = sequence._slots_of(main.body.body)
        return sequence

    def source(self) -> str:
        lines = [_START.format(alignment=_ALIGNMENT, arena=self._plan_arena())]
        lines += map(_tensor, self.slots)
        lines += [f"Kernel __tvm_ffi_{name};" for name in dict.fromkeys(name for name, _ in self.steps)]
        lines.append("\nconst Step STEPS[] = {")
        for name, slots in self.steps:
            tensors = ", ".join(f"&t{slot.number}" for slot in slots)
            lines.append(f"  {{__tvm_ffi_{name}, {len(slots)}, (const KernelTensor *const[]){{{tensors}}}}},")
        lines.append("  {0}};")
        for name, slots in (("INPUTS", self.inputs), ("OUTPUTS", self.outputs)):
            lines.append(
                f"const Port {name}[] = {{{''.join(f'{{{each.place}, {each.bytes}}}, ' for each in slots)}{{0}}}};"
            )
        return "\n".join(lines) + "\n"

    def _slots_of(self, value: Any) -> list[Slot]:
        if isinstance(value, relax.Var):
            return self._values[value]
        if isinstance(value, relax.Tuple):
            return [slot for part in value.fields for slot in self._slots_of(part)]
        if isinstance(value, relax.TupleGetItem):
            return [self._slots_of(value.tuple_value)[value.index]]
        if isinstance(value, ir.GenericConst):
            [slot] = self._new(value.ty)
            self.weights += bytes(-len(self.weights) % _ALIGNMENT)
            slot.place = f"weights + {len(self.weights)}"
            self.weights += value.value.numpy().tobytes()
            return [slot]
        operator = getattr(getattr(value, "op", None), "name", type(value).__name__)
        if operator != "relax.call_tir" or len(value.args) != 2:
            raise _not_static(operator)
        arguments, results = self._slots_of(value.args[1]), self._new(value.ty)
        self.steps.append((value.args[0].name_hint, [*arguments, *results]))
        return results

    def _new(self, kind: Any) -> list[Slot]:
        if isinstance(kind, ir.TupleType):
            return [slot for part in kind.fields for slot in self._new(part)]
        try:
            shape = [int(axis) for axis in kind.shape.values]
        except (AttributeError, TypeError):
            raise _not_static(str(kind)) from None
        self.slots.append(Slot(len(self.slots), np.dtype(str(kind.dtype.dtype)), shape))
        return self.slots[-1:]

    def _plan_arena(self) -> int:
        """Gives each tensor the first gap among those that are still to be read. Returns the arena's size."""
        for step, (_, slots) in enumerate(self.steps):
            for slot in slots:
                slot.last_read = step
        for slot in self.outputs:
            slot.last_read = math.inf
        live: list[tuple[int, int, Slot]] = []
        size = _ALIGNMENT
        for step, slots in enumerate([self.inputs, *(slots for _, slots in self.steps)], -1):
            live = [entry for entry in live if entry[2].last_read >= step]
            for slot in (slot for slot in slots if not slot.place):
                start, length = 0, -(-slot.bytes // _ALIGNMENT) * _ALIGNMENT
                for taken_from, taken_to, _ in sorted(live, key=lambda entry: entry[0]):
                    if start + length > taken_from:
                        start = max(start, taken_to)
                slot.place, size = f"arena + {start}", max(size, start + length)
                live.append((start, start + length, slot))
        return size


def _tensor(slot: Slot) -> str:
    strides = [math.prod(slot.shape[axis + 1 :]) for axis in range(len(slot.shape))]
    lists = ", ".join(f"(const int64_t[]){{{', '.join(map(str, each or [0]))}}}" for each in (slot.shape, strides))
    kind = f"{_CODES[slot.dtype.kind]}, {slot.dtype.itemsize * 8}, 1"
    return f"static const KernelTensor t{slot.number} = {{{slot.place}, 1, 0, {len(slot.shape)}, {kind}, {lists}, 0}};"


def _not_static(what: str) -> Exception:
    cause = (
        "The model has a step that depends on its data for its shape or its path, and the DSP runs a fixed sequence."
    )
    return problem("unsupported-operator", "model", cause, "Use tvm-cpu, or move that step out of the model.", [what])
