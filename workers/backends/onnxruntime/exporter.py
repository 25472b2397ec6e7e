"""A sandboxed program that makes the ONNX file which goes to the device."""

from pathlib import Path

import onnxruntime

from workers.frameworks.messages import EXPORTED, Export, ExportOrder
from workers.frameworks.onnx import graphs, sessions

_MAIN = "model.onnx"
_LEVELS = {"none": 0, "basic": 1, "extended": 2, "all": 99}


def export(order: ExportOrder) -> Export:
    model = graphs.load(order.model.path)
    graphs.fix_inputs(model, order.shapes)
    Path(EXPORTED).mkdir()
    level = _LEVELS[str(order.options["optimization"])]
    # Only the basic rewrites are the same for every CPU; the others are left to the device.
    sessions.save_folded(model, order.model.path.parent, Path(EXPORTED, _MAIN), fold=level > 0)
    settings = [("optimization", str(level)), *(("enable", entry) for entry in sessions.exact_integer_entries(model))]
    return Export(main=_MAIN, settings=settings, versions={"onnxruntime": onnxruntime.__version__})
