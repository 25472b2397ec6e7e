import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common.findings import Problem
from edgeweb.modelfiles.shapes import complete, parse_shape, settle, shape_text
from edgeweb.modelfiles.signatures import TensorSpec

SIZES = st.integers(1, 10**10 - 1)


def spec(name, shape):
    return TensorSpec(name=name, dtype="float32", shape=shape)


@given(
    shape=st.lists(SIZES, min_size=1, max_size=6),
    separator=st.sampled_from(["x", "X", "×", "*", ",", ", ", " ", " x "]),
    form=st.sampled_from(["{}", " {} ", "[{}]", "({},)", "[ {} ]", "torch.Size([{}])"]),
)
def test_a_shape_is_read_however_it_is_written(shape, separator, form):
    assert parse_shape(form.format(separator.join(map(str, shape)))) == shape


@given(st.lists(SIZES, max_size=6))
def test_a_shape_that_is_shown_can_be_typed_back(shape):
    assert parse_shape(shape_text(shape)) == shape


@pytest.mark.parametrize("text", ["", "x", "1x", "1xx3", "0x3", "-1x3", "1.5", "Nx3", "[1,3", "1,,3", "١x٣", "9" * 11])
def test_what_is_no_shape_is_refused(text):
    with pytest.raises(Problem, match="is not a shape"):
        parse_shape(text)


@given(st.text("0123x,[]() -") | st.text())
def test_any_text_is_a_shape_or_a_problem(text):
    with contextlib.suppress(Problem):
        assert all(axis > 0 for axis in parse_shape(text))


@st.composite
def models(draw):
    """A model's inputs, and a shape for each that fits."""
    named = {name: draw(st.integers(1, 9)) for name in ("batch", "length", "width")}
    axes = st.lists(st.integers(1, 9) | st.none() | st.sampled_from(list(named)), max_size=4)
    inputs = [
        spec(f"input{number}", shape) for number, shape in enumerate(draw(st.lists(axes, min_size=1, max_size=3)))
    ]
    return inputs, {each.name: [named.get(axis, axis) or 7 for axis in each.shape] for each in inputs}


@given(models())
def test_shapes_that_fit_are_used_as_given(model):
    inputs, shapes = model
    assert complete(settle(inputs, shapes)) == shapes


@given(models(), st.integers(0, 2))
def test_completing_keeps_given_and_fixed_axes_and_one_size_for_each_name(model, count):
    inputs, shapes = model
    given_shapes = dict(list(shapes.items())[:count])
    settled = settle(inputs, given_shapes)
    leading = {each.shape[0] for each in settled if each.shape} - {None}
    if any(not isinstance(axis, int) and axis not in leading for each in settled for axis in each.shape[1:]):
        with pytest.raises(Problem, match="free axis"):
            complete(settled)
        return
    completed, sizes = complete(settled), {}
    assert completed.items() >= given_shapes.items()
    for each in inputs:
        for axis, size in zip(each.shape, completed[each.name], strict=True):
            assert axis in (None, size) or (isinstance(axis, str) and sizes.setdefault(axis, size) == size)


def test_a_named_axis_carries_over_and_a_batch_defaults_to_one():
    inputs = [spec("ids", ["batch", "length"]), spec("mask", ["batch", "length"]), spec("state", [None, 8])]
    assert complete(settle(inputs, {"ids": [2, 16]})) == {"ids": [2, 16], "mask": [2, 16], "state": [1, 8]}


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ({"ids": [1]}, "it has 1 axes, not 2"),
        ({"ids": [1, 5]}, "axis 1 is fixed at 4"),
        ({"ids": [1, 4], "mask": [2]}, "the axis 'batch' is already 1"),
        ({"tokens": [1]}, "no input named 'tokens'"),
    ],
)
def test_a_misfit_is_explained(shapes, words):
    with pytest.raises(Problem, match=words):
        settle([spec("ids", ["batch", 4]), spec("mask", ["batch"])], shapes)


def test_an_input_of_free_rank_takes_any_shape_and_needs_one():
    assert complete(settle([spec("x", None)], {"x": []})) == {"x": []}
    with pytest.raises(Problem, match="any shape"):
        complete([spec("x", None)])
