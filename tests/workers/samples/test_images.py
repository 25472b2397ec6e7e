"""An image is read as a viewer shows it, or refused with the cause."""

import io
import struct
import tempfile
import zlib
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from edgeweb.common.findings import Problem
from edgeweb.modelfiles.signatures import TensorSpec
from tests.support.packing import zipped
from tests.workers.samples.test_reading import PIXELS, npy, picture
from tests.workers.support import fails_with
from workers.exchange import tensors
from workers.exchange.messages import INPUTS
from workers.samples.reading import ReadRequest, read
from workers.sandbox.limits import archive_bounds

GREY = PIXELS[..., 0]
STROKE = np.eye(6, 8, dtype=bool)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def read_file(content, name="image", preprocess="raw", **spec):
    """The samples, stacked, and the notes."""
    spec = TensorSpec(**{"name": "x", "dtype": "float32", "shape": [6, 8, 3], **spec})
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        (path := Path("upload").absolute()).write_bytes(content)
        reply = read(ReadRequest(files=[(name, path)], specs=[spec], bounds=archive_bounds(), preprocess=preprocess))
        return np.array([array for [array] in tensors.read(Path(INPUTS), 1)]), reply.notes


def shown(content, **options):
    return read_file(content, **options)[0][0]


def saved(image, format="PNG", **options):
    image.save(content := io.BytesIO(), format, **options)
    return content.getvalue()


def png(rows, width, depth, colour_type, **chunks):
    """For the kinds that Pillow does not write."""
    header = struct.pack(">IIBBBBB", width, len(rows), depth, colour_type, 0, 0, 0)
    data = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    named = [name.encode() + body for name, body in {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in named
    )


def netpbm(magic, values, white):
    scaled = np.round(values / 255 * white).astype(">u2" if white > 255 else "u1")
    return f"{magic}\n8 6\n{white}\n".encode() + scaled.tobytes()


def stroke(level, hidden):
    """A line of the grey `level` on a transparent background, whose pixels have the grey `hidden`."""
    return np.dstack([np.where(STROKE, level, hidden)] * 3 + [STROKE * 255]).astype(np.uint8)


def palette_stroke(format):
    image = Image.fromarray(STROKE.astype(np.uint8), "P")
    image.putpalette([9, 9, 9, 0, 0, 0])
    return saved(image, format, transparency=0)


DARK_STROKES = {
    "rgba": picture(stroke(0, 0)),
    "grey and alpha": picture(stroke(0, 0)[..., 2:]),
    "webp": picture(stroke(0, 0), "WEBP", lossless=True),
    "tiff": picture(stroke(0, 0), "TIFF"),
    "palette": palette_stroke("PNG"),
    "gif": palette_stroke("GIF"),
    "keyed colour": picture(stroke(0, 7)[..., :3], transparency=(7, 7, 7)),
    "keyed 16-bit grey": picture(np.where(STROKE, 0, 300).astype(np.uint16), transparency=300),
    "keyed 16-bit colour": png(stroke(0, 7)[..., :3].astype("<u2"), 8, 16, 2, tRNS=b"\7\0" * 3),
    "keyed 4-bit grey": png((~STROKE[:, ::2] * 16 + ~STROKE[:, 1::2]).astype("u1"), 8, 4, 0, tRNS=b"\0\1"),
}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("kind", DARK_STROKES)
def test_a_dark_stroke_on_a_transparent_ground_is_on_white(kind, channels):
    [found], notes = read_file(DARK_STROKES[kind], shape=[6, 8, channels])
    assert np.array_equal(found, np.dstack([~STROKE * 255] * channels))
    assert "image was partly transparent, and put on white." in notes


@pytest.mark.parametrize("hidden", [0, 255])
def test_a_light_stroke_is_on_black_unless_the_background_is_stated(hidden):
    assert np.array_equal(shown(picture(stroke(250, hidden)))[..., 0], STROKE * 250)
    assert shown(picture(stroke(250, hidden)), preprocess="raw on-white").min() == 250
    assert np.array_equal(shown(picture(stroke(90, hidden)), preprocess="raw on-black")[..., 0], STROKE * 90)


def test_half_transparent_pixels_are_blended_and_a_model_with_four_channels_gets_the_alpha():
    pixels = np.dstack([PIXELS, np.full((6, 8), 51, np.uint8)])
    np.testing.assert_allclose(shown(picture(pixels)), PIXELS * 0.2 + 204, atol=0.51)
    assert np.array_equal(shown(picture(pixels), shape=[6, 8, 4]), pixels)


GREYS = {
    "16-bit pgm": netpbm("P5", GREY, 65535),
    "10-bit pgm": netpbm("P5", GREY, 1023),
    "odd pgm": netpbm("P5", GREY, 200),
    "text pgm": f"P2 8 6 510 {' '.join(str(2 * int(value)) for value in GREY.flat)}\n".encode(),
    "16-bit ppm": netpbm("P6", np.dstack([GREY] * 3), 65535),
    "12-bit ppm": netpbm("P6", np.dstack([GREY] * 3), 4095),
    "16-bit png": picture(GREY.astype(np.uint16) * 257),
    "16-bit colour png": png((np.dstack([GREY] * 3).astype(int) * 257).astype(">u2"), 8, 16, 2),
    "16-bit tiff": picture(GREY.astype(np.uint16) * 257, "TIFF"),
    "big-endian tiff": picture((GREY.astype(int) * 257).astype(">u2"), "TIFF"),
    "inverted tiff": picture(~(GREY.astype(np.uint16) * 257), "TIFF", tiffinfo={262: 0}),
    "float tiff": picture(GREY / np.float32(255), "TIFF"),
    "pfm": picture(GREY / np.float32(255), "PPM"),
    "32-bit tiff": picture(GREY.astype(np.int32), "TIFF"),
    "jpeg 2000": picture(GREY.astype(np.uint16) * 257, "JPEG2000"),
    "avif": picture(GREY, "AVIF", quality=100),
}


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("kind", GREYS)
def test_every_depth_runs_from_black_to_white(kind, channels):
    found = shown(GREYS[kind], shape=[6, 8, channels])
    np.testing.assert_allclose(found[..., :3], np.dstack([GREY] * min(channels, 3)), atol=1)


def test_sixteen_bits_of_grey_are_all_kept():
    depths = np.arange(48, dtype=np.uint16).reshape(6, 8, 1) + 1000
    assert np.array_equal(shown(picture(depths[..., 0]), preprocess="", dtype="uint16", shape=[6, 8, 1]), depths)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_is_converted_to_rgb(format):
    cyan = Image.new("CMYK", (8, 6), (255, 0, 0, 0))
    np.testing.assert_allclose(shown(saved(cyan, format))[0, 0], [0, 255, 255], atol=2)


def test_a_colour_profile_is_applied_unless_it_is_srgb_or_damaged():
    swapped = SRGB.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    [found], notes = read_file(picture(icc_profile=swapped))
    np.testing.assert_allclose(found, PIXELS[..., ::-1], atol=1)
    assert "converted to sRGB" in notes[1]
    for profile in (SRGB, SRGB[:100]):
        assert np.array_equal(shown(picture(icc_profile=profile)), PIXELS)


@pytest.mark.parametrize(("gamma", "level"), [(100_000, 136), (45_455, 64)])
def test_a_pngs_gamma_is_applied(gamma, level):
    for rows, depth in ((np.full((6, 8), 64, "u1"), 8), (np.full((6, 8), 64 * 257, ">u2"), 16)):
        np.testing.assert_allclose(shown(png(rows, 8, depth, 0, gAMA=struct.pack(">I", gamma))), level, atol=0.01)


@pytest.mark.parametrize(
    ("format", "options"), [("PNG", {}), ("TIFF", {}), ("WEBP", {"lossless": True}), ("AVIF", {"quality": 100})]
)
def test_a_rotation_is_applied_once(format, options):
    (sideways := Image.Exif())[0x0112] = 6
    np.testing.assert_allclose(shown(picture(np.rot90(GREY), format, exif=sideways, **options))[..., 0], GREY, atol=1)


def test_pictures_that_no_viewer_shows_are_passed_over():
    first, second = Image.new("RGB", (8, 6), "white"), Image.new("RGB", (4, 3))
    assert shown(saved(first, "MPO", save_all=True, append_images=[second])).min() == 255
    (thumbnail := Image.new("RGB", (4, 3))).encoderinfo = {"tiffinfo": {254: 1}}
    assert (
        shown(saved(Image.new("RGB", (8, 6), "white"), "TIFF", save_all=True, append_images=[thumbnail])).min() == 255
    )


def frames(format):
    return picture(format=format, save_all=True, append_images=[Image.fromarray(~PIXELS)])


REFUSED = {
    **{f"moving.{format}": (frames(format), "2 frames") for format in ("GIF", "PNG", "WEBP", "TIFF", "AVIF")},
    "metres.tif": (picture(GREY / np.float32(10), "TIFF"), "floats from"),
    "holes.tif": (picture(np.full((6, 8), np.nan, np.float32), "TIFF"), "NaN"),
    "counts.tif": (picture(GREY.astype(np.int32) * 1000, "TIFF"), "32-bit integers from"),
    "phone.jpg": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99), "HEIC"),
    "phone": (b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic" + bytes(99), "HEIC"),
    "new.jxl": (b"\xff\x0a" + bytes(99), "JPEG XL"),
    "drawing": (b'<?xml version="1.0"?>\n<svg xmlns="http://www.w3.org/2000/svg"/>', "SVG"),
    "camera.NEF": (picture(format="TIFF"), "raw file"),
    "empty.png": (b"", "is empty"),
    "pointer.jpg": (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "page.jpg": (b"<html>404</html>", "damaged"),
    "cut": (picture(format="JPEG")[:30], "damaged"),
    "cut.avif": (picture(format="AVIF")[:-20], "damaged"),
    "huge.png": (png([np.zeros(1, "u1")] * 20_000, 20_000, 8, 0), "more than 178,956,970 pixels"),
    "cut.npy": (b"", "neither a whole NumPy file"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_is_refused_by_name_even_among_valid_images(name):
    content, words = REFUSED[name]
    with fails_with("bad-inputs") as raised:
        read_file(zipped({"set/sound.png": picture(), f"set/{name}": content}))
    assert all(each in raised.value.findings[0].cause for each in (f"set/{name}", words))


def test_other_files_in_a_folder_are_left_out_and_named():
    others = {"README": b"BMW cars, from the front", "classes.txt": b"P1 cat\nP2 dog\n", "labels.npy": npy([3, 4])}
    found, notes = read_file(zipped({"1.png": picture(), "2.avif": picture(format="AVIF"), **others}))
    assert len(found) == 2
    assert notes[-1] == "Left out 3 files in which there is no sample: README, classes.txt, labels."


@settings(max_examples=150)
@given(st.sampled_from([*GREYS.values(), *DARK_STROKES.values()]), st.integers(0, 999), st.binary(max_size=2))
@pytest.mark.filterwarnings("ignore")
def test_a_damaged_image_is_one_sample_or_a_refusal(content, place, junk):
    place %= len(content)
    try:
        outcome = read_file(zipped({"a.png": content[:place] + junk + content[place + 2 :]}))[0].shape
    except Problem as refusal:
        outcome = refusal.findings[0].id
    assert outcome in ((1, 6, 8, 3), "bad-inputs")


def test_the_mean_and_the_deviation_follow_their_channels_into_bgr():
    flat = picture(np.full((6, 8, 3), (124, 116, 104), np.uint8))
    assert not shown(flat, preprocess="raw bgr mean=124,116,104").any()
    wanted = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(shown(picture(), preprocess="imagenet bgr"), wanted[..., ::-1], atol=1e-5)


@pytest.mark.parametrize(
    ("preprocess", "dtype", "quantization", "words"),
    [
        ("raw", "int8", None, "clipped"),
        ("imagenet", "uint8", None, "clipped"),
        ("raw mean=124,116,104", "int8", None, "clipped"),
        ("raw", "uint8", (1 / 255, 0), "clipped"),
        ("signed", "int8", (1 / 255, -128), "clipped"),
        ("unit", "uint8", None, "only 2 levels"),
        ("unit", "int8", (1, -128), "only 2 levels"),
    ],
)
def test_preprocessing_that_an_integer_input_cannot_hold_is_refused(preprocess, dtype, quantization, words):
    with fails_with("bad-preprocessing") as raised:
        read_file(picture(), preprocess=preprocess, dtype=dtype, quantization=quantization)
    assert words in raised.value.findings[0].cause


@pytest.mark.parametrize(("scale", "noted"), [(1 / 128, False), (1 / 135, True)])
def test_a_calibrated_range_may_be_a_little_narrower(scale, noted):
    notes = read_file(picture(), preprocess="signed", dtype="int8", quantization=(scale, 0))[1]
    assert any("clipped" in note for note in notes) == noted
