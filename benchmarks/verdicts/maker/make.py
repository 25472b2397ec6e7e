"""Run by a toolkit's Python. Trains the corpus's models, and writes each as ONNX and .pt2 with its samples."""

import warnings
from collections.abc import Callable
from typing import TypeVar

import data
import networks
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, cross_entropy, mse_loss

Network = TypeVar("Network", bound=nn.Module)
# Every data set begins with the samples that verify and those that calibrate. Training sees only the rest.
_VERIFYING, _CALIBRATING, _BATCH = 100, 100, 32


def trained(network: Network, count: int, steps: int, loss: Callable[[Network, Tensor], Tensor]) -> Network:
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.015, total_steps=steps)
    for _ in range(steps):
        optimizer.zero_grad()
        (last := loss(network, torch.randint(_VERIFYING + _CALIBRATING, count, (_BATCH,)))).backward()
        optimizer.step()
        schedule.step()
    print(f"{type(network).__name__}: the last loss is {last.item():.3g}")
    return network.eval().requires_grad_(False)


def save(name: str, network: nn.Module, outputs: list[str], count: int = _VERIFYING, **inputs: Tensor) -> None:
    """An input with one row is a state, which starts at zero and has no samples."""
    example = tuple(values[:1].clone() for values in inputs.values())
    torch.export.save(torch.export.export(network.eval(), example), f"{name}.pt2")
    if outputs:
        torch.onnx.export(
            network, example, f"{name}.onnx", input_names=list(inputs), output_names=outputs, dynamo=False
        )
    for role, rows in (("inputs", slice(count)), ("calibration", slice(_VERIFYING, _VERIFYING + _CALIBRATING))):
        arrays = {key: values[rows, None].numpy() for key, values in inputs.items() if len(values) > 1}
        np.savez(f"{name}.{role}.npz", **arrays)


def make_digit_models() -> None:
    images, labels = data.digits()
    count = len(images)
    classifier = trained(networks.Classifier(), count, 400, lambda net, at: cross_entropy(net(images[at]), labels[at]))
    save("classifier", classifier, ["scores"], image=images)
    save("softmax", networks.Softmax(classifier), ["scores"], image=images)
    save("labeller", networks.Labels(classifier), ["label"], image=images)

    def likeness(net: nn.Module, at: Tensor) -> Tensor:
        found, pixels = net(images[at]), nn.functional.normalize((images[at] - images.mean(0)).flatten(1))
        return mse_loss(found @ found.T, (pixels @ pixels.T + (labels[at, None] == labels[at])) / 2)

    save("embedder", trained(networks.Embedder(), count, 200, likeness), ["embedding"], image=images)

    axis = torch.arange(28.0) - 13.5
    weights = [torch.ones(28, 28), axis.square().expand(28, 28), axis[:, None].expand(28, 28).abs(), axis.outer(axis)]
    moments = torch.stack([(images[:, 0] * each).sum((1, 2)) for each in weights], 1)
    offsets = torch.randn(count, 4) / 2
    wanted = (moments - moments.mean(0)) / moments.std(0) + offsets
    regressor = trained(
        networks.Regressor(), count, 300, lambda net, at: mse_loss(net(images[at], offsets[at]), wanted[at])
    )
    save("regressor", regressor, ["measures"], image=images, offset=offsets)

    quarters = images.reshape(count, 4, -1)

    def reading(net: nn.Module, at: Tensor) -> Tensor:
        # It starts from the state of another digit, as it does in a stream of them.
        state = torch.zeros(len(at), 48)
        for rows in (*quarters[at.roll(1)].unbind(1), *quarters[at].unbind(1)):
            scores, state = net(rows, state)
        return cross_entropy(scores, labels[at])

    reader = trained(networks.Reader(), count, 600, reading)
    save("reader", reader, ["scores", "next"], rows=quarters.flatten(0, 1), state=torch.zeros(1, 48))
    save("hidden-reader", networks.HiddenReader(reader), [], rows=quarters.flatten(0, 1))


def make_scene_models() -> None:
    count = 1500
    images, masks, objects = data.scenes(count)
    cells = (objects[:, :2] // data.CELL).long() @ torch.tensor([data.SIDE // data.CELL, 1])

    def detection(net: nn.Module, at: Tensor) -> Tensor:
        (boxes, scores), rows = net(images[at]), torch.arange(len(at))
        wanted = torch.zeros_like(scores)
        wanted[rows, cells[at], objects[at, 4].long()] = 1
        return 30 * binary_cross_entropy(scores, wanted) + mse_loss(boxes[rows, cells[at]], objects[at, :4]) / 20

    detector = trained(networks.Detector(), count, 600, detection)
    save("detector", detector, ["boxes", "scores"], 40, image=images)
    save("joined-detector", networks.Joined(detector), ["detections"], 40, image=images)

    rarity = torch.tensor([1.0, 2, 2, 8])
    segmenter = trained(
        networks.Segmenter(), count, 200, lambda net, at: cross_entropy(net(images[at]), masks[at], rarity)
    )
    save("segmenter", segmenter, ["scores"], 30, image=images)
    save("masker", networks.Labels(segmenter), ["mask"], 30, image=images)

    clean = data.crops(count, seed=2)
    noisy = (clean + torch.randn_like(clean) / 12).clamp(0, 1)
    denoiser = trained(networks.Denoiser(), count, 100, lambda net, at: mse_loss(net(noisy[at]), clean[at]))
    save("denoiser", denoiser, ["restored"], 20, image=noisy)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    make_digit_models()
    make_scene_models()
