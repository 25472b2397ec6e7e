"""Tells image files from others, and opens those that hold one picture which can be read."""

import contextlib
import re
import struct
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from PIL import ExifTags, Image, ImageSequence, TiffImagePlugin

from edgeweb.common.findings import Problem, problem

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000", "QOI")
_DECODING_ERRORS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, TypeError, struct.error)
_HEAD_BYTES = 1024
_CAMERA_RAW = "a camera's raw file"
# By what each is called: its file names' endings, and how it begins.
_READ = {
    "PNG": ("png apng", rb"\x89PNG"),
    "JPEG": ("jpg jpeg jpe jfif mpo", rb"\xff\xd8\xff"),
    "TIFF": ("tif tiff", rb"II[*+]\0|MM\0[*+]"),
    "GIF": ("gif", rb"GIF8[79]a"),
    "WebP": ("webp", rb"RIFF.{4}WEBP"),
    "BMP": ("bmp dib", rb"BM.{4}\0{4}"),
    "AVIF": ("avif avifs", rb".{4}ftypavi[fs]"),
    "JPEG 2000": ("jp2 j2k jpx jpf", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51"),
    "Netpbm": ("pbm pgm ppm pnm pfm", rb"P[456fF]\s+\d+\s+\d+\s"),
    "QOI": ("qoi", rb"qoif"),
}
_NOT_READ = {
    "a HEIC image": ("heic heif hif", rb".{4}ftyp(he[iv][cxms]|m[is]f1)"),
    "a JPEG XL image": ("jxl", rb"\0\0\0\x0cJXL "),
    "an SVG drawing": ("svg svgz", rb"(\xef\xbb\xbf)?\s*(<[?!][^>]*>\s*)*<svg\b"),
    "an OpenEXR image": ("exr", rb"v/1\x01"),
    "a Radiance HDR image": ("", rb"#\?(RADIANCE|RGBE)"),
    "a Photoshop or GIMP document": ("psd xcf", rb"8BPS\0|gimp xcf"),
    "a DICOM image": ("dcm", rb".{128}DICM"),
    _CAMERA_RAW: ("dng cr2 cr3 nef arw raf orf rw2 pef", rb"II\*\0.{4}CR|FUJIFILMCCD"),
    "an image in a rare format": ("tga ico pcx dds pam jxr ktx ktx2 xbm xpm sgi fits eps wmf emf", rb"P7\nWIDTH"),
}
_SAVE_AGAIN = "Save it as a PNG or a JPEG, or leave it out."


def is_image(path: Path, name: str) -> bool:
    """Whether the file is an image. One that cannot be read counts too, so that it is refused and not skipped."""
    if _kind(_READ | _NOT_READ, path, name):
        return True
    with contextlib.suppress(*_DECODING_ERRORS), Image.open(path, formats=FORMATS):
        return True
    return False


@contextlib.contextmanager
def opened(path: Path, name: str) -> Iterator[Image.Image]:
    """Opens an image, and turns decoding errors into refusals, also within the block, since Pillow decodes lazily."""
    if _kind(_NOT_READ, path, name) == _CAMERA_RAW:  # Many are TIFFs, of which Pillow would give the thumbnail.
        raise refusal(name, f"is {_CAMERA_RAW}, which edgeweb does not read")
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, which scrambles one that is rotated.
        with path.open("rb") as file, Image.open(file, formats=FORMATS) as image:
            if (count := _count_pictures(image)) > 1:
                fix = "Save each one that is a sample as a file of its own."
                raise refusal(name, f"holds {count:,} frames or pages, and a sample is one picture", fix)
            yield image
    except Image.DecompressionBombError as error:
        limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
        raise refusal(name, f"has more than {limit:,} pixels", "Scale it down, or leave it out.") from error
    except _DECODING_ERRORS as error:
        raise _unreadable(path, name) from error


def refusal(name: str, predicate: str, fix: str = _SAVE_AGAIN) -> Problem:
    return problem("bad-inputs", "request", f"The image {name} {predicate}.", fix)


def _count_pictures(image: Image.Image) -> int:
    """Counts the frames or pages that a viewer shows, without a JPEG's depth or gain map or a TIFF's thumbnails."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        kinds = [image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) for _ in ImageSequence.Iterator(image)]
        image.seek(0)
        return 1 + sum(not kind & 1 for kind in kinds[1:])
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)


def _unreadable(path: Path, name: str) -> Problem:
    head = _head(path)
    if not head:
        return refusal(name, "is empty", "Copy or download it again, or leave it out.")
    if head.startswith(b"version https://git-lfs"):
        return refusal(name, "is a Git LFS pointer, which stands in for the real file", "Run `git lfs pull`.")
    if kind := _kind(_NOT_READ, path, "") or _kind(_NOT_READ, path, name):
        return refusal(name, f"is {kind}, which edgeweb does not read")
    if _kind(_READ, path, "") == "TIFF":
        return refusal(name, "is damaged, or is a kind of TIFF that edgeweb does not read, such as colours in floats")
    return refusal(name, "is damaged or truncated", "Save it again, or leave it out.")


def _kind(kinds: dict[str, tuple[str, bytes]], path: Path, name: str) -> str | None:
    head, ending = _head(path), PurePosixPath(name).suffix.lower()[1:]
    fitting = (kind for kind, (ends, start) in kinds.items() if ending in ends.split() or re.match(start, head, re.S))
    return next(fitting, None)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
