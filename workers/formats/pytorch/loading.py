"""Opens either kind of PyTorch file."""

from workers.formats.pytorch import scripted
from workers.formats.pytorch.exported import Exported
from workers.formats.pytorch.flat import Flat
from workers.frameworks.messages import Model


def load(model: Model) -> Flat:
    flat = Exported(model.path) if model.format == "pt2" else scripted.Scripted(model.path, model.method)
    # Not eval(), which an exported program refuses: it keeps the mode that it was exported in.
    for module in flat.modules():
        module.training = False
    return flat
