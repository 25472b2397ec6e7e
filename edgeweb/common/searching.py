"""Parses and normalizes the text of a search.

Databases ignore case only for some letters, so both the search and the searched text are folded here.
"""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from edgeweb.common.dates import Span

# Accents, which capitals drop in Greek and often in French, and characters that cannot be seen. The marks of other
# scripts, such as Devanagari's vowels, are letters in their own right and stay.
_IGNORED = re.compile("[\x00\xad\u0300-\u036f\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe0f\ufeff]")
# Turkish has a capital I for its dotless i, and phones type curly quotes.
_ALIKE = str.maketrans("\u0131\u2018\u2019\u201c\u201d", "i''\"\"")
_IN_EVERY_ROW = {"·", "#", "v"}
_AGE = re.compile(r"(?<!\S)(?:just now|(\d{1,3}) (minute|hour|day|week|month|year)s? ago)(?!\S)")
_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400, "week": 604_800, "month": 2_629_800, "year": 31_557_600}
_CALENDAR_SLACK = timedelta(days=3)


@dataclass(frozen=True)
class Search:
    words: list[str]  # Folded. Each must be somewhere in a row.
    made: Span | None  # Set by an age as rows give it, such as "2 hours ago".
    age_words: list[str]  # That age, which a row's text may also hold.

    @classmethod
    def of(cls, typed: str) -> "Search":
        text = " ".join(fold(typed).split())
        age = _AGE.search(text)
        # Text that is copied from a row may have quotes, commas, or the ellipsis of shortened notes.
        words = (word.strip('",').removesuffix("...") or word for word in _AGE.sub("", text, count=1).split())
        wanted = [word for word in dict.fromkeys(words) if word not in _IN_EVERY_ROW]
        return cls(wanted, _span(age), age[0].split()) if age else cls(wanted, None, [])


def fold(text: str) -> str:
    """Normalizes text for searching, so that letter case, accents, width and Unicode form do not matter."""
    apart = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _IGNORED.sub("", apart).translate(_ALIKE))


def version_number(word: str) -> int | None:
    match = re.fullmatch(r"v(\d{1,9})", word)
    return int(match[1]) if match else None


def _span(age: re.Match[str]) -> Span:
    count, unit = int(age[1] or 0), age[2] or "minute"
    length, now = timedelta(seconds=_SECONDS[unit]), datetime.now(UTC)
    slack = _CALENDAR_SLACK if unit in ("month", "year") else timedelta()
    return Span(now - (count + 1) * length - slack, now - count * length + slack)
