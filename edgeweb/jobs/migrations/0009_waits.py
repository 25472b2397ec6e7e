from typing import Any

from django.db import migrations, models


def count_present_waits(apps: Any, schema_editor: Any) -> None:
    """A job that has started and now waits has done so since its task was last touched."""
    waiting = apps.get_model("jobs", "Task").objects.filter(state__in=["waiting", "offered"], job__started_at__isnull=False)
    for job_id, since in list(waiting.values_list("job_id", "touched_at")):
        apps.get_model("jobs", "Job").objects.filter(id=job_id).update(requeued_at=since)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0008_earlier_deletions")]

    operations = [
        migrations.AddField(model_name="job", name="requeued_at", field=models.DateTimeField(null=True)),
        migrations.AddField(model_name="job", name="requeued_seconds", field=models.FloatField(default=0)),
        migrations.AddField(model_name="task", name="obstacle", field=models.CharField(blank=True, max_length=40)),
        migrations.AddField(model_name="task", name="note", field=models.TextField(blank=True)),
        migrations.RunPython(count_present_waits, migrations.RunPython.noop),
    ]
