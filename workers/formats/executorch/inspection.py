"""A sandboxed program that describes a .pte file, without loading any of its delegates."""

import collections
import math
from typing import Any

from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary

from edgeweb.common.findings import problem
from edgeweb.modelfiles import formats
from edgeweb.modelfiles.signatures import Body, Inspection, Signature, TensorSpec
from workers.backends.executorch.precompiled import NEURON, QNN, XNNPACK
from workers.exchange.messages import Model
from workers.formats.executorch import delegates

_DTYPES = {
    "HALF": "float16",
    "FLOAT": "float32",
    "DOUBLE": "float64",
    "BOOL": "bool",
    "CHAR": "int8",
    "SHORT": "int16",
    "INT": "int32",
    "LONG": "int64",
    "BYTE": "uint8",
    "UINT16": "uint16",
    "UINT32": "uint32",
    "UINT64": "uint64",
}
# By a delegate's id, or by the namespace of an operator. XNNPACK runs on any CPU.
_ACCELERATORS = {
    QNN: formats.QUALCOMM_NPU,
    NEURON: formats.MEDIATEK_NPU,
    "VulkanBackend": "a Vulkan GPU",
    "CoreMLBackend": "Apple's Core ML",
    "EthosUBackend": "an Arm Ethos-U NPU",
    "cortex_m": "a Cortex-M microcontroller",
    XNNPACK: "",
}


def inspect(upload: Model) -> Inspection:
    program = deserialize_pte_binary(upload.path.read_bytes()).program
    plans = program.execution_plan
    # The others only return a constant, such as a vocabulary's size.
    methods = sorted((plan for plan in plans if plan.chains[0].instructions), key=lambda plan: plan.name != "forward")
    if not methods:
        raise problem("no-signature", "model", "The program has no method that computes anything.", "Export it again.")
    default, *others = map(_signature, methods)
    operators = [name for plan in methods for name in _calls(plan)]
    accelerators = {_ACCELERATORS.get(each.id, each.id) for plan in methods for each in plan.delegates}
    accelerators |= {_ACCELERATORS.get(name.partition("::")[0], "") for name in operators}
    compiled = {plan.name: [delegates.read(program, delegate) for delegate in plan.delegates] for plan in methods}
    bodies = {plan.name: _body(plan, compiled[plan.name]) for plan in methods}
    return Inspection(
        **dict(default),
        format="pte",
        description="ExecuTorch program",
        other_methods=others,
        operators=dict(collections.Counter(operators).most_common()),
        parameters=sum(math.prod(tensor.sizes) for tensor in _weights(methods[0])),
        precision=bodies[default.method].precision,
        state_types=bodies[default.method].state_types,
        bodies=bodies,
        compiled_chip=next((each.chip.upper() for parts in compiled.values() for each in parts if each.chip), ""),
        compiled_for=" and ".join(sorted(filter(None, accelerators))),
    )


def _weights(plan: Any) -> list[Any]:
    return [value.val for value in plan.values if isinstance(value.val, schema.Tensor) and value.val.data_buffer_idx]


def _body(plan: Any, compiled: list[delegates.DelegateInfo]) -> Body:
    """Describes one method's operators, precision and state.

    The precision decides how strictly outputs are compared, so an integer mask or image must not count as int8.
    """
    operators, precisions = _calls(plan), {each.precision for each in compiled}
    precisions |= {"int8" for name in operators if "quantize" in name}
    precisions |= {"fp16" for tensor in _weights(plan) if tensor.scalar_type.name == "HALF"}
    coarsest = next((each for each in ("int8", "fp16") if each in precisions), "fp32")
    return Body(
        operators=dict(collections.Counter(operators).most_common()), precision=coarsest, state_types=_state_types(plan)
    )


def _state_types(plan: Any) -> list[str]:
    """Returns the types of the method's state: tensors that are changed in place before anything has computed them."""
    seen, state = set(plan.inputs), set()
    for call in (instruction.instr_args for chain in plan.chains for instruction in chain.instructions):
        if isinstance(call, schema.KernelCall):
            name = plan.operators[call.op_index].name
            if name.endswith("_"):
                state |= set(call.args[:1]) - seen
            elif "cache" in name:  # The operators for language models, which take the cache among their arguments.
                state |= set(call.args[:-2]) - seen
            seen.update(call.args[-1:])
    held = [plan.values[index].val for index in state]
    kinds = {each.scalar_type.name for each in held if isinstance(each, schema.Tensor) and each.allocation_info}
    return sorted(_DTYPES.get(kind, kind.lower()) for kind in kinds)


def _calls(plan: Any) -> list[str]:
    instructions = [instruction.instr_args for chain in plan.chains for instruction in chain.instructions]
    kernels = [plan.operators[it.op_index].name for it in instructions if isinstance(it, schema.KernelCall)]
    return kernels + [
        plan.delegates[it.delegate_index].id for it in instructions if isinstance(it, schema.DelegateCall)
    ]


def _signature(plan: Any) -> Signature:
    """Returns the method's signature, with numbered names, since a .pte keeps none."""
    inputs, outputs = (
        [_spec(f"{side}_{position}", plan.values[index].val) for position, index in enumerate(indexes)]
        for side, indexes in (("input", plan.inputs), ("output", plan.outputs))
    )
    return Signature(method=plan.name, inputs=inputs, outputs=outputs)


def _spec(name: str, value: Any) -> TensorSpec:
    kind = value.scalar_type.name if isinstance(value, schema.Tensor) else type(value).__name__
    if kind not in _DTYPES:
        raise formats.unsupported_type(name, kind.lower())
    return TensorSpec(name=name, dtype=_DTYPES[kind], shape=list(value.sizes))
