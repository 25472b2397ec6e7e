"""Writes TFLite files of forms that today's converter no longer makes. Runs in the LiteRT toolkit."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

Type, Code = schema.TensorType, schema.BuiltinOperator
CODES = [Code.DEQUANTIZE, Code.FULLY_CONNECTED, Code.DENSIFY]
WEIGHTS = np.random.default_rng(0).normal(size=(6, 8)).astype(np.float16)
WEIGHTS[:, ::2] = 0


def write(name, *, sparse):
    """y = x @ WEIGHTS.T, with operator codes only in the older field, and inner tensors without names."""
    stored = schema.TensorT(shape=[6, 8], type=Type.FLOAT16, buffer=1)
    tensors = [
        schema.TensorT(shape=[1, 8], type=Type.FLOAT32, name="x"),
        stored,
        schema.TensorT(shape=[6, 8], type=Type.FLOAT32),
        schema.TensorT(shape=[1, 6], type=Type.FLOAT32, name="y"),
    ]
    dense = schema.OperatorT(1, inputs=[0, 2, -1], outputs=[3])
    dense.builtinOptionsType = schema.BuiltinOptions.FullyConnectedOptions
    dense.builtinOptions = schema.FullyConnectedOptionsT()
    operators = [schema.OperatorT(0, inputs=[4 if sparse else 1], outputs=[2]), dense]
    if sparse:
        columns, integers = schema.DimensionMetadataT(schema.DimensionType.SPARSE_CSR), schema.Int32VectorT
        columns.arraySegmentsType = columns.arrayIndicesType = schema.SparseIndexVector.Int32Vector
        columns.arraySegments, columns.arrayIndices = integers(list(range(0, 25, 4))), integers([1, 3, 5, 7] * 6)
        rows = schema.DimensionMetadataT(schema.DimensionType.DENSE, denseSize=6)
        stored.sparsity = schema.SparsityParametersT(traversalOrder=[0, 1], dimMetadata=[rows, columns])
        tensors.append(schema.TensorT(shape=[6, 8], type=Type.FLOAT16))
        operators.insert(0, schema.OperatorT(2, inputs=[1], outputs=[4]))
    values = np.ascontiguousarray(WEIGHTS[:, 1::2] if sparse else WEIGHTS)
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=code) for code in CODES[: 3 if sparse else 2]],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[3], operators=operators)],
        buffers=[schema.BufferT(), schema.BufferT(data=values.ravel().view(np.uint8))],
    )
    flatbuffer_utils.write_model(model, name)


write("halves.tflite", sparse=False)
write("sparse_halves.tflite", sparse=True)
np.save("weights.npy", WEIGHTS)
