"""Declares the extra inputs and outputs into which a conversion turns a model's hidden state."""

import re
from collections.abc import Mapping
from pathlib import Path

from edgeweb.common.findings import Problem, problem
from edgeweb.modelfiles import formats
from edgeweb.modelfiles.signatures import Signature, TensorSpec
from workers.exchange import tensors
from workers.exchange.messages import STATE, StateTensor
from workers.exchange.tensors import Array

AS_OUTPUTS = "make the state inputs and outputs of the model, and name them with --state"


def declare(initial: Mapping[str, Array], signature: Signature) -> list[StateTensor]:
    """Names the ports of each variable, and writes the initial values to STATE."""
    taken = {spec.name for spec in (*signature.inputs, *signature.outputs)}
    declared = []
    for variable, array in initial.items():
        if array.dtype.name not in tensors.DTYPES:
            raise formats.unsupported_type(variable, array.dtype.name)
        name = "state." + re.sub(r"[^\w.]+", "_", variable, flags=re.ASCII)
        while {name, f"{name}_out"} & taken:
            name += "_"
        taken |= {name, f"{name}_out"}
        spec = TensorSpec(name=name, dtype=array.dtype.name, shape=list(array.shape))
        declared.append(StateTensor(variable=variable, input=spec, output=f"{name}_out"))
    if declared:
        tensors.write(Path(STATE), [list(initial.values())])
    return declared


def refusal(target: str, reason: str, fix: str, *evidence: str) -> Problem:
    """Returns the problem for a valid model whose hidden state the requested conversion would lose."""
    cause = f"The model has hidden state, which edgeweb's conversion to {formats.name_of(target)} would lose: {reason}."
    return problem("conversion-unsupported", "request", cause, fix, evidence)
