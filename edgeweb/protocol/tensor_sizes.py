"""The limit on the size of a job's tensors, as far as their shapes tell it before anything runs."""

import re
from collections.abc import Sequence

from edgeweb.common.config import SERVER, ServerSettings
from edgeweb.common.findings import problem
from edgeweb.common.units import format_size
from edgeweb.modelfiles import shapes
from edgeweb.modelfiles.signatures import Signature, TensorSpec
from edgeweb.protocol.deployments import DeployRequest

MAX_AXES = 16  # As in the runner.


def check(request: DeployRequest, signature: Signature) -> None:
    inputs = shapes.settle(signature.inputs, request.shapes)
    # Only a worker can count the samples in the user's files.
    samples = request.sample_count if inputs and not request.inputs else 1
    _check(inputs, samples, "input")
    _check(shapes.carried_over(signature.inputs, inputs, signature.outputs), samples, "output")


def _check(specs: Sequence[TensorSpec], samples: int, role: str) -> None:
    """Refuses a model's inputs or outputs if they are too large. An axis that is still free counts as 1."""
    for spec in specs:
        if (axes := len(spec.shape or ())) > MAX_AXES:
            cause = f"The {role} {spec.name!r} has {axes:,} axes, and the limit is {MAX_AXES}."
            raise problem("too-many-axes", "request", cause, "Use a shape with fewer, and reshape it in the model.")
    each, most = sum(map(_bytes_of, specs)), SERVER.max_tensor_bytes
    if each * samples <= most:
        return
    or_raise = f"or ask the administrator to raise {ServerSettings.max_tensor_bytes.name}."
    if each <= most:
        cause = f"{samples:,} samples of {format_size(each)} make {format_size(each * samples)} of {role}s"
        fix = f"Use --samples {most // each} or fewer, or smaller shapes, {or_raise}"
    else:
        largest = max(specs, key=_bytes_of)
        cause = (
            f"With the {role} {largest.name!r} ({largest.concrete_dtype} {largest.shape_text}), "
            f"one sample has {format_size(each)} of {role}s"
        )
        fix = f"Give a smaller --shape, export the model with a smaller one if it is fixed, {or_raise}"
    raise problem("tensors-too-large", "request", f"{cause}, and a job's limit is {format_size(most)}.", fix)


def _bytes_of(spec: TensorSpec) -> int:
    bits = re.search(r"\d+", spec.concrete_dtype)
    size = max(int(bits[0]) // 8, 1) if bits else 1
    for axis in spec.shape or ():
        size *= axis if isinstance(axis, int) and axis >= 0 else 1
    return size
