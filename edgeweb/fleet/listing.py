"""Searching and paging the lists of devices and workers."""

from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import urlencode

from django.core.paginator import Paginator
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from edgeweb.common.searching import fold
from edgeweb.fleet import summaries
from edgeweb.fleet.models import Device, Worker
from edgeweb.fleet.summaries import DeviceSummary

Row = TypeVar("Row", bound=Model)

_LONGEST_SEARCH = 255


def page_of(
    request: HttpRequest, rows: QuerySet[Row], size: int, texts_of: Callable[[QuerySet[Row]], dict[int, str]]
) -> dict[str, Any]:
    """Returns a template's `page` and `search`, and whether the list is long enough to need a search field.

    `texts_of` gives each row's text by its id. It is searched here, since no database folds letters as `fold` does.
    """
    typed = request.GET.get("search", "")[:_LONGEST_SEARCH].strip()
    if words := fold(typed).split():
        folded = {id: fold(text) for id, text in texts_of(rows).items()}
        rows = rows.filter(id__in=[id for id, text in folded.items() if all(word in text for word in words)])
    page = Paginator(rows, size).get_page(request.GET.get("page"))
    return {"page": page, "search": typed, "is_long": bool(typed) or page.has_other_pages()}


def texts_of_devices(devices: QuerySet[Device]) -> dict[int, str]:
    def text_of(device: DeviceSummary) -> str:
        reported = (device.report_data.get("soc"), device.report_data.get("chip"), device.platform_data.get("os"))
        return " ".join(filter(None, [str(device), *reported, device.state, device.worker_name]))

    return {device.id: text_of(device) for device in summaries.of(devices)}


def texts_of_workers(workers: QuerySet[Worker]) -> dict[int, str]:
    texts = {
        worker.id: f"{worker} {'revoked' if worker.revoked else 'online' if worker.is_online else 'offline'}"
        for worker in workers.all()
    }
    for device in summaries.of(Device.objects.filter(worker__in=texts)):
        texts[device.worker_id] += f" {device}"
    return texts


def back_to(request: HttpRequest, route: str) -> HttpResponse:
    """Redirects to the part of a list on which a button was pressed."""
    kept = {name: request.POST[name][:_LONGEST_SEARCH] for name in ("search", "page") if request.POST.get(name)}
    return redirect(f"{reverse(route)}?{urlencode(kept)}" if kept else reverse(route))
