import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.modelfiles.signatures import TensorSpec
from workers.exchange.tensors import DTYPES
from workers.samples.generation import RECIPES, generate


def generated(name="x", dtype="float32", shape=(1, 64), recipe=RECIPES[0], seed=0, **facts):
    spec = TensorSpec(name=name, dtype=dtype, shape=list(shape), **facts)
    return generate([spec], {name: list(shape)}, recipe, seed)[0]


@given(st.sampled_from(DTYPES), st.lists(st.sampled_from([1, 3, 17]), max_size=4), st.sampled_from(RECIPES))
def test_an_input_has_its_type_and_shape_and_is_the_same_every_time(dtype, shape, recipe):
    array = generated(dtype=dtype, shape=shape, recipe=recipe)
    assert (array.dtype, list(array.shape)) == (dtype, shape)
    assert np.isfinite(array).all()
    assert np.array_equal(array, generated(dtype=dtype, shape=shape, recipe=recipe))


def test_each_seed_gives_another_sample():
    assert not np.array_equal(generated(seed=0), generated(seed=1))


def test_token_ids_stay_inside_the_vocabulary():
    assert set(generated("input_ids", "int64", index_limit=3).flat) == {0, 1, 2}


@pytest.mark.parametrize(
    ("name", "values"),
    [("attention_mask", [1, 1, 1]), ("token_type_ids", [0, 0, 0]), ("position_ids", [0, 1, 2]), ("sr", [16_000] * 3)],
)
def test_inputs_with_a_known_role_get_valid_values(name, values):
    assert generated(name, "int64", (1, 3)).tolist() == [values]
