"""A sandboxed program that makes the ONNX file which goes to the device."""

import tempfile
from pathlib import Path

import onnxruntime

from workers.backends.onnxruntime.preparing import MAIN, prepare
from workers.exchange.messages import EXPORTED, Export, ExportRequest
from workers.frameworks.onnx import float_layers, graphs, sessions

_LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 99}


def export(request: ExportRequest) -> Export:
    destination = Path(EXPORTED, MAIN).absolute()
    destination.parent.mkdir()
    level = _LEVELS[str(request.options["optimization"])]
    share = 0.0
    notes: list[str] = []
    if request.target_precision:
        share, notes = _reduce_precision(request, destination)
    else:
        prepare(request, destination, fold=level > 0)
    entries = sessions.exact_integer_entries(graphs.read(destination))
    settings = [("optimization", str(level)), *(("enable", entry) for entry in entries)]
    versions = {"onnxruntime": onnxruntime.__version__}
    return Export(main=MAIN, converted_share=share, settings=settings, notes=notes, versions=versions)


def _reduce_precision(request: ExportRequest, destination: Path) -> tuple[float, list[str]]:
    from workers.frameworks.onnx import precision  # Slow to import.

    with tempfile.TemporaryDirectory() as scratch:
        folded = Path(scratch, MAIN)
        if request.calibration:
            prepare(request, folded, oldest_opset=precision.PER_CHANNEL_OPSET)
            precision.to_int8(folded, destination, request.calibration, request.signature)
        else:
            prepare(request, folded, oldest_opset=precision.FP16_OPSET)
            precision.to_fp16(folded, destination)
        share = precision.converted_share(graphs.read(destination))
        return share, float_layers.keep_in_float(request, folded, destination)
