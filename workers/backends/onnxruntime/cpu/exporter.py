"""A sandboxed program that makes the ONNX file which goes to the device."""

import tempfile
from pathlib import Path

import onnxruntime

from workers.backends.onnxruntime.preparing import MAIN, prepare
from workers.exchange.messages import EXPORTED, Export, ExportRequest
from workers.frameworks.onnx import graphs, keeping, sessions

_LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 99}


def export(order: ExportRequest) -> Export:
    destination = Path(EXPORTED, MAIN).absolute()
    destination.parent.mkdir()
    level = _LEVELS[str(order.options["optimization"])]
    share = 0.0
    notes: list[str] = []
    if order.target_precision:
        share, notes = _lower(order, destination)
    else:
        prepare(order, destination, fold=level > 0)
    entries = sessions.exact_integer_entries(graphs.read(destination))
    settings = [("optimization", str(level)), *(("enable", entry) for entry in entries)]
    versions = {"onnxruntime": onnxruntime.__version__}
    return Export(main=MAIN, converted_share=share, settings=settings, notes=notes, versions=versions)


def _lower(order: ExportRequest, destination: Path) -> tuple[float, list[str]]:
    from workers.frameworks.onnx import precision  # Slow to import.

    with tempfile.TemporaryDirectory() as scratch:
        folded = Path(scratch, MAIN)
        if order.calibration:
            prepare(order, folded, oldest_opset=precision.PER_CHANNEL_OPSET)
            precision.to_int8(folded, destination, order.calibration, order.signature)
        else:
            prepare(order, folded, oldest_opset=precision.FP16_OPSET)
            precision.to_fp16(folded, destination)
        share = precision.converted_share(graphs.read(destination))
        return share, keeping.keep_in_float(order, folded, destination)
