"""What a .pte's delegates were compiled to, read without loading them."""

from dataclasses import dataclass
from typing import Any

from executorch.backends.qualcomm.serialization.qc_schema_serialize import flatbuffer_to_option
from executorch.backends.xnnpack.serialization.xnnpack_graph_serialize import XNNHeader
from flatbuffers import number_types

from workers.backends.executorch.precompiled import NEURON, QNN, XNNPACK
from workers.frameworks.flatbuffer_tables import root, tables

# In XNNPACK's schema.fbs: the slots of XNNGraph.xvalues and of an XValue's kind, and that of XNNQuantizedTensorValue.
_VALUES, _KIND, _QUANTIZED = 8, 4, 2


@dataclass(frozen=True)
class DelegateInfo:
    precision: str = "fp32"
    chip: str = ""


def read(program: Any, delegate: Any) -> DelegateInfo:
    specs = {spec.key: bytes(spec.value) for spec in delegate.compile_specs}
    if delegate.id == XNNPACK:
        graph = program.backend_delegate_data[delegate.processed.index].data
        return DelegateInfo("int8" if _has_quantized_values(graph) else "fp32")
    if delegate.id == QNN:
        options = flatbuffer_to_option(specs["qnn_compile_spec"])
        htp = options.backend_options.htp_options
        return DelegateInfo(
            "fp16" if htp is None or htp.precision.name == "kHtpFp16" else "int8", options.soc_info.soc_model.name
        )
    if delegate.id == NEURON:
        # Its compiled network does not state its precision, so the most tolerant rule applies.
        return DelegateInfo("int8", specs.get("platform-config", b"").decode(errors="replace"))
    return DelegateInfo()


def _has_quantized_values(content: bytes) -> bool:
    has_header = content[XNNHeader.MAGIC_OFFSET] == XNNHeader.EXPECTED_MAGIC
    start = XNNHeader.from_bytes(content[: XNNHeader.EXPECTED_LENGTH]).flatbuffer_offset if has_header else 0
    values = tables(root(content, start), _VALUES)
    return any(value.GetSlot(_KIND, 0, number_types.Uint8Flags) == _QUANTIZED for value in values)
