from typing import Any

from django.db import migrations, models

_BATCH = 200


def _verdict_of(status: str, result: dict[str, Any], findings: list[dict[str, Any]], target: dict[str, Any]) -> tuple[str, str]:
    """The verdict that the job was given, and a reason from what it recorded. Nothing is judged again."""
    accuracy, loss = result.get("accuracy") or {}, result.get("quantization") or {}
    reference = accuracy.get("reference") or "the reference"
    if status == "failed":
        return "fail", findings[0]["cause"] if findings else "The job failed."
    if status == "cancelled":
        return "unverified", "The job was cancelled."
    if accuracy.get("verdict") == "pass":
        doubt = f", though {loss['precision']} lost much on generated inputs" if loss.get("verdict") == "unverified" else ""
        return "pass", f"By the rules of an earlier release, the device's outputs agreed with {reference}{doubt}."
    if accuracy.get("verdict") == "fail":
        return "fail", f"The device's outputs did not agree with {reference}."
    if not target.get("runs_on"):
        return "unverified", "The model was only built, so nothing has checked it on a device."
    return "unverified", "The device's outputs could not be verified."


def record_verdicts(apps: Any, schema_editor: Any) -> None:
    jobs = apps.get_model("jobs", "Job").objects.order_by("id")
    last = 0
    while batch := list(jobs.filter(id__gt=last).values_list("id", "status", "result_data", "findings", "target_data")[:_BATCH]):
        for id, status, result, findings, target in batch:
            if status not in ("queued", "running"):
                verdict, why = _verdict_of(status, result or {}, findings, target)
                jobs.filter(id=id).update(verdict=verdict, result_data=(result or {}) | {"verdict": verdict, "why": why})
        last = batch[-1][0]


def prepare_again(apps: Any, schema_editor: Any) -> None:
    """A worker of the third protocol cannot read what one of the second has handed over, or is about to."""
    tasks = apps.get_model("jobs", "Task").objects
    tasks.filter(kind="prepare", state__in=["offered", "running"]).update(state="waiting", worker=None)
    for task_id, job_id in list(tasks.filter(kind="execute").exclude(state="done").values_list("id", "job_id")):
        tasks.filter(job=job_id, kind="prepare").update(state="waiting", worker=None, findings=[], log_end=None)
        tasks.filter(id=task_id).delete()


_INDEXES = {
    "jobs_by_status": ["team", "status", "-id", "soc", "backend", "version", "created_by"],
    "jobs_by_soc": ["team", "soc", "-id", "status", "backend", "version", "created_by"],
    "jobs_by_backend": ["team", "backend", "-id", "status", "soc", "version", "created_by"],
    "jobs_by_person": ["team", "created_by", "-id", "status", "soc", "backend", "version"],
}


class Migration(migrations.Migration):
    dependencies = [("jobs", "0005_search_words")]

    # The rows change last: PostgreSQL alters no table whose rows have checks pending.
    operations = [
        *(migrations.RemoveIndex(model_name="job", name=name) for name in _INDEXES),
        migrations.AddField(model_name="job", name="verdict", field=models.CharField(blank=True, max_length=10)),
        *(
            migrations.AddIndex(model_name="job", index=models.Index(fields=[*fields, "verdict"], name=name))
            for name, fields in _INDEXES.items()
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["team", "verdict", "-id", "status", "soc", "backend", "version", "created_by"], name="jobs_by_verdict"
            ),
        ),
        migrations.RunPython(record_verdicts, migrations.RunPython.noop),
        migrations.RunPython(prepare_again, migrations.RunPython.noop),
    ]
