"""Fits a user's arrays to a model's tensors, and cuts them into samples."""

import math
import re
from collections.abc import Mapping, Sequence

import numpy as np

from edgeweb.common.findings import Problem, problem
from edgeweb.modelfiles import shapes
from edgeweb.modelfiles.signatures import ANY_DTYPE, TensorSpec
from workers.exchange.tensors import DTYPES, Array, Sample

_SAMPLE_NUMBER = re.compile(r"/\d+$")  # As in the downloads, for samples that differ in shape.


def to_samples(
    arrays: Mapping[str, Sequence[Array]], specs: Sequence[TensorSpec], role: str = "input", *, regroup: bool = False
) -> list[Sample]:
    """Splits the arrays into samples. An array may hold several, and a tensor with only one repeats it in each."""
    named = by_tensor(arrays, specs)
    if missing := [spec.name for spec in specs if spec.name not in named]:
        wanted = ", ".join(f"{spec.name} ({spec.dtype} {spec.shape_text})" for spec in specs)
        raise _refusal(
            f"missing-{role}",
            f"There is no array for the {role} {missing[0]!r}. The upload has: {', '.join(arrays) or 'none'}.",
            f"Name the arrays after the model's {role}s, or arr_0, arr_1 and so on in this order: {wanted}.",
        )
    if unused := [name for name in named if name not in {spec.name for spec in specs}]:
        print(f"Ignored {', '.join(unused)}: the model has no such {role}")

    columns = [(_batches if regroup else _column)(named[spec.name], spec, role) for spec in specs]
    count = max(map(len, columns), default=1)
    if any(len(column) not in (1, count) for column in columns):
        held = ", ".join(f"{spec.name} has {len(column)}" for spec, column in zip(specs, columns, strict=True))
        raise _refusal(
            "uneven-samples", f"The {role}s hold different numbers of samples: {held}.", "Give each as many."
        )
    return [[column[index % len(column)] for column in columns] for index in range(count)]


def by_tensor(arrays: Mapping[str, Sequence[Array]], specs: Sequence[TensorSpec]) -> dict[str, list[Array]]:
    """Groups the arrays by the tensor that they are for. One that matches no tensor keeps its own name."""
    names = {f"arr_{index}": spec.name for index, spec in enumerate(specs)}
    names |= {spec.alias: spec.name for spec in specs if spec.alias} | {spec.name: spec.name for spec in specs}
    named: dict[str, list[Array]] = {}
    for key, held in arrays.items():
        stem = _SAMPLE_NUMBER.sub("", key)
        # A zipped folder of .npy files is an .npz whose names begin with the folder's.
        known = (names[each] for each in (key, stem, key.rpartition("/")[2]) if each in names)
        named.setdefault(next(known, stem), []).extend(held)
    if len(named) == len(specs) == 1:
        return {specs[0].name: next(iter(named.values()))}
    return named


def _column(arrays: Sequence[Array], spec: TensorSpec, role: str) -> list[Array]:
    return [sample for array in arrays for sample in _split(_cast(array, spec, role), spec, role)]


def _batches(arrays: Sequence[Array], spec: TensorSpec, role: str) -> list[Array]:
    """Regroups rows into batches of the model's size. The last batch is filled up with the first rows again."""
    if spec.has_free_axes or not spec.shape or not isinstance(size := spec.shape[0], int) or size < 2:
        return _column(arrays, spec, role)
    rows = np.concatenate(_column(arrays, spec.model_copy(update={"shape": ["any", *spec.shape[1:]]}), role))
    return list(np.resize(rows, (math.ceil(len(rows) / size), size, *rows.shape[1:]))) or _column(arrays, spec, role)


def _cast(array: Array, spec: TensorSpec, role: str) -> Array:
    """Casts an array to the tensor's type. Floats may be rounded, and any other change of a value is refused."""
    if spec.dtype == ANY_DTYPE:
        # NumPy's default float is hardly ever what a model takes.
        usual = "float32" if array.dtype.kind == "f" or array.dtype.name not in DTYPES else array.dtype.name
        spec = spec.model_copy(update={"dtype": usual})
    if array.dtype == spec.dtype:
        return array
    if array.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            cast = array.astype(spec.dtype)
        rounding = array.dtype.kind == cast.dtype.kind == "f"
        if np.array_equal(np.isfinite(cast), np.isfinite(array)) if rounding else np.array_equal(cast, array):
            return cast
    scaling = "scaled as the model expects"
    if spec.quantization:
        scaling = "as round(value / {:g}) + {}".format(*spec.quantization)
    raise _refusal(
        f"wrong-{role}-type",
        f"The array for {spec.name!r} is {array.dtype.name}, with values that the model's {spec.dtype} cannot hold.",
        f"Save it as {spec.dtype}, {scaling}.",
    )


def _split(array: Array, spec: TensorSpec, role: str) -> list[Array]:
    if _fits(array.shape, spec):
        return [array]
    if array.ndim and len(array):
        if _fits(array.shape[1:], spec):
            return [array[index, ...] for index in range(len(array))]
        if _fits((1, *array.shape[1:]), spec):
            return [array[index : index + 1] for index in range(len(array))]
    if _fits((1, *array.shape), spec):
        return [array[np.newaxis]]
    fix = f"Save one sample as {spec.shape_text}, or stack several on a new first axis."
    fixed = [axis for axis in spec.shape or [] if isinstance(axis, int)]
    if array.ndim >= 3 and sorted(array.shape[-3:]) == sorted(fixed[-3:]) and list(array.shape[-3:]) != fixed[-3:]:
        fix = f"Its axes are in another order, such as channels last for channels first: transpose it. {fix}"
    raise _refusal(
        f"wrong-{role}-shape",
        f"The array for {spec.name!r} has the shape {shapes.shape_text(array.shape)}, "
        f"and the model's {role} has {shapes.shape_text(spec.shape or [])}.",
        fix,
    )


def _fits(shape: tuple[int, ...], spec: TensorSpec) -> bool:
    if spec.shape is None:
        return True
    return len(shape) == len(spec.shape) and all(
        axis == size or not isinstance(axis, int) for axis, size in zip(spec.shape, shape, strict=True)
    )


def _refusal(id: str, cause: str, fix: str) -> Problem:
    return problem(id, "request", cause, fix)
