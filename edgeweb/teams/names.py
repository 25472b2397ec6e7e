"""Finds people, teams and workers by name. Names that differ only in letter case are one name."""

import unicodedata
from typing import TypeVar

from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


def find(rows: QuerySet[Row], name: str, field: str = "name") -> Row | None:
    """Returns the row with this name in any letter case, preferring the exact spelling.

    Names are compared in Python, because SQLite ignores case only for ASCII letters.
    """
    wanted = _folded(name)
    alike = [(each != name, id) for id, each in rows.values_list("pk", field) if _folded(each) == wanted]
    return rows.filter(pk=min(alike)[1]).first() if alike else None


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
