"""Limits and preprocessing, as people type them."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common.findings import Problem
from edgeweb.protocol.preprocessing import Preprocessing
from edgeweb.protocol.tolerances import Limit, limit_for, parse_limits


def test_a_limit_is_for_one_output_or_for_all():
    limits = parse_limits(["1e-3", "a=b=30 dB", "boxes = .5", "boxes=-3DB"])
    assert limit_for("scores", limits) == Limit(max_abs=0.001)
    assert limit_for("a=b", limits) == Limit(min_snr_db=30)
    assert limit_for("boxes", limits) == Limit(max_abs=0.5, min_snr_db=-3)


@given(st.floats(0, allow_infinity=False))
def test_any_number_survives_being_typed(number):
    assert parse_limits([repr(number), f"y={number!r}dB"]) == {
        "*": Limit(max_abs=number),
        "y": Limit(min_snr_db=number),
    }


@pytest.mark.parametrize("text", ["", "boxes", "boxes=", "-1", "nan", "1e999", "5%", "1,5"])
def test_what_is_no_limit_is_refused(text):
    with pytest.raises(Problem, match="is not a limit"):
        parse_limits([text])


@pytest.mark.parametrize(
    "text",
    [
        "ImageNet",
        " mean=0.485,0.456,0.406 std=0.229,0.224,0.225",
        "unit; mean = [.485, .456, .406], std=(.229,.224,.225)",
    ],
)
def test_preprocessing_may_be_spelt_in_many_ways(text):
    assert Preprocessing.parse(text) == Preprocessing(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


@pytest.mark.parametrize("text", ["imagnet", "std=0", "mean=1,2", "mean=", "mean=1e999", "mean=1x"])
def test_what_is_no_step_is_refused(text):
    with pytest.raises(Problem, match="not a step"):
        Preprocessing.parse(text)


@given(st.lists(st.sampled_from(["mean", "std", "raw", "=", ",", " ", "[", "]", "0", "1", ".", "e", "-", "é"])))
def test_any_text_is_usable_or_refused(pieces):
    with contextlib.suppress(Problem):
        assert 0 not in Preprocessing.parse("".join(pieces)).std
