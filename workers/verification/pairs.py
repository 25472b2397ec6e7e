"""One output and its reference over all samples, in blocks of bounded size."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from workers.exchange.tensors import Array

_BLOCK_VALUES = 1 << 20
_ANY_MAGNITUDE = (0, math.inf)
# A mask such as -1e9 is at least this large, and has two empty decades below it.
_LEAST_MASK_DECADE, _EMPTY_DECADES, _MOST_DECADES = 3, 2, 310
_LARGEST_FP16, _CLAMPED_MASK = 65504, 9_900


@dataclass(frozen=True)
class Pairs:
    """Iterates over (output, reference) as float64, with samples on a new first axis and NaN for what is left out."""

    outputs: Sequence[Array]
    references: Sequence[Array]
    scaling: tuple[float, int] | None = None  # The scale and zero point of quantized values.
    magnitudes: tuple[float, float] = _ANY_MAGNITUDE  # References outside this range are left out.
    masks_may_clamp: bool = False

    @functools.cached_property
    def shape(self) -> tuple[int | None, ...]:
        """None for an axis whose size differs between samples."""
        shapes = {each.shape for each in self.references}
        if len({len(shape) for shape in shapes}) > 1:
            return (None,)
        return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True))

    @property
    def magnitudes_text(self) -> str:
        least, most = self.magnitudes
        return f"beyond ±{least:g}" if least else f"within ±{most:g}" if math.isfinite(most) else ""

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        for block in self.raw():
            output, reference = (each.astype(float) for each in block)
            if self.scaling:
                output, reference = ((each - self.scaling[1]) * self.scaling[0] for each in (output, reference))
            if self.masks_may_clamp:
                # A converter clamps a mask that fp16 cannot hold, and it still masks.
                clamped = (reference < -_LARGEST_FP16) & (output < -_CLAMPED_MASK)
                output[clamped] = reference[clamped]
            kept = np.isfinite(reference)
            if self.magnitudes != _ANY_MAGNITUDE:
                kept &= (np.abs(reference) >= self.magnitudes[0]) & (np.abs(reference) < self.magnitudes[1])
            if not kept.all():
                output[~kept] = reference[~kept] = np.nan
            yield output, reference

    def raw(self) -> Iterator[tuple[Array, Array]]:
        """The same blocks, with their values and types as they were given."""
        count = 1 if None in self.shape else max(_BLOCK_VALUES // max(self.references[0].size, 1), 1)
        for start in range(0, len(self.references), count):
            output, reference = (np.stack(each[start : start + count]) for each in (self.outputs, self.references))
            yield (output.reshape(1, -1), reference.reshape(1, -1)) if self.shape == (None,) else (output, reference)

    def apart_from_masks(self, largest: float, *, may_clamp: bool) -> list["Pairs"]:
        """Splits the values into ordinary ones and any masks such as -1e9 that would hide their errors."""
        if largest < 10**_LEAST_MASK_DECADE:
            return [self]
        decades = np.zeros(_MOST_DECADES, bool)
        for _, reference in self:
            sizes = np.abs(reference[np.abs(reference) > 0])
            decades[np.log10(sizes.clip(1)).astype(int)] = True
        used = np.flatnonzero(decades)
        above_gaps = used[1:][(np.diff(used) > _EMPTY_DECADES) & (used[1:] >= _LEAST_MASK_DECADE)]
        if not above_gaps.size:
            return [self]
        border = 10.0 ** (above_gaps[0] - 1)
        masks = dataclasses.replace(self, magnitudes=(border, math.inf), masks_may_clamp=may_clamp and border > 1e3)
        return [dataclasses.replace(self, magnitudes=(0, border)), masks]
