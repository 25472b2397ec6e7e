"""Compiles for Adreno's textures, around four faults of TVM's own pipeline for them."""

import importlib
from typing import Any

import tvm
import tvm_ffi
from tvm import te, tirx, topi
from tvm.relax.transform.legalize_ops import adreno as legalizers

_PIPELINE = "edgeweb_adreno"


def compiled(module: Any, target: Any) -> Any:
    # TVM's pipeline uses this module without importing it.
    importlib.import_module("tvm.relax.backend.adreno.clml")
    if "texture" not in target.keys:
        return tvm.compile(module, target).mod
    # It would follow its neighbours into a layout that it has no code for.
    others = [name for name in tvm.ir.Op.list_op_names() if name != "relax.nn.conv2d_transpose"]
    module = tvm.relax.transform.LegalizeOps(skip_ops=others)(module)
    usual = legalizers.conv2d_NCHWc_OIHWo
    legalizers.conv2d_NCHWc_OIHWo = lambda builder, call: (usual if call.attrs.groups == 1 else _grouped)(builder, call)
    adreno = tvm.s_tir.backend.adreno.transform
    flatten = adreno.TextureFlatten
    adreno.TextureFlatten = lambda: tvm.transform.Sequential([flatten(), _vectorisable_stores()])
    # Its own is registered without the two last steps that every pipeline must have.
    tirx.register_tir_pipeline(
        _PIPELINE, lambda: (tirx.get_tir_pipeline("adreno"), *tirx.get_tir_pipeline("s_tir")[1:])
    )
    return tvm.compile(module, target, tir_pipeline=_PIPELINE).mod


def _grouped(builder: Any, call: Any) -> Any:
    """Computes a grouped convolution.

    TVM's own assumes that each group fills whole texels, which is false for a depthwise convolution.
    """
    top, left, bottom, right = map(int, call.attrs.padding)
    (down, across), (gap_y, gap_x) = map(int, call.attrs.strides), map(int, call.attrs.dilation)

    def conv2d(image: Any, weights: Any) -> Any:
        chunks, inputs, height, width, lanes = map(int, weights.shape)
        outputs = chunks * lanes // int(call.attrs.groups)
        padded = topi.nn.pad(image, [0, 0, top, left, 0], [0, 0, bottom, right, 0], name="conv2d_data_pad")
        c, y, x = (te.reduce_axis((0, size), name) for size, name in zip((inputs, height, width), "cyx", strict=True))

        def at(n: Any, chunk: Any, row: Any, column: Any, lane: Any) -> Any:
            channel = (chunk * lanes + lane) // outputs * inputs + c
            texel, within = (chunk, lane) if inputs == outputs == 1 else (channel // lanes, channel % lanes)
            pixel = padded[n, texel, row * down + y * gap_y, column * across + x * gap_x, within]
            kind = call.ty.dtype.dtype
            return te.sum(pixel.astype(kind) * weights[chunk, c, y, x, lane].astype(kind), axis=[c, y, x])

        return te.compute(list(call.ty.shape.values), at, name="conv2d_NCHWc_OIHWo", tag="conv2d_NCHWc_OIHWo")

    return builder.call_te(conv2d, *call.args, ty_args=call.ty_args, primfunc_name_hint="conv2d_NCHWc_OIHWo")


def _vectorisable_stores() -> Any:
    """Returns a pass that gives each texture store a type.

    A store without one is not vectorised, and one value then silently fills all four channels.
    """

    def with_a_type(call: Any) -> Any:
        if getattr(call.op, "name", "").endswith("texture2d_store"):
            return tvm.ir.Call(call.op, call.args, ret_ty=tvm.ir.PrimType("int32"))
        return call

    def type_stores(function: Any, _module: Any, _context: Any) -> Any:
        return function.with_body(tvm_ffi.structural_map(function.body, (tvm.ir.Call, with_a_type)))

    return tirx.transform.prim_func_pass(type_stores, opt_level=0)
