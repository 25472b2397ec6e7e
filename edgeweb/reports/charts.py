"""The reports' charts, as data for static/js/report-chart.js. Each is shown beside a table of the same figures."""

import functools
from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import BaseModel

from edgeweb.jobs.models import Job
from edgeweb.protocol import metrics
from edgeweb.protocol.reports import Standing
from edgeweb.reports.ranking import Ranking
from edgeweb.reports.trends import Point, Trend

_PERCENTILES = 100
# A logarithmic axis has no zero. No fp32 model's rounding is finer than this, unless its outputs are tiny.
_EXACT = 1e-9


class Axis(BaseModel):
    title: str
    unit: Literal["ms", "error", "version", "percent", "number"]
    logarithmic: bool = False


class ChartPoint(BaseModel):
    x: float
    y: float
    label: str = ""
    url: str = ""
    is_marked: bool = False
    is_hollow: bool = False  # For a job that did not pass.


class Series(BaseModel):
    name: str
    dots: list[ChartPoint]
    style: Literal["dots", "line", "curve", "front"]


class Chart(BaseModel):
    title: str
    x: Axis
    y: Axis
    series: list[Series]


_ERROR = Axis(title="Largest error", unit="error", logarithmic=True)


def of_sweep(ranking: Ranking) -> Chart | None:
    """Plots a sweep's latencies against its errors. If any time is from hardware, the others are left out."""
    timed = [(job, each) for job, each in ranking.entries if each.p50_ms and each.max_abs is not None]
    real = [(job, each) for job, each in timed if job.ran_on == "hardware"]
    shown, socs = real or timed, list(dict.fromkeys(job.soc for job, _ in real))
    series = [
        Series(
            name=backend, style="dots", dots=[_of_standing(*entry) for entry in shown if entry[0].backend == backend]
        )
        for backend in sorted({job.backend for job, _ in shown})
    ]
    for soc in socs:
        front = sorted(
            (_of_standing(job, each) for job, each in real if job.soc == soc and each.on_front), key=lambda dot: dot.x
        )
        if front:
            series.append(
                Series(name="Pareto front" + (f" of {soc}" if len(socs) > 1 else ""), style="front", dots=front)
            )
    x = Axis(title="Latency, p50" if real else "Emulated or simulated latency, p50", unit="ms", logarithmic=True)
    return Chart(title="Latency against error", x=x, y=_ERROR, series=series) if shown else None


def of_times(jobs: Sequence[Job], times: Sequence[Sequence[float]]) -> Chart | None:
    timed = [(job, sorted(own)) for job, own in zip(jobs, times, strict=True) if own and min(own) > 0]
    real = [(job, own) for job, own in timed if job.ran_on == "hardware"]
    series = []
    for job, own in real or timed:
        places = sorted({(len(own) - 1) * part // _PERCENTILES for part in range(_PERCENTILES + 1)})
        dots = [
            ChartPoint(x=own[0], y=0),
            *(ChartPoint(x=own[place], y=100 * (place + 1) / len(own)) for place in places),
        ]
        series.append(
            Series(name=f"#{job.id} {job.backend} {job.variant}{_unless_passed(job)}", style="curve", dots=dots)
        )
    x = Axis(title="Latency" if real else "Emulated or simulated latency", unit="ms", logarithmic=True)
    y = Axis(title="Runs at least this fast", unit="percent")
    return Chart(title="Latency distributions", x=x, y=y, series=series) if series else None


def of_trends(trends: Sequence[Trend]) -> list[Chart]:
    def chart(title: str, y: Axis, shown: Sequence[Trend], height: Callable[[Point], float | None]) -> Chart:
        series = [
            Series(
                name=trend.name,
                style="line",
                dots=[_of_point(it, at) for it in trend.points if (at := height(it)) is not None]
                if trend in shown
                else [],
            )
            for trend in trends
        ]
        return Chart(title=title, x=Axis(title="Version", unit="version"), y=y, series=series)

    # Every chart has every series, if only empty, so that a target has one colour in all.
    latency = Axis(title=metrics.P50.label, unit="ms", logarithmic=True)
    real = [trend for trend in trends if trend.ran_on == "hardware"]
    charts = [
        chart(
            "Latency" if real else "Emulated or simulated latency",
            latency,
            real or trends,
            lambda it: it.job.median_ms or None,
        ),
        chart("Error", _ERROR, trends, lambda it: None if it.error is None else it.error or _EXACT),
    ]
    recorded = metrics.among(point.job.recorded_metrics for trend in trends for point in trend.points)
    for name, metric in recorded.items():
        title = metric.label + (", emulated or simulated" if metric.timing and not real else "")
        y = Axis(title=", ".join(filter(None, [metric.unit, f"{metric.better} is better"])), unit="number")
        charts.append(chart(title, y, real if metric.timing and real else trends, functools.partial(_value_of, name)))
    return [each for each in charts if any(series.dots for series in each.series)]


def _value_of(metric: str, point: Point) -> float | None:
    measurement = point.job.metrics.get(metric)
    return measurement.value if measurement else None


def _of_standing(job: Job, standing: Standing) -> ChartPoint:
    label = f"#{job.id} {job.soc} {job.backend} {standing.precision}{_unless_passed(job)}"
    return ChartPoint(
        x=standing.p50_ms or 0,
        y=standing.max_abs or _EXACT,
        label=label,
        url=job.get_absolute_url(),
        is_marked=standing.rank == 1,
        is_hollow=not job.has_passed,
    )


def _of_point(point: Point, height: float) -> ChartPoint:
    job = point.job
    label = f"#{job.id}{', the baseline' if job.is_baseline else ''}{_unless_passed(job)}"
    return ChartPoint(
        x=job.version.number,
        y=height,
        label=label,
        url=job.get_absolute_url(),
        is_marked=job.is_baseline,
        is_hollow=not job.has_passed,
    )


def _unless_passed(job: Job) -> str:
    return "" if job.has_passed else f" ({job.state})"
