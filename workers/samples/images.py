"""Image files as a model's inputs and outputs."""

import collections
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from edgeweb.common.findings import problem
from edgeweb.common.units import plural
from edgeweb.modelfiles.signatures import TensorSpec
from edgeweb.protocol.preprocessing import Preprocessing
from workers.exchange.tensors import Array
from workers.samples import image_files, viewing

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SHORTEST_SIDE = 5
# A quantized input's range is that of its calibration samples, which need not have reached black and white.
_MOST_CLIPPED = 0.1
_FEWEST_LEVELS = 8


def encode(pixels: Array) -> Array:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return np.frombuffer(file.getvalue(), np.uint8)


def decode(content: Array) -> Array:
    """Decodes an image file's bytes to pixels. Bytes that are not an image are returned as they are."""
    try:
        return np.asarray(Image.open(io.BytesIO(content.tobytes()), formats=image_files.FORMATS))
    except (OSError, ValueError, SyntaxError):
        return content


def takes_images(spec: TensorSpec) -> bool:
    return spec.encoded_image or _layout(spec) is not None


def describe(spec: TensorSpec, stated: str) -> str:
    if spec.encoded_image:
        return "passed as files, which the model decodes"
    default = "" if stated else ". That is a guess; --preprocess states what the model was trained on"
    return f"{_steps(spec, stated)}{default}"


def to_arrays(files: Sequence[tuple[str, Path]], spec: TensorSpec, stated: str) -> tuple[list[Array], list[str]]:
    """Preprocesses each (name, path) into one sample. Also returns notes on what was done."""
    notes = [f"{plural(len(files), 'image')} for the input {spec.name!r}: {describe(spec, stated)}."]
    if spec.encoded_image:
        return [np.fromfile(path, np.uint8) for _, path in files], notes
    layout, steps = _layout(spec), _steps(spec, stated)
    assert layout
    sizes = dict(zip(layout, spec.shape or [None] * len(layout), strict=True))
    fixed = {axis: size for axis, size in sizes.items() if isinstance(size, int)}
    channels = fixed.get("c", 3 if "c" in layout else 1)
    if {len(steps.mean), len(steps.std)} - {1, channels}:
        cause = f"The preprocessing has values for 3 channels, and {spec.name!r} has {channels}."
        raise problem("bad-preprocessing", "request", cause, "Give one mean and one std.")
    notes += _check_range(spec, steps)

    arrays, changed = [], collections.defaultdict(list)
    for name, path in files:
        view = viewing.view(path, name, _MODES[channels], steps.background)
        for change in view.changes:
            changed[change].append(name)
        size = (fixed.get("w", view.image.width), fixed.get("h", view.image.height))
        values = _normalised(_pixels(view.image, size, channels, crop=steps.crop), steps)
        # Only now, since the mean and the deviation are stated in the order R, G, B.
        if steps.bgr and channels >= 3:
            values[..., :3] = values[..., 2::-1].copy()
        values = np.moveaxis(values, -1, 0) if "ch" in layout else values if "c" in layout else values[..., 0]
        arrays.append(_typed(values[np.newaxis] if "n" in layout else values, spec))
    for change, names in changed.items():
        which = f"{names[0]} was" if len(names) == 1 else f"{names[0]} and {plural(len(names) - 1, 'other image')} were"
        notes.append(f"{which} {change}.")
    return arrays, notes


def _pixels(image: Image.Image, size: tuple[int, int], channels: int, *, crop: bool) -> Array:
    if size != image.size:
        resampling = Image.Resampling.BILINEAR
        image = ImageOps.fit(image, size, resampling) if crop else image.resize(size, resampling)
    return np.broadcast_to(np.atleast_3d(np.array(image, np.float32)), (image.height, image.width, channels))


def _normalised(pixels: Array, steps: Preprocessing) -> Array:
    scaled = pixels * (steps.high - steps.low) / 255 + steps.low
    return np.asarray((scaled - np.array(steps.mean)) / np.array(steps.std))


def _check_range(spec: TensorSpec, steps: Preprocessing) -> list[str]:
    """Refuses steps that would clip an integer input or leave it a few levels. A little clipping gets a note."""
    if spec.concrete_dtype.startswith("float"):
        return []
    limits, (scale, zero) = np.iinfo(spec.dtype), spec.quantization or (1, 0)
    least, most = (limits.min - zero) * scale, (limits.max - zero) * scale
    low, high = np.sort(_normalised(np.array([[0.0], [255.0]]), steps), axis=0)
    # One step is only rounding, as when 1.0 becomes 127/128.
    beyond = (least - scale - low).clip(0) + (high - most - scale).clip(0)
    clipped, levels = float((beyond / (high - low)).max()), round(float((high - low).min() / scale)) + 1
    ranges = (
        f"The preprocessing gives values from {low.min():.4g} to {high.max():.4g}, and the {spec.dtype} input "
        f"{spec.name!r} holds {least:.4g} to {most:.4g} in steps of {scale:.3g}"
    )
    fix = "State the range that the model was trained on, such as raw, or leave the range, mean and std out."
    if clipped > (_MOST_CLIPPED if spec.quantization else 0):
        raise problem("bad-preprocessing", "request", f"{ranges}, so pixels would be clipped.", fix)
    if levels < _FEWEST_LEVELS:
        cause = f"{ranges}, so an image would keep only {plural(levels, 'level')} of brightness."
        raise problem("bad-preprocessing", "request", cause, fix)
    return [f"{ranges}, so the darkest or brightest pixels are clipped."] if clipped else []


def _layout(spec: TensorSpec) -> str | None:
    """The order of batch, channels, height and width, if the shape could be an image's."""
    if spec.shape is None:
        return "nchw"  # Only PyTorch leaves the rank free as a rule.
    layouts = {4: ("nchw", "nhwc"), 3: ("chw", "hwc", "nhw")}.get(len(spec.shape), ())
    for layout in layouts if spec.dtype not in ("int32", "int64", "bool") else ():
        sizes = dict(zip(layout, spec.shape, strict=True))
        sides = [side for side in (sizes["h"], sizes["w"]) if isinstance(side, int)]
        if sizes.get("c", 1) in _MODES and min(sides, default=_SHORTEST_SIDE) >= _SHORTEST_SIDE:
            return layout
    all_free = not any(isinstance(axis, int) for axis in spec.shape[1:])
    return "nchw" if len(spec.shape) == 4 and all_free and spec.dtype.startswith("float") else None


def _steps(spec: TensorSpec, stated: str) -> Preprocessing:
    """Returns the preprocessing to apply.

    By default, pixels fill a small integer type's range, or 0 to 1 in a float.
    """
    if spec.dtype in ("uint8", "int8", "uint16"):
        limits, (scale, zero) = np.iinfo(spec.dtype), spec.quantization or (1, 0)
        whole_range = Preprocessing(low=(limits.min - zero) * scale, high=(limits.max - zero) * scale)
        return Preprocessing.parse(stated, whole_range)
    return Preprocessing.parse(stated)


def _typed(values: Array, spec: TensorSpec) -> Array:
    if spec.concrete_dtype.startswith("float"):
        return values.astype(spec.concrete_dtype)
    limits, (scale, zero) = np.iinfo(spec.dtype), spec.quantization or (1, 0)
    return np.asarray((values / scale + zero).round().clip(limits.min, limits.max), spec.dtype)
