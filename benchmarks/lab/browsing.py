"""Loads the pages in turn. It runs in a process of its own, or it would time the simulation's threads as well."""

import itertools
import time

import httpx

from benchmarks.measuring import seconds_of

_PAGES = {
    "Deploy": "/",
    "Devices": "/devices",
    "Devices, searched": "/devices?search=lab-7",
    "Workers": "/workers",
    "History": "/jobs",
    "History, filtered to the queue": "/jobs?status=queued",
    "A waiting job": "/jobs/{waiting}",
}
_BETWEEN_PAGES_SECONDS = 0.25


def page_times(url: str, sign_in_link: str, waiting_job: int, seconds: float) -> dict[str, list[float]]:
    browser = httpx.Client(base_url=url, trust_env=False, follow_redirects=True, timeout=60)
    browser.get(sign_in_link).raise_for_status()
    times, until = {title: list[float]() for title in _PAGES}, time.monotonic() + seconds
    for title, page in itertools.cycle(_PAGES.items()):
        if time.monotonic() > until:
            break
        address = page.format(waiting=waiting_job)
        times[title].append(seconds_of(lambda address=address: browser.get(address).raise_for_status()))
        time.sleep(_BETWEEN_PAGES_SECONDS)
    return times
