"""A sandboxed program that makes the TFLite file which goes to the device. One that needs no change gets none."""

import shutil
import tempfile
from pathlib import Path

from workers.backends.litert import dynamic_outputs
from workers.exchange.messages import EXPORTED, Export, ExportRequest, Ports
from workers.frameworks.litert import flatbuffer

_MAIN = "model.tflite"
_HALF_WEIGHTS = "On LiteRT, fp16 halves the stored weights. The arithmetic stays float32."
_COPIED_OUT = "A copy was added behind each output whose shape can vary, as LiteRT's C API needs."


def export(order: ExportRequest) -> Export:
    destination = Path(EXPORTED, _MAIN)
    destination.parent.mkdir()
    share = 0.0
    if order.target_precision:
        share = _lower(order, destination)
    elif order.model.ports:
        _rename(order, destination)
    else:
        shutil.copyfile(order.model.path, destination)

    model = flatbuffer.read(destination)
    method = flatbuffer.method(model, order.signature.method)
    key, notes = method.key, [_HALF_WEIGHTS] if order.target_precision == "fp16" else []
    if outputs := dynamic_outputs.find(model, method):
        dynamic_outputs.copy_out(model, method, outputs)
        flatbuffer.write(model, destination)
        notes.append(_COPIED_OUT)
    settings = [("signature", key)] if key else []
    settings += [("variable", str(offset)) for offset in flatbuffer.variable_flag_offsets(destination)]
    settings.append(("stateful", str(int(flatbuffer.has_hidden_state(model)))))
    return Export(main=_MAIN, method=key, converted_share=share, settings=settings, notes=notes)


def _rename(order: ExportRequest, destination: Path) -> None:
    model = flatbuffer.read(order.model.path)
    method = flatbuffer.method(model, order.model.method)
    ports = order.model.ports or Ports(inputs=list(method.inputs), outputs=list(method.outputs))
    flatbuffer.take_names(model, method, ports, order.signature)
    flatbuffer.write(model, destination)


def _copy_outputs_read_inside(path: Path) -> None:
    """The quantizer gives the wrong type to an output that the graph also reads, as it does state."""
    model = flatbuffer.read(path)
    method = flatbuffer.method(model, "")
    operators = method.subgraph.operators or ()
    read = {index for operator in operators for index in operator.inputs or ()}
    written = {index for operator in operators for index in operator.outputs or ()}
    if outputs := sorted(read & written & set(method.outputs.values())):
        dynamic_outputs.copy_out(model, method, outputs)
        flatbuffer.write(model, path)


def _lower(order: ExportRequest, destination: Path) -> float:
    from workers.frameworks.litert import precision  # Slow to import.

    with tempfile.TemporaryDirectory() as scratch:
        # The quantizer renames tensors, and only a signature keeps the user's names.
        _rename(order, named := Path(scratch, _MAIN))
        if order.calibration:
            _copy_outputs_read_inside(named)
            precision.to_int8(named, destination, order.calibration, order.calibration_steps)
        else:
            precision.to_fp16(named, destination)
    return precision.converted_share(flatbuffer.read(destination))
