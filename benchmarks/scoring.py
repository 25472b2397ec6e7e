"""Scoring 10,000 photographs of 224×224, as a whole command, against a script that runs the same two models."""

import contextlib
import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
from PIL import Image

from benchmarks.measuring import Row, ratio_row, seconds_of, succeeded
from tests.support.models import from_text
from tests.support.stack import HOST, Stack

_CLASSES, _SIDE = 10, 224
# MobileNet v1 at three quarters of its width: each block's channels and stride. A light model shows most overhead.
_BLOCKS = [(48, 1), (96, 2), (96, 1), (192, 2), (192, 1), (384, 2), *[(384, 1)] * 5, (768, 2), (768, 1)]


def _mobilenet(path: Path) -> Path:
    """Its features are random, and its last layer is fitted to tell the classes apart."""
    generator, lines, weights, before = np.random.default_rng(0), [], {}, 3
    layers = [(24, 3, 2, 1)]
    for channels, stride in _BLOCKS:
        layers += [(layers[-1][0], 3, stride, layers[-1][0]), (channels, 1, 1, 1)]
    for at, (channels, side, stride, groups) in enumerate(layers):
        shape = (channels, before // groups, side, side)
        weights[f"w{at}"] = generator.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape).astype("f")
        how = f"pads = {[side // 2] * 4}, strides = {[stride] * 2}, group = {groups}"
        lines.append(f"c{at} = Conv <{how}> ({f'r{at - 1}' if at else 'image'}, w{at})  r{at} = Relu (c{at})")
        before = channels
    lines.append(f"pooled = GlobalAveragePool (r{len(layers) - 1})  flat = Flatten (pooled)  y = Gemm (flat, dense)")

    def saved(dense: np.ndarray) -> Path:
        graph = f"m (float[1,3,{_SIDE},{_SIDE}] image) => (float[1,{dense.shape[1]}] y) {{ {' '.join(lines)} }}"
        return from_text(path, graph, dense=dense.astype("f"), **weights)

    session, labels = onnxruntime.InferenceSession(saved(np.eye(before))), np.arange(200) % _CLASSES
    images = (np.asarray(_photograph(label, generator)) / 255 for label in labels)
    tensors = (((each - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(2, 0, 1)[None] for each in images)
    features = np.concatenate([session.run(None, {"image": each.astype("f")})[0] for each in tensors])
    return saved(np.linalg.lstsq(features, np.eye(_CLASSES)[labels], rcond=1e-3)[0])


def _photograph(label: int, generator: np.random.Generator) -> Image.Image:
    """Blurred noise with its class's tint, which is about as large a JPEG as a photograph."""
    tint = np.random.default_rng(label).integers(0, 130, 3)
    return Image.fromarray((generator.integers(0, 125, (56, 56, 3)) + tint).astype(np.uint8)).resize((_SIDE, _SIDE))


def _folders(folder: Path, count: int) -> Path:
    generator = np.random.default_rng(count)
    for index in range(count):
        (place := folder / f"class{index % _CLASSES}").mkdir(parents=True, exist_ok=True)
        _photograph(index % _CLASSES, generator).save(place / f"{index}.jpg", quality=90)
    return folder


@contextlib.contextmanager
def _peak_memory(stack: Stack) -> Iterator[list[int]]:
    """Records the peak of the total resident memory of the worker, its sandboxes and the runner."""
    worker, peak, done = psutil.Process(stack.worker_pid), [0], threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            with contextlib.suppress(psutil.Error):
                held = sum(each.memory_info().rss for each in [worker, *worker.children(recursive=True)])
                peak[0] = max(peak[0], held)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


def _score(model: Path, images: Path) -> tuple[float, int, float]:
    """Returns the seconds, the peak memory and the top-1, on a home that has only compiled its runner."""
    printed: list[str] = []
    with Stack() as stack:
        succeeded(stack.deploy(model, "--runs=1"))
        flags = [*HOST, "--inputs", images, "--labels=folders", "--preprocess=imagenet", "--json"]
        with _peak_memory(stack) as peak:
            seconds = seconds_of(lambda: printed.append(stack.cli("deploy", model, *flags).stdout))
    return seconds, peak[0], succeeded(json.loads(printed[0]))["result"]["metrics"]["top1"]["value"]


def measure(scale: float) -> Iterator[Row]:
    count, script = round(10_000 * scale), Path(__file__).with_name("scripts") / "score_by_hand.py"
    with tempfile.TemporaryDirectory() as scratch:
        model, printed = _mobilenet(Path(scratch, "mobilenet.onnx")), list[bytes]()
        many, few = _folders(Path(scratch, "many"), count), _folders(Path(scratch, "few"), count // 10)
        baseline = seconds_of(lambda: printed.append(subprocess.check_output([sys.executable, script, model, many])))
        (seconds, memory, top1), (_, memory_for_few, _) = _score(model, many), _score(model, few)
    # The script rounds its pixels in float32, which can flip a near tie.
    assert abs(top1 - float(printed[0].split()[1])) <= 0.001, (top1, printed)
    yield ratio_row(f"Scoring {count:,} images", baseline, seconds, 1.3)
    more, held = memory - memory_for_few, [f"{each / 1e6:.0f} MB" for each in (memory_for_few, memory)]
    yield Row(
        f"The worker's memory, against {count // 10:,} images", *held, f"{more / 1e6:+.0f} MB", "< 500 MB", more < 500e6
    )
