"""Reports within the pages of the packages beneath this one."""

from typing import Any

from django import template

from edgeweb.jobs import baselines, targets
from edgeweb.jobs.models import Job
from edgeweb.library.models import ModelVersion
from edgeweb.reports import changes, charts, dependents, trends

register = template.Library()

register.simple_tag(dependents.of_job, name="dependents_of_job")
register.simple_tag(dependents.of_version, name="dependents_of_version")


@register.inclusion_tag("reports/trends.html")
def trends_of(version: ModelVersion) -> dict[str, Any]:
    found = trends.around(version)
    answers = [(trend, change) for trend in found for change in trend.changes]
    # An emulator's times cannot be compared, so only its failures are news.
    answers = [(trend, change) for trend, change in answers if trend.ran_on == "hardware" or change.is_worse]
    return {
        "trends": found,
        "charts": charts.of_trends(found),
        "answers": sorted(answers, key=lambda answer: (not answer[1].is_worse, answer[1].is_settled)),
        "worse": len({trend.name for trend, change in answers if change.is_worse}),
        "unsettled": len({trend.name for trend, change in answers if not change.is_settled}),
        "compared": len({trend.name for trend, _ in answers}),
        "has_baseline": any(trend.baseline for trend in found),
        "has_hardware": any(trend.ran_on == "hardware" for trend in found),
    }


@register.inclusion_tag("job/baseline.html")
def against_baseline(job: Job) -> dict[str, Any]:
    if job.is_baseline or not (job.median_ms and job.ran_on == "hardware"):
        return {}
    if baseline := baselines.of_job(job):
        return {"change": changes.between(baseline, job)}
    near = baselines.fitting(job.version.model_id, targets.of_job(job).build)
    return {"job": job, "near": near[0] if near else None}
