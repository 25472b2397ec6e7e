"""Made-up outputs of each kind of model, and the noise that a correct lower precision adds to them."""

import numpy as np

from edgeweb.modelfiles.signatures import TensorSpec
from workers.verification.comparison import Criteria, compare

ARITHMETICS = ["fp32", "fp16", "lossy"]


def judged(outputs, references, arithmetic="lossy", **more):
    specs = [TensorSpec(name="y", dtype="any", shape=None, quantization=more.pop("quantization", None))]
    [agreement] = compare({"y": list(outputs)}, {"y": list(references)}, Criteria(specs, arithmetic, **more)).outputs
    assert bool(agreement.detail) == (agreement.verdict != "pass")
    return agreement


def verdict(*arguments, **more):
    return judged(*arguments, **more).verdict


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def noisy(references, size, seed=1):
    return references + normal(*references.shape, seed=seed) * np.float32(size)


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def softmax(logits, axis=-1):
    powers = np.exp(logits - logits.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def class_logits(samples, classes=10, seed=0):
    """Sample n is clearly of class n modulo `classes`."""
    logits = normal(samples, 1, classes, seed=seed)
    logits[np.arange(samples), 0, np.arange(samples) % classes] += 8
    return logits


def mask_logits(samples=10, side=64):
    """Class 1 has a large object and a small one in each sample, and class 2 only a small one."""
    logits = normal(samples, 1, 3, side, side) / 2
    logits[:, :, 0] += 4
    for index, sample in enumerate(logits):
        sample[:, 1, 5 + index : 35 + index, 5:35] += 8
        sample[:, 1, 55:58, 10 + index : 13 + index] += 8
        sample[:, 2, 10 + index : 13 + index, 50:53] += 8
    return logits


def detections(samples=10, anchors=500, classes=20):
    """As YOLO has them: four rows of pixels, and then one of confidences for each class."""
    generator, logits = np.random.default_rng(0), normal(samples, 1, classes, anchors) - 8
    for sample in logits:
        sample[0, generator.integers(3, size=4), generator.integers(anchors, size=4)] = generator.uniform(0, 3, 4)
    return np.concatenate([generator.uniform(0, 640, (samples, 1, 4, anchors)), sigmoid(logits)], 2).astype(np.float32)
