import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from workers.exchange import tensors
from workers.samples import archive

ANY_ARRAY = arrays.arrays(st.sampled_from(tensors.DTYPES), arrays.array_shapes(min_dims=0, min_side=0, max_side=4))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tensors") / "file"


def exactly(array):
    return array.dtype.name, array.shape, array.tobytes()


@given(st.lists(st.lists(ANY_ARRAY, min_size=2, max_size=2), min_size=1, max_size=3))
def test_samples_come_back_bit_for_bit(path, samples):
    tensors.write(path, samples)
    assert [list(map(exactly, sample)) for sample in tensors.read(path, 2)] == [
        list(map(exactly, sample)) for sample in samples
    ]


def test_memory_layout_and_byte_order_do_not_matter(path):
    values = np.arange(6, dtype=np.int32).reshape(2, 3)
    tensors.write(path, [[np.asfortranarray(values), values.astype(">i4")]])
    assert [array.tolist() for array in tensors.read(path, 2)[0]] == [values.tolist()] * 2


@given(ANY_ARRAY, st.data())
def test_a_cut_file_is_malformed(path, array, data):
    tensors.write(path, [[array]])
    whole = path.read_bytes()
    path.write_bytes(whole[: data.draw(st.integers(1, len(whole) - 1))])
    with pytest.raises(tensors.Malformed):
        tensors.read(path, 1)


@given(st.lists(st.sampled_from([b"int8", b"float32", b" ", b"\n", b"0", b"1", b"-1", b"9" * 30, b"\xff"])))
def test_any_bytes_are_read_or_called_malformed(path, pieces):
    path.write_bytes(b"".join(pieces))
    with contextlib.suppress(tensors.Malformed):
        assert sum(sample[0].nbytes for sample in tensors.read(path, 1)) <= path.stat().st_size


def test_a_download_keeps_one_samples_shapes_and_stacks_several(tmp_path):
    first, second = [np.ones((1, 3)), np.zeros(2)], [np.zeros((1, 3)), np.zeros(5)]
    archive.write_npz(tmp_path / "one.npz", ["file", "a/b"], [first])
    archive.write_npz(tmp_path / "two.npz", ["file", "boxes"], [first, second])

    with np.load(tmp_path / "one.npz") as one, np.load(tmp_path / "two.npz") as two:
        assert [(name, one[name].shape) for name in one] == [("file", (1, 3)), ("a/b", (2,))]
        assert {name: two[name].shape for name in two} == {"file": (2, 1, 3), "boxes/0": (2,), "boxes/1": (5,)}
        assert two["file"].sum(axis=(1, 2)).tolist() == [3, 0]
