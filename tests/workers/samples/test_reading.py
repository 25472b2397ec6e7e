"""Arrays and images, in every form that people have them."""

import gzip
import io

import numpy as np
import pytest
from PIL import Image

from edgeweb.modelfiles.signatures import TensorSpec
from tests.support.packing import MAC_LITTER, tarred, written, zipped
from tests.workers.support import fails_with
from workers.exchange import tensors
from workers.exchange.messages import INPUTS
from workers.samples.reading import ReadRequest, read
from workers.sandbox.limits import archive_bounds

ROW = TensorSpec(name="dense/row:0", dtype="float32", shape=[1, 2])
MASK = TensorSpec(name="mask", alias="serving_default_mask:0", dtype="int32", shape=[1])
PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def npz(**arrays):
    np.savez_compressed(content := io.BytesIO(), **arrays)
    return content.getvalue()


def picture(pixels=PIXELS, format="PNG", **options):
    Image.fromarray(pixels).save(content := io.BytesIO(), format, **options)
    return content.getvalue()


@pytest.fixture
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def of(files, *specs, **order):
        paths = written(tmp_path, {str(index): content for index, content in enumerate(files.values())})
        named = list(zip(files, paths, strict=True))
        reply = read(ReadRequest(files=named, specs=list(specs), bounds=archive_bounds(), **order))
        return [[np.array(array) for array in sample] for sample in tensors.read(tmp_path / INPUTS, len(reply.names))]

    return of


@pytest.mark.parametrize(
    "files",
    [
        {"x.npy": npy([[1.0, 2], [3, 4]])},
        {"x.npz": gzip.compress(npy([[1, 2], [3, 4]]))},
        {"x.bin": npz(anything=[[[1, 2]], [[3, 4]]])},
        {"x.npz": npz(**{ROW.name: [[1, 2], [3, 4]], "labels": [0, 1]})},
        {"x.npz": npz(**{f"{ROW.name}/0": [1, 2], f"{ROW.name}/1": [3, 4]})},
        {"a.npy": npy([1, 2]), "b.npy": npy([3, 4])},
        {"a.npz": npz(arr_0=[1, 2]), "b.npz": npz(arr_0=[3, 4])},
        {"x.zip": zipped({"set/s10.npy": npy([3, 4]), "set/s9.npy": npy([1, 2])})},
        {"x.zip": zipped({"s1.npy": npy([1, 2]), "s2.npy": npy([3, 4])})},
        {"x.tgz": tarred({**MAC_LITTER, "set/all.npz": npz(x=[[1, 2], [3, 4]]), "set/README": b"text"}, "gz")},
    ],
)
def test_every_form_gives_the_same_samples(samples, files):
    assert [(array.dtype, array.tolist()) for [array] in samples(files, ROW)] == [
        ("float32", [[1, 2]]),
        ("float32", [[3, 4]]),
    ]


def test_files_are_matched_by_their_names_and_arrays_by_an_alias(samples):
    for files in ({"mask.npy": npy([1]), "arr_0.npy": npy([1, 2])}, {"x": npz(**{MASK.alias: [1], ROW.name: [1, 2]})}):
        assert [array.tolist() for array in samples(files, ROW, MASK)[0]] == [[[1, 2]], [1]]


def test_names_may_look_like_paths(samples):
    specs = [spec.model_copy(update={"name": f"/head/{index}_out"}) for index, spec in enumerate([ROW, MASK])]
    found = samples({"x.npz": npz(**{specs[1].name: [1], specs[0].name: [1, 2]})}, *specs)
    assert [array.tolist() for array in found[0]] == [[[1, 2]], [1]]


def test_calibration_rows_are_regrouped_into_batches_of_the_runs_size(samples):
    spec = ROW.model_copy(update={"shape": [2, 1]})
    found = samples({"x.npy": npy([[1], [2], [3]])}, spec, regroup=True)
    assert [array.tolist() for [array] in found] == [[[1], [2]], [[3], [1]]]


def test_state_starts_at_zero_and_expected_outputs_may_be_only_some(samples):
    files = {"x.npz": npz(**{ROW.name: [1, 2]})}
    assert samples(files, ROW, MASK, zero_if_absent=["mask"])[0][1].tolist() == [0]
    assert len(samples(files, ROW, MASK, role="output")[0]) == 1
    with fails_with("missing-output"):
        samples({"x.npz": npz(**{ROW.name: [1, 2], "misspelt": [1]})}, ROW, MASK, role="output")


@pytest.mark.parametrize("content", [b"", b"1,2", npy([{}]), npy([1.0, 2])[:-1], picture()[:-40]])
def test_what_is_no_array_is_the_requests_fault(samples, content):
    with fails_with("bad-inputs") as raised:
        samples({"x.npy": content}, TensorSpec(name="image", dtype="float32", shape=[1, 3, 6, 8]))
    assert raised.value.findings[0].owner == "request"


@pytest.mark.parametrize(
    ("spec", "preprocess", "wanted"),
    [
        ({"shape": [1, 6, 8, 3]}, "", PIXELS[None] / 255),
        ({"shape": ["n", 3, "h", "w"]}, "raw", PIXELS.transpose(2, 0, 1)[None]),
        ({"shape": ["n", "c", "h", "w"]}, "raw", PIXELS.transpose(2, 0, 1)[None]),
        ({"shape": [6, 8, 3]}, "signed bgr", PIXELS[..., ::-1] / 127.5 - 1),
        ({"shape": [6, 8, 3]}, "imagenet", (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ({"shape": [6, 8, 3]}, "raw mean=[1, 2, 3] std=2", (PIXELS - np.array([1, 2, 3])) / 2),
        ({"shape": [6, 6, 3]}, "raw", PIXELS[:, 1:7]),
        ({"shape": [1, 6, 8]}, "raw", np.array(Image.fromarray(PIXELS).convert("L"))[None]),
        ({"shape": [6, 8, 3], "dtype": "uint8"}, "", PIXELS),
        ({"shape": [6, 8, 3], "dtype": "int8", "quantization": (0.1, 5)}, "", PIXELS.astype(int) - 128),
        ({"shape": [6, 8, 3], "dtype": "int8", "quantization": (0.1, 5)}, "unit", (PIXELS / 25.5 + 5).round()),
    ],
)
def test_an_image_takes_the_inputs_layout_and_the_stated_steps(samples, spec, preprocess, wanted):
    spec = TensorSpec(**{"name": "image", "dtype": "float32", **spec})
    [[array]] = samples({"photo": picture()}, spec, preprocess=preprocess)
    assert (array.dtype, array.shape) == (spec.dtype, wanted.shape)
    np.testing.assert_allclose(array, wanted, atol=1e-5)


def test_images_of_any_kind_and_size_join_the_other_inputs_arrays(samples):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    files = {
        "set/1.png": picture(np.rot90(PIXELS), exif=sideways),
        "set/2.JPG": picture(PIXELS.repeat(9, 0), "JPEG"),
        "set/3.png": picture(np.full((6, 8), 0x8000, np.uint16)),
        "set/labels.csv": b"1,cat",
    }
    image = TensorSpec(name="image", dtype="uint8", shape=[6, 8, 3])
    found = samples({"images.zip": zipped(files), "mask.npy": npy([1])}, MASK, image)
    assert [[array.shape for array in sample] for sample in found] == [[(1,), (6, 8, 3)]] * 3
    assert np.array_equal(found[0][1], PIXELS)
    assert set(found[2][1].flat) == {128}


def test_an_image_for_a_model_that_takes_none_is_refused(samples):
    with fails_with("no-image-input"):
        samples({"photo.png": picture()}, ROW)
