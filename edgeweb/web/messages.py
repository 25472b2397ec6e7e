import contextlib
from collections.abc import Iterator
from typing import TypeVar

from django.contrib import messages
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest

from edgeweb.common.findings import Problem

Row = TypeVar("Row", bound=Model)


@contextlib.contextmanager
def reported(request: HttpRequest, success: str) -> Iterator[None]:
    """Tells the next page how an action ended."""
    try:
        yield
    except Problem as refusal:
        report_refusal(request, refusal)
    else:
        messages.success(request, success)


def report_refusal(request: HttpRequest, refusal: Problem) -> None:
    messages.error(request, f"{refusal.findings[0].cause} {refusal.findings[0].fix}")


def unless_gone(request: HttpRequest, rows: QuerySet[Row], id: int, gone: str) -> Row | None:
    """Returns the row that a form acts on. If it has been deleted, returns None and tells the next page so."""
    if row := rows.filter(pk=id).first():
        return row
    if rows.model._default_manager.filter(pk=id).exists():
        raise Http404
    messages.error(request, gone)
    return None
