"""A sandboxed program that compares each layer of the target's traced run with the worker's."""

import collections
import shutil
import tempfile
from pathlib import Path

import numpy as np

from workers.exchange import tensors
from workers.exchange.messages import OUTPUTS
from workers.exchange.tensors import Array
from workers.frameworks.onnx import graphs, sessions
from workers.tracing import layer_rules
from workers.tracing.messages import Compared, CompareRequest
from workers.tracing.onnx.probes import Graph
from workers.verification.verify import read_outputs

_NOT_CUT = (
    "The reference cannot go on from the target's values, so the error that a layer adds includes what came before. "
    "Only the first departure can be trusted."
)


def compare(request: CompareRequest) -> Compared:
    signature, probes = request.exposed.signature, request.exposed.probes
    names, specs = [spec.name for spec in signature.outputs], [probe.spec for probe in probes]
    inputs = [list(map(np.array, sample)) for sample in tensors.read(request.inputs, len(signature.inputs))]
    found = [dict(zip(names, sample, strict=True)) for sample in read_outputs(request.outputs, len(names), len(inputs))]
    notes = []
    with tempfile.TemporaryDirectory() as scratch:
        graph = Graph(graphs.read(_gathered(request, Path(scratch))), Path(scratch))
        whole = list(map(sessions.Session(graph.model, graph.folder).run, inputs))
        tensors.write(Path(OUTPUTS), ([sample[name] for name in names] for sample in whole))
        # Each layer gets the inputs that it had on the target, so an earlier layer's error cannot show in it.
        cut = sessions.Session(graph.cut_at(specs), graph.folder)
        try:
            alone = [
                list(cut.run([*sample, *(_usable(theirs[spec.name], ours[spec.name]) for spec in specs)]).values())
                for sample, theirs, ours in zip(inputs, found, whole, strict=True)
            ]
        except Exception as error:  # ONNX Runtime's errors have no common class.
            print(error)
            notes, alone = [_NOT_CUT], [[sample[spec.name] for spec in specs] for sample in whole]
    errors = collections.defaultdict(list)
    for probe, own in zip(probes, zip(*alone, strict=True), strict=True):
        theirs, ours = ([sample[probe.spec.name] for sample in run] for run in (found, whole))
        errors[probe.layer].append(layer_rules.judge(probe, theirs, ours, own, request.precision))
    return Compared(layers={layer: layer_rules.worst(each) for layer, each in errors.items()}, notes=notes)


def _usable(theirs: Array, ours: Array) -> Array:
    """Returns the target's array, unless its type or rank is wrong. Its shape may rightly depend on the values."""
    return np.array(theirs) if (theirs.dtype, theirs.ndim) == (ours.dtype, ours.ndim) else ours


def _gathered(request: CompareRequest, folder: Path) -> Path:
    """Copies the model's files into `folder`, since ONNX Runtime follows no link to weights. Returns the main one."""
    for name, path in request.files.items():
        shutil.copyfile(path, folder / name)
    return folder / request.exposed.main
