from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common import dates
from edgeweb.common.findings import Problem

DAY, MINUTE = timedelta(days=1), timedelta(minutes=1)


def span(first, length):
    start = datetime.fromisoformat(first).replace(tzinfo=UTC)
    return start, start + length - timedelta.resolution


@pytest.mark.parametrize(
    "typed",
    [
        *("2026-12-30", " 2026/12/30 ", "2026.12.30", "20261230", "30.12.2026", "30/12/2026", "12/30/2026"),
        *("30 Dec 2026", "DECEMBER 30th, 2026", "30-dec-2026", "2026 Dec 30", "2026年12月30日", "２０２６－１２－３０"),
    ],
)
def test_a_day_is_read_however_it_is_written(typed):
    assert dates.parse(typed) == span("2026-12-30", DAY)


@pytest.mark.parametrize(
    ("typed", "first", "length"),
    [
        ("2026", "2026-01-01", 365 * DAY),
        ("2026-12", "2026-12-01", 31 * DAY),
        ("Feb 2024", "2024-02-01", 29 * DAY),
        ("2026-3-4", "2026-03-04", DAY),
        ("3.4.2026", "2026-04-03", DAY),
        ("04/04/2026", "2026-04-04", DAY),
        ("2026-12-30 14:30", "2026-12-30 14:30", MINUTE),
        ("Dec 30, 2026, 12:30 am", "2026-12-30 00:30", MINUTE),
        ("2026-12-30 2:30pm UTC", "2026-12-30 14:30", MINUTE),
        ("2026-12-30T14:30:05Z", "2026-12-30 14:30:05", timedelta(seconds=1)),
        ("2026-12-30T14:30:05.123Z", "2026-12-30 14:30:05.123", timedelta(milliseconds=1)),
        ("2026-12-30T14:30:05.123456+00:00", "2026-12-30 14:30:05.123456", timedelta.resolution),
        ("2026-12-30T00:30+05:30", "2026-12-29 19:00", MINUTE),
        ("2026-12-30T00:30 05:30", "2026-12-29 19:00", MINUTE),
        ("2026-12-30 20:00 -0800", "2026-12-31 04:00", MINUTE),
    ],
)
def test_a_date_covers_all_the_time_that_it_names(typed, first, length):
    assert dates.parse(typed) == span(first, length)


def test_days_are_those_of_the_zone_given():
    tokyo = timezone(timedelta(hours=9))
    assert dates.parse("2026-12-30", tokyo) == span("2026-12-29 15:00", DAY)
    assert dates.parse("2026-12-30 10:00Z", tokyo) == span("2026-12-30 10:00", MINUTE)


@pytest.mark.parametrize(("typed", "back"), [("Today", 0), ("yesterday", 1), ("7 days ago", 7), ("2w", 14)])
def test_days_count_back_from_today(typed, back):
    before = datetime.now(UTC)
    first, last = dates.parse(typed)
    assert first.time() == datetime.min.time()
    assert first <= datetime.now(UTC) - back * DAY
    assert before - back * DAY <= last < first + DAY


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("03/04/2026", "could be 3 April or 4 March"),
        ("2026-02-30", "no such day"),
        ("2026-13-01", "no such day"),
        ("2026-12-30 25:00", "no such day or time"),
        ("30/12/26", "no year of four digits"),
        ("2026-12 14:30", "a time but no day"),
        ("0000-01-01", "out of range"),
        ("9999-12-31", "out of range"),
        ("soon", "not a date"),
        ("1767052800", "not a date"),
        ("3m", "not a date"),
    ],
)
def test_a_refusal_names_its_cause(typed, cause):
    with pytest.raises(Problem, match=cause):
        dates.parse(typed)


def test_a_period_cannot_end_before_it_begins():
    assert dates.period("2026-12-30", "2026-12-30") == span("2026-12-30", DAY)
    with pytest.raises(Problem, match="after its end"):
        dates.period("2026-12-31", "2026-12-30")


@given(
    st.lists(st.sampled_from([*"0129-/.:+ TZ٣²", "2026", "dec", "12:30", "pm", "days", "99"]), max_size=9).map("".join)
)
def test_anything_typed_is_a_span_or_a_refusal(typed):
    try:
        first, last = dates.parse(typed)
    except Problem:
        return
    assert first <= last
