import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0003_lab"),
        ("teams", "0004_deletions"),
    ]

    operations = [
        migrations.AddField(
            model_name="device",
            name="held_with",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="teams.apitoken"
            ),
        ),
        migrations.AddField(
            model_name="device",
            name="retired",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="worker",
            name="listed",
            field=models.BooleanField(default=True),
        ),
    ]
