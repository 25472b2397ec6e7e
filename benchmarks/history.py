"""Pages at 100,000 jobs against the same at 1,000, over HTTP: all of them on SQLite, and searches on PostgreSQL."""

import functools
import statistics
from collections.abc import Iterator

import httpx

from benchmarks.measuring import Row, in_turns, memory_growth, memory_row, p95, run_script, shown, succeeded
from tests.support import postgresql
from tests.support.models import small_cnn
from tests.support.stack import Stack

_PAGES = {
    "History": "/jobs",
    "Filtered by SoC and status": "/jobs?soc=SM8650&status=failed",
    "Filtered by model": "/jobs?model=model-7",
    "Filtered by person and backend": "/jobs?person=person-3&backend=litert-cpu",
    "Filtered to the oldest job": "/jobs?model=cnn",
    "Filtered by date": "/jobs?since=2020-01-01&until=today",
    "Filtered to the oldest day": "/jobs?until=2020-01-01",
    "Job page": "/jobs/500",
}
_SEARCHES = {
    "Searched": "/jobs?search=sm8750+failed",
    "Searched for the oldest job": "/jobs?search=cnn",
    "Searched for a part of its notes": "/jobs?search=sink",
    "Searched for a version of a model": "/jobs?search=MODEL-7+v8+pass",
}


def _filled(stack: Stack, count: int) -> httpx.Client:
    succeeded(stack.deploy(small_cnn(stack.folder / "cnn.onnx")))
    # The script locks the database for longer than the server would wait.
    stack.stop()
    run_script(stack, "many_jobs.py", JOBS=str(count))
    stack.start()
    browser = httpx.Client(base_url=stack.url, trust_env=False, follow_redirects=True, timeout=60)
    browser.get(stack.sign_in_link()).raise_for_status()
    return browser


def _get(browser: httpx.Client, page: str) -> None:
    assert "p50" in browser.get(page).raise_for_status().text


def measure(scale: float) -> Iterator[Row]:
    count = int(100_000 * scale)
    yield from _compared(count, _PAGES | _SEARCHES, "SQLite", [{}, {}])
    with postgresql.running() as new_database:
        databases = [{"DATABASE_URL": new_database(name)} for name in ("few", "many")]
        yield from _compared(count, _SEARCHES, "PostgreSQL", databases)


def _compared(count: int, pages: dict[str, str], database: str, variables: list[dict[str, str]]) -> Iterator[Row]:
    with Stack(env=variables[0]) as small, Stack(env=variables[1]) as large:
        few, many = _filled(small, 1000), _filled(large, count)
        queries = [
            run_script(stack, "count_queries.py", PAGES=" ".join(pages.values())).split() for stack in (small, large)
        ]
        with memory_growth({"server": large.server_pid}) as growth:
            for (title, page), before, after in zip(pages.items(), *queries, strict=True):
                baseline, ours = in_turns(100, *(functools.partial(_get, browser, page) for browser in (few, many)))
                medians = statistics.median(baseline), statistics.median(ours)
                ratio = medians[1] / medians[0]
                cells = f"{shown(medians[0])}, {before} queries", f"{shown(medians[1])}, {after} queries"
                met = ratio <= 1.5 and p95(ours) < 0.1 and before == after
                figure = f"{ratio:.2f}×, p95 {shown(p95(ours))}"
                yield Row(f"{title}, {count:,} jobs on {database}", *cells, figure, "≤ 1.5×, p95 < 100 ms", met)
    yield memory_row(f"History of {count:,} jobs on {database}", growth)
