"""Parses dates as people type them. A date that could mean two different days is refused."""

import calendar
import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

from edgeweb.common.findings import Problem, problem

_MONTHS = [name.lower() for name in calendar.month_name[1:]]
_DAYS_BACK = {"today": "0d", "yesterday": "1d"}
_AGO = re.compile(r"(\d{1,5}) ?(min|minute|h|hour|d|day|w|week)s?(?: ago)?")
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# In an address, the plus sign of an offset turns into a space.
_TIME = re.compile(
    r"(?:t|,? )(\d{1,2}):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)? ?([ap]m)?(?: ?(z|utc|gmt))?(?: ?([-+]?)(\d\d):?(\d\d)?)?$"
)
_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]+)|[-/., 年月日]")
_FIX = "Write it as 2026-12-30, 30 Dec 2026, 2026-12-30 14:30, today or 7 days ago."


class Span(NamedTuple):
    """The first and the last instant, both included."""

    first: datetime
    last: datetime


def period(since: str, until: str, zone: tzinfo | None = UTC) -> tuple[datetime | None, datetime | None]:
    """Returns the start of `since` and the end of `until`, or None for one that is empty.

    If `zone` is None, this machine's time zone is used.
    """
    first = parse(since, zone).first if since.strip() else None
    last = parse(until, zone).last if until.strip() else None
    if first and last and first > last:
        cause = f"The period would begin on {since.strip()!r}, which is after its end on {until.strip()!r}."
        raise problem("bad-date", "request", cause, "Swap the two dates.")
    return first, last


def parse(typed: str, zone: tzinfo | None = UTC) -> Span:
    """Returns the span of time that the text names, in UTC: a year, a month, a day, a minute or less."""
    text = " ".join(unicodedata.normalize("NFKC", typed).lower().split())
    now = datetime.now(zone).replace(tzinfo=None)
    try:
        if ago := _AGO.fullmatch(_DAYS_BACK.get(text, text)):
            unit = _UNITS[ago[2][0]]
            start = now - timedelta(**{unit: int(ago[1])})
            start, end = _day(start.date()) if unit in ("days", "weeks") else (start, start + timedelta(seconds=1))
        elif time := _TIME.search(text):
            start, end = _moment(_calendar(text[: time.start()], typed, now.year), time, typed)
            zone = _zone(time) or zone
        else:
            start, end = _calendar(text, typed, now.year)
        first, after = (each.replace(tzinfo=zone).astimezone(UTC) for each in (start, end))
    except (ValueError, OverflowError) as error:
        reason = "it is out of range" if isinstance(error, OverflowError) or "year" in str(error) else ""
        raise _refusal(f"{typed!r} cannot be used: {reason or 'there is no such day or time'}.") from None
    return Span(first, after - timedelta.resolution)


def _calendar(text: str, typed: str, this_year: int) -> tuple[datetime, datetime]:
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    parts = _PART.findall(text)
    numbers = [number for number, _ in parts if number]
    months = [_month(word) for _, word in parts if word]
    years = [int(number) for number in numbers if len(number) == 4]
    small = [int(number) for number in numbers if len(number) <= 2]
    count = len(small) + len(months)
    if _PART.sub("", text) or 0 in months or len(months) > 1 or len(years) > 1 or len(years + small) < len(numbers):
        raise _refusal(f"{typed!r} is not a date.")
    if count > 2 or not (years or months):
        raise _refusal(f"{typed!r} has no year of four digits." if small and not years else f"{typed!r} is not a date.")
    year = years[0] if years else this_year
    if count == 0:
        return datetime(year, 1, 1), datetime(year + 1, 1, 1)
    month, *day = [*months, *small]
    if not day:
        return datetime(year, month, 1), datetime(year + month // 12, month % 12 + 1, 1)
    if not months and len(numbers[0]) != 4:
        return _day(_in_either_order(year, month, day[0], typed, is_dotted="." in text))
    return _day(date(year, month, day[0]))


def _in_either_order(year: int, one: int, other: int, typed: str, *, is_dotted: bool) -> date:
    """Decides which number is the day and which the month. In a date with dots, the day comes first."""
    if (is_dotted and other <= 12) or one > 12 or one == other:
        return date(year, other, one)
    if other > 12:
        return date(year, one, other)
    days = date(year, other, one), date(year, one, other)
    cause = f"{typed!r} could be {' or '.join(f'{day.day} {_MONTHS[day.month - 1].title()}' for day in days)}."
    raise problem("bad-date", "request", cause, f"Write {days[0]} or {days[1]}.")


def _moment(day: tuple[datetime, datetime], time: re.Match[str], typed: str) -> tuple[datetime, datetime]:
    if day[1] - day[0] != timedelta(days=1):
        raise _refusal(f"{typed!r} has a time but no day.")
    hour, minute, second, fraction, half = time.groups()[:5]
    if half and not 1 <= int(hour) <= 12:
        raise ValueError
    start = day[0].replace(
        hour=int(hour) % 12 + 12 * (half == "pm") if half else int(hour),
        minute=int(minute),
        second=int(second or 0),
        microsecond=int((fraction or "").ljust(6, "0")[:6]),
    )
    length = max(10.0 ** -len(fraction), 1e-6) if fraction else 1 if second else 60
    return start, start + timedelta(seconds=length)


def _zone(time: re.Match[str]) -> tzinfo | None:
    named, sign, hours, minutes = time.groups()[5:]
    if hours:
        return timezone(timedelta(hours=int(hours), minutes=int(minutes or 0)) * (-1 if sign == "-" else 1))
    return UTC if named else None


def _day(day: date) -> tuple[datetime, datetime]:
    start = datetime(day.year, day.month, day.day)
    return start, start + timedelta(days=1)


def _month(word: str) -> int:
    """Returns the number of the month with this name, or 0 if there is none."""
    return next((number for number, name in enumerate(_MONTHS, 1) if len(word) > 2 and name.startswith(word)), 0)


def _refusal(cause: str) -> Problem:
    return problem("bad-date", "request", cause, _FIX)
