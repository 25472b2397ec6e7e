"""Any number of jobs as one file, read a batch at a time."""

import json
from collections.abc import AsyncIterator, Sequence
from typing import Any, Literal

from asgiref.sync import sync_to_async
from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header
from ninja.responses import NinjaJSONEncoder

from edgeweb.jobs.models import Job
from edgeweb.jobs.routes.schemas import JobOut
from edgeweb.protocol import spreadsheets
from edgeweb.web.streams import release_connection

Format = Literal["csv", "json"]

_BATCH = 200
_TYPES = {"csv": "text/csv; charset=utf-8", "json": "application/json"}


def response(
    request: HttpRequest, jobs: QuerySet[Job], deleted: Sequence[int], stem: str, format: Format, *, bom: bool
) -> StreamingHttpResponse:
    batches = _batches(request, jobs.prefetch_related("artifacts__file").order_by("-id"), deleted)
    content = _as_csv(jobs, batches, bom) if format == "csv" else _as_json(batches)
    disposition = content_disposition_header(as_attachment=True, filename=f"{stem}.{format}")
    headers = {"Content-Disposition": disposition, "Cache-Control": "no-store"}
    return StreamingHttpResponse(content, content_type=_TYPES[format], headers=headers)


async def _batches(
    request: HttpRequest, jobs: QuerySet[Job], deleted: Sequence[int]
) -> AsyncIterator[list[dict[str, Any]]]:
    @sync_to_async
    def read(rest: QuerySet[Job]) -> list[dict[str, Any]]:
        try:
            batch = [JobOut.of(job, request) for job in rest[:_BATCH]]
        finally:
            release_connection()
        return list(json.loads(json.dumps(batch, cls=NinjaJSONEncoder)))  # Times are then written as the API's are.

    rest = jobs
    while batch := await read(rest):
        yield batch
        rest = jobs.filter(id__lt=batch[-1]["id"])
    if deleted:
        yield [{"id": id, "status": "deleted"} for id in deleted]


@sync_to_async
def _columns(jobs: QuerySet[Job]) -> spreadsheets.Columns:
    """Finds the CSV columns in a separate pass, since the heading must name every job's metrics."""
    try:
        return spreadsheets.columns_for(jobs.order_by().values_list("result_data__metrics", flat=True).iterator())
    finally:
        release_connection()


async def _as_csv(jobs: QuerySet[Job], batches: AsyncIterator[list[dict[str, Any]]], bom: bool) -> AsyncIterator[str]:
    columns = await _columns(jobs.prefetch_related(None))
    yield ("\ufeff" if bom else "") + spreadsheets.heading(columns)
    async for batch in batches:
        yield spreadsheets.rows(batch, columns)


async def _as_json(batches: AsyncIterator[list[dict[str, Any]]]) -> AsyncIterator[str]:
    yield "["
    separator = "\n"
    async for batch in batches:
        yield separator + ",\n".join(map(json.dumps, batch))
        separator = ",\n"
    yield "\n]\n"
