from typing import Any

from django.db import migrations, models

from edgeweb.common.searching import fold


def fold_text(apps: Any, _: Any) -> None:
    for model, field in (("Model", "name"), ("ModelVersion", "notes")):
        rows = apps.get_model("library", model).objects
        for id, text in list(rows.exclude(**{field: ""}).values_list("id", field)):
            rows.filter(id=id).update(**{f"folded_{field}": fold(text)})


class Migration(migrations.Migration):
    dependencies = [("library", "0004_discard_refused")]

    operations = [
        migrations.AddField(model_name="model", name="folded_name", field=models.TextField(blank=True)),
        migrations.AddField(model_name="model", name="former_names", field=models.JSONField(default=list)),
        migrations.AddField(model_name="modelversion", name="folded_notes", field=models.TextField(blank=True)),
        migrations.RunPython(fold_text, migrations.RunPython.noop),
    ]
