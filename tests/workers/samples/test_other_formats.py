"""Audio, tables, saved tensors and raw files as samples."""

import io
import json
import tempfile
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeweb.common.findings import Problem
from edgeweb.modelfiles.signatures import TensorSpec
from tests.support.packing import written, zipped
from tests.workers.samples.test_reading import npy, npz, picture
from tests.workers.support import fails_with
from workers.exchange import tensors
from workers.exchange.messages import INPUTS
from workers.samples import spool
from workers.samples.reading import ReadRequest, read
from workers.samples.sets import NAMES, SampleNames
from workers.sandbox.limits import archive_bounds

X = TensorSpec(name="x", dtype="float32", shape=[1, 3])
IDS = TensorSpec(name="ids", dtype="int64", shape=[1, 2])
VALUES = np.array([[1.5, -2, 3], [4, 0.25, 6]], np.float32)


def read_files(files, *specs, **more):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        contents = {str(at): it.encode() if isinstance(it, str) else it for at, it in enumerate(files.values())}
        named = list(zip(files, written(Path(folder), contents), strict=True))
        reply = read(ReadRequest(files=named, specs=list(specs), bounds=archive_bounds(), **more))
        if reply.needs:
            return reply
        samples = list(tensors.Indexed(Path(INPUTS), len(reply.names)))
        return SimpleNamespace(samples=samples, notes=reply.notes, names=list(map(str, SampleNames.read(Path(NAMES)))))


def pb(array, name=""):
    return onnx.numpy_helper.from_array(np.asarray(array), name).SerializeToString()


@pytest.mark.parametrize(
    "files",
    [
        {"x.csv": "1.5,-2,3\n4,0.25,6\n"},
        {"x.csv": "\ufeffReadings of May\r\n\r\na;b;c\r\n1,5;-2;3\r\n;;\r\n4;0,25;6\r\n"},
        {"x.csv": ",0,1,2\n0,1.5,-2,3\n1,4,0.25,6\n"},
        {"x.csv": "a,b,c,label\nm,s,kg,-\n1.5,-2,3,0\n4,0.25,6,1\n"},
        {"x.csv": "0,1,2\n1.5,-2.0,3.0\n4.0,0.25,6.0\n"},
        {"x.tsv": "Label\ta\tb\tc\ncat\t1.5\t-2\t3\ndog\t4\t.25\t6e0\n"},
        {"x.txt": "# saved by NumPy\n1.5e+00  -2 3\n4 0.25 6\n"},
        {"set/data.csv": "1.5,-2,3\n4,0.25,6\n", "set/notes.txt": "taken in May"},
        {"x.json": json.dumps(VALUES.tolist())},
        {"x.json": json.dumps({"instances": [{"x": row} for row in VALUES.tolist()]})},
        {"a.raw": VALUES[0].tobytes(), "b.raw": VALUES[1].tobytes()},
        {
            "input_list.txt": "%out\r\n/data/local/tmp/b.raw\r\nx:=a.raw\r\n",
            "a.raw": VALUES[1].tobytes(),
            "b.raw": VALUES[0].tobytes(),
        },
        {
            "set.zip": zipped(
                {
                    f"test_data_set_{at}/{side}_0.pb": pb(VALUES[at : at + 1] * gain)
                    for at in (0, 1)
                    for side, gain in (("input", 1), ("output", 7))
                }
            )
        },
    ],
)
def test_every_form_gives_the_same_samples(files):
    assert [(array.dtype, array.tolist()) for [array] in read_files(files, X).samples] == [
        ("float32", [row]) for row in VALUES.tolist()
    ]


@pytest.mark.parametrize(
    "files",
    [
        {
            "d/input_list.txt": "input_0_0.bin input_0_1.bin\n",
            "d/input_0_0.bin": VALUES[0].tobytes(),
            "d/input_0_1.bin": np.array([7, 0]).tobytes(),
        },
        {
            "d/list.txt": "ids:0:=i/1.raw x:=x/1.raw",
            "d/x/1.raw": VALUES[0].tobytes(),
            "d/i/1.raw": np.array([7, 0], "f").tobytes(),
        },
        {"input_0.pb": pb(VALUES[:1]), "input_1.pb": pb([[7, 0]])},
        {"a.pb": pb([[7, 0]], "ids"), "b.pb": pb(VALUES[:1], "x")},
        {"ids.csv": "7,0", "x.json": "[1.5, -2, 3]"},
    ],
)
def test_every_form_can_fill_several_inputs(files):
    assert [[array.tolist() for array in sample] for sample in read_files(files, X, IDS).samples] == [
        [[[1.5, -2, 3]], [[7, 0]]]
    ]


def test_floats_in_a_raw_file_are_quantized_and_native_values_are_not():
    spec = TensorSpec(name="x", dtype="uint8", shape=[3], quantization=(0.5, 10))
    found = read_files({"a.raw": VALUES[0].tobytes(), "b.raw": bytes([13, 6, 16])}, spec)
    assert [array.tolist() for [array] in found.samples] == [[13, 6, 16]] * 2


def test_pytorchs_tensors_ask_for_its_toolkit():
    assert read_files({"x.pt": zipped({"x/data.pkl": b""})}, X).needs == "torch"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"x.csv": "1,2,3,4\n5,6,7,8"}, "4 values in a row"),
        ({"x.csv": "1,2,3\n4,,6"}, "Line 2 of x.csv has ''"),
        ({"x.csv": "1,2,3\n4,5"}, "Line 2 of x.csv has 2 values"),
        ({"x.csv": "1,2\n3,4,5\n6,7,8"}, "Line"),
        ({"x.csv": "1,234;2;3"}, "'1,234', which is not clearly one number"),
        ({"x.json": '[["a"]]'}, "other than lists of numbers"),
        ({"x.raw": b"12345"}, "The 5 bytes of x.raw"),
        ({"list.txt": "gone.raw", "a.raw": VALUES[0].tobytes()}, "names 'gone.raw'"),
        ({"list.txt": "/d/cat/1.raw\n/d/dog/1.raw", "1.raw": VALUES[0].tobytes()}, "the upload has only 1.raw"),
        ({"list.txt": "\n", "a.raw": VALUES[0].tobytes()}, "names no files"),
        ({"x.pb": b"\xff\xff"}, "not a whole ONNX tensor"),
    ],
)
def test_what_cannot_be_read_names_its_cause(files, words):
    with fails_with("bad-inputs") as raised:
        read_files(files, X)
    assert words in raised.value.findings[0].cause


@settings(max_examples=100)
@given(
    st.lists(st.sampled_from([*'12,;\t\n "[]{}:', "a", "0.5", "nan"]), max_size=20),
    st.sampled_from(["x.csv", "x.json", "x.txt"]),
)
def test_any_text_is_read_or_refused(parts, name):
    try:
        shapes = {array.shape for [array] in read_files({name: "".join(parts)}, X).samples}
    except Problem:
        shapes = {(1, 3)}
    assert shapes == {(1, 3)}


def tone(rate, channels=1, format="WAV", seconds=0.5):
    """440 Hz. A second channel is silent."""
    frames = np.zeros((round(rate * seconds), channels))
    frames[:, 0] = 0.4 * channels * np.sin(np.arange(len(frames)) * 2 * np.pi * 440 / rate)
    soundfile.write(content := io.BytesIO(), frames, rate, format=format, subtype="PCM_16")
    return content.getvalue()


def sound(*shape, dtype="float32"):
    return TensorSpec(name="sound", dtype=dtype, shape=list(shape))


@pytest.mark.parametrize(
    "clip", [tone(8000), tone(44_100, 2), tone(22_050, format="FLAC")], ids=["same", "stereo", "flac"]
)
@pytest.mark.parametrize(
    "spec", [sound(1, "time"), sound(4000), sound(1, 1, None), sound(1, 4000, 1), sound(1, 4000, dtype="int16")]
)
def test_audio_is_resampled_and_mixed_down_to_what_is_stated(clip, spec):
    [[array]] = read_files({"clip": clip}, spec, preprocess="rate=8k mono").samples
    assert (array.dtype, array.ndim) == (spec.dtype, len(spec.shape))
    values = array.reshape(-1) / (32768 if spec.dtype == "int16" else 1)
    np.testing.assert_allclose(
        values[100:-100], 0.4 * np.sin(np.arange(4000) * 2 * np.pi * 440 / 8000)[100:-100], atol=2e-3
    )


def test_audio_is_normalized_before_it_is_padded_and_the_notes_say_so():
    found = read_files({"d/a.wav": tone(16_000), "d/cover.png": picture()}, sound(1, 16_000), preprocess="normalize")
    [[array]] = found.samples
    assert (array[0, :8000].std(), array[0, 8000:].any()) == (pytest.approx(1, abs=1e-3), False)
    assert "That rate is a guess" in found.notes[0]
    assert found.notes[1] == "1 clip was padded with silence to the input's 1 s."


def test_audio_that_cannot_be_used_is_refused_and_audio_beside_arrays_is_left_out():
    for content in (tone(8000)[:30], tone(8000)[:2000], tone(8000, format="FLAC")[:-500], b"ID3\4 and so on"):
        with fails_with("bad-inputs"):
            read_files({"a.wav": content}, sound(1, None))
    with fails_with("no-audio-input"):
        read_files({"a.wav": tone(8000)}, sound(1, 80, 3000))
    assert len(read_files({"d/a.wav": tone(8000), "d/a.npy": npy(VALUES)}, X).samples) == 2


@pytest.mark.parametrize("length", [0xFFFFFFFF, 0x7FFFF000])
def test_a_streamed_wav_need_not_know_its_length(length):
    clip = tone(16_000)
    [[array]] = read_files({"a.wav": clip[:40] + length.to_bytes(4, "little") + clip[44:]}, sound(1, None)).samples
    assert array.shape == (1, 8000)


@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_an_attention_mask_is_all_ones_for_each_clip(dtype):
    mask = TensorSpec(name="attention_mask", dtype=dtype, shape=["batch", "time"])
    found = read_files({"a.wav": tone(8000), "b.wav": tone(8000, seconds=0.25)}, mask, sound("batch", "time"))
    assert [(it.dtype, it.shape, it.all()) for it, _ in found.samples] == [
        (dtype, (1, at), True) for at in (8000, 4000)
    ]
    assert "2 clips were resampled." in found.notes


def test_a_sample_is_named_after_its_own_file_or_its_row():
    assert read_files({"d/cat.npy": npy(VALUES[0]), "d/dog.npy": npy(VALUES[1])}, X).names == ["d/cat.npy", "d/dog.npy"]
    assert read_files({"d.zip": zipped({"d/cat.npy": npy(VALUES[0]), "d/dog.npy": npy(VALUES[1])})}, X).names == [
        "d/cat.npy",
        "d/dog.npy",
    ]
    assert read_files({"x.npz": npz(x=VALUES)}, X).names == ["x.npz[0]", "x.npz[1]"]


def test_arrays_that_are_kept_on_disk_come_back_the_same(monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", 200)
    monkeypatch.setattr(spool, "_SEGMENT_BYTES", 256)
    values = np.random.default_rng(0).normal(size=(90, 3)).astype("f")
    files = {f"{at}.npy": npy(np.asfortranarray(values[at : at + 2])) for at in range(0, 40, 2)} | {
        "40.npy": npy(values[40:])
    }
    assert np.array_equal([array[0] for [array] in read_files(files, X).samples], values)
