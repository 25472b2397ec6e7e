import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common.units import format_milliseconds, format_size, parse_size, version_key


@pytest.mark.parametrize(
    ("text", "size"), [("7", 7), ("7 B", 7), ("1k", 1000), ("1KiB", 1024), (" 1.5 gb ", 1_500_000_000), ("2Ti", 2**41)]
)
def test_sizes_are_decimal_unless_marked_binary(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "GB", "-1", "1e3", "1 GBs", "1,5GB", "1iB", "٣", "9" * 400])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text)


@given(st.integers(0, 999 * 10**12) | st.sampled_from([999, 999_499, 999_500, 999_999]))
def test_a_size_is_shown_to_three_digits_and_can_be_read_back(size):
    assert parse_size(format_size(size)) == pytest.approx(size, rel=0.005)
    assert len(format_size(size)) <= len("9.99 GB")


@pytest.mark.parametrize(
    ("milliseconds", "text"),
    [(0, "0 µs"), (0.0123, "12.3 µs"), (0.9996, "1 ms"), (999.6, "1 s"), (99_949, "99.9 s"), (119_600, "2 min 0 s")],
)
def test_a_duration_is_shown_in_the_unit_that_suits_it(milliseconds, text):
    assert format_milliseconds(milliseconds) == text


def test_versions_are_ordered_by_number():
    assert sorted(["2.28", "2.9", None, "2.28.1"], key=version_key) == [None, "2.9", "2.28", "2.28.1"]
