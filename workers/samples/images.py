"""Image files as a model's inputs and outputs."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edgeweb.core.findings import problem
from edgeweb.core.preprocessing import Preprocessing
from edgeweb.core.signatures import TensorSpec
from workers.frameworks.tensors import Array

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_SHORTEST_SIDE = 5


def is_image(path: Path) -> bool:
    try:
        Image.open(path, formats=_FORMATS).close()
    except UnidentifiedImageError:
        return False
    return True


def encode(pixels: Array) -> Array:
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return np.frombuffer(file.getvalue(), np.uint8)


def decode(content: Array) -> Array:
    """Bytes that are no image come back as they are."""
    try:
        return np.asarray(Image.open(io.BytesIO(content.tobytes()), formats=_FORMATS))
    except (OSError, ValueError, SyntaxError):
        return content


def takes_images(spec: TensorSpec) -> bool:
    return spec.encoded_image or _layout(spec) is not None


def describe(spec: TensorSpec, stated: str) -> str:
    if spec.encoded_image:
        return "passed as files, which the model decodes"
    default = "" if stated else ". That is a guess; --preprocess states what the model was trained on"
    return f"{_steps(spec, stated)}{default}"


def to_array(path: Path, name: str, spec: TensorSpec, stated: str) -> Array:
    if spec.encoded_image:
        return np.fromfile(path, np.uint8)
    layout, steps = _layout(spec), _steps(spec, stated)
    assert layout
    sizes = dict(zip(layout, spec.shape or [None] * len(layout), strict=True))
    fixed = {axis: size for axis, size in sizes.items() if isinstance(size, int)}
    image = _open(path, name, _MODES[fixed.get("c", 3 if "c" in layout else 1)])
    size = (fixed.get("w", image.width), fixed.get("h", image.height))
    if size != image.size:
        resampling = Image.Resampling.BILINEAR
        image = ImageOps.fit(image, size, resampling) if steps.crop else image.resize(size, resampling)

    pixels = np.atleast_3d(np.array(image, np.float32))
    if steps.bgr and pixels.shape[-1] >= 3:
        pixels[..., :3] = pixels[..., 2::-1].copy()
    if {len(steps.mean), len(steps.std)} - {1, pixels.shape[-1]}:
        cause = f"The preprocessing has values for 3 channels, and {spec.name!r} has {pixels.shape[-1]}."
        raise problem("bad-preprocessing", "request", cause, "Give one mean and one std.")
    values = (pixels * (steps.high - steps.low) / 255 + steps.low - np.array(steps.mean)) / np.array(steps.std)
    values = np.moveaxis(values, -1, 0) if "ch" in layout else values if "c" in layout else values[..., 0]
    return _typed(values[np.newaxis] if "n" in layout else values, spec)


def _open(path: Path, name: str, mode: str) -> Image.Image:
    try:
        image = ImageOps.exif_transpose(Image.open(path, formats=_FORMATS))
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))  # Pillow would clip it instead.
        return image.convert(mode)
    except (OSError, ValueError, SyntaxError) as error:
        cause = f"The image {name} is damaged or truncated."
        raise problem("bad-inputs", "request", cause, "Save it again, or leave it out.", [str(error)]) from error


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
    """Unless a range is stated, pixels fill the range of a small integer type, and run from 0 to 1 in a float."""
    if spec.dtype in ("uint8", "int8"):
        limits, (scale, zero) = np.iinfo(spec.dtype), spec.quantization or (1, 0)
        whole_range = Preprocessing(low=(limits.min - zero) * scale, high=(limits.max - zero) * scale)
        return Preprocessing.parse(stated, whole_range)
    return Preprocessing.parse(stated)


def _typed(values: Array, spec: TensorSpec) -> Array:
    if spec.concrete_dtype.startswith("float"):
        return values.astype(spec.concrete_dtype)
    limits, (scale, zero) = np.iinfo(spec.dtype), spec.quantization or (1, 0)
    return np.asarray((values / scale + zero).round().clip(limits.min, limits.max), spec.dtype)
