"""One small network for each use of a model."""

import itertools

import torch
from data import CELL, SIDE
from torch import Tensor, nn


def _trunk(*widths: int, stride: int = 2) -> nn.Sequential:
    pairs = itertools.pairwise(widths)
    return nn.Sequential(*(layer for pair in pairs for layer in (nn.Conv2d(*pair, 3, stride, 1), nn.ReLU())))


class Classifier(nn.Module):
    def __init__(self, width: int = 10) -> None:
        super().__init__()
        self.trunk, self.head = _trunk(1, 12, 24), nn.Linear(24 * 7 * 7, width)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.trunk(image).flatten(1))


class Embedder(Classifier):
    def __init__(self) -> None:
        super().__init__(64)

    def forward(self, image: Tensor) -> Tensor:
        return nn.functional.normalize(super().forward(image))


class Regressor(Classifier):
    """Measures a digit, and adds a second input to that."""

    def __init__(self) -> None:
        super().__init__(4)
        self.side = nn.Linear(4, 4)

    def forward(self, image: Tensor, offset: Tensor) -> Tensor:
        return super().forward(image) + self.side(offset)


class Detector(nn.Module):
    """For each cell of a grid, a box in pixels and a confidence for each of two classes."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(_trunk(3, 12, 24, 24), _trunk(24, 24, stride=1))
        self.boxes, self.scores = nn.Conv2d(24, 4, 1), nn.Conv2d(24, 2, 1)
        centres = torch.cartesian_prod(*[torch.arange(CELL / 2, SIDE, CELL)] * 2)
        self.register_buffer("anchors", torch.cat([centres, torch.full_like(centres, 12)], 1))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = self.trunk(image)
        boxes, scores = (head(features).flatten(2).transpose(1, 2) for head in (self.boxes, self.scores))
        return boxes * CELL + self.anchors, scores.sigmoid()


class Segmenter(nn.Module):
    def __init__(self, width: int = 4) -> None:
        super().__init__()
        self.trunk, self.head = _trunk(3, 12, 12, stride=1), nn.Conv2d(12, width, 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.trunk(image))


class Denoiser(Segmenter):
    def __init__(self) -> None:
        super().__init__(3)

    def forward(self, image: Tensor) -> Tensor:
        return image + super().forward(image)


class Reader(nn.Module):
    """Names a digit from its rows, a quarter at a time, with explicit state."""

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.memory, self.head = nn.Linear(7 * 28, 48), nn.Linear(48, 48), nn.Linear(48, 10)

    def forward(self, rows: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        state = (self.rows(rows) + self.memory(state)).tanh()
        return self.head(state), state


class HiddenReader(nn.Module):
    """The same, with its state in a buffer."""

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self.reader = reader
        self.register_buffer("state", torch.zeros(1, 48))

    def forward(self, rows: Tensor) -> Tensor:
        scores, state = self.reader(rows, self.state)
        self.state.copy_(state)
        return scores


class Softmax(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return self.network(image).softmax(1)


class Labels(Softmax):
    def forward(self, image: Tensor) -> Tensor:
        return self.network(image).argmax(1)


class Joined(Softmax):
    """Boxes and confidences in one output, as YOLO has them."""

    def forward(self, image: Tensor) -> Tensor:
        return torch.cat(self.network(image), 2)
