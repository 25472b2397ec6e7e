"""Opens either kind of PyTorch file."""

from workers.exchange.messages import Model
from workers.frameworks.pytorch import scripted
from workers.frameworks.pytorch.exported import Exported
from workers.frameworks.pytorch.flat import Flat


def load(model: Model) -> Flat:
    flat = Exported(model.path) if model.format == "pt2" else scripted.Scripted(model.path, model.method)
    # Not eval(), which an exported program refuses: it keeps the mode that it was exported in.
    for module in flat.modules():
        module.training = False
    return flat
