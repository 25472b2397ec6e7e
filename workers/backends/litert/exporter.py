"""A sandboxed program that makes the TFLite file which goes to the device. One that needs no change gets none."""

import shutil
import tempfile
from pathlib import Path

from workers.frameworks.litert import flatbuffer
from workers.frameworks.messages import EXPORTED, Export, ExportOrder, Ports

_MAIN = "model.tflite"
_HALF_WEIGHTS = "On LiteRT, fp16 halves the stored weights. The arithmetic stays float32."


def export(order: ExportOrder) -> Export:
    destination = Path(EXPORTED, _MAIN)
    destination.parent.mkdir()
    if order.lower_to:
        _lower(order, destination)
    elif order.model.ports:
        _rename(order, destination)
    else:
        shutil.copyfile(order.model.path, destination)

    model = flatbuffer.read(destination)
    key = flatbuffer.method(model, order.signature.method).key
    settings = [("signature", key)] if key else []
    settings += [("variable", str(offset)) for offset in flatbuffer.variable_flag_offsets(destination)]
    settings.append(("stateful", str(int(flatbuffer.has_hidden_state(model)))))
    return Export(main=_MAIN, method=key, settings=settings, notes=[_HALF_WEIGHTS] if order.lower_to == "fp16" else [])


def _rename(order: ExportOrder, destination: Path) -> None:
    model = flatbuffer.read(order.model.path)
    method = flatbuffer.method(model, order.model.method)
    ports = order.model.ports or Ports(inputs=list(method.inputs), outputs=list(method.outputs))
    flatbuffer.take_names(model, method, ports, order.signature)
    flatbuffer.write(model, destination)


def _lower(order: ExportOrder, destination: Path) -> None:
    from workers.frameworks.litert import precision  # Slow to import.

    with tempfile.TemporaryDirectory() as scratch:
        # The quantizer renames tensors, and only a signature keeps the user's names.
        _rename(order, named := Path(scratch, _MAIN))
        if order.calibration:
            precision.to_int8(named, destination, order.calibration)
        else:
            precision.to_fp16(named, destination)
