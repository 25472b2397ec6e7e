"""The first step of both exporters: the model with the user's names, the job's shapes and its constants folded."""

from pathlib import Path

from workers.exchange.messages import ExportRequest
from workers.frameworks.onnx import editing, graphs, keeping, sessions

MAIN = "model.onnx"


def prepare(order: ExportRequest, destination: Path, *, fold: bool = True, **loading: int) -> None:
    if order.prepared:
        editing.copy_model(order.model.path, destination)
        return
    model = graphs.load(order.model.path, **loading)
    if order.model.ports:
        graphs.take_names(model, order.model.ports, order.signature)
    graphs.fix_inputs(model, order.signature)
    # Only the basic rewrites are the same for every CPU; the others are left to the device.
    sessions.save_folded(model, order.model.folder, destination, fold=fold)
    keeping.leave_for_tracing(order, destination)
