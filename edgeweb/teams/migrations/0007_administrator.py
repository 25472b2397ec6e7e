from typing import Any

from django.db import migrations


def make_the_first_operator_the_administrator(apps: Any, schema_editor: Any) -> None:
    user = apps.get_model("auth", "User").objects.filter(is_superuser=True).order_by("id").first()
    if user:
        tokens = apps.get_model("teams", "ApiToken").objects.filter(member__user=user, name="edgeweb up")
        apps.get_model("teams", "Administrator").objects.create(user=user, token=tokens.order_by("id").first())


class Migration(migrations.Migration):
    dependencies = [("teams", "0006_withdrawn_access")]
    operations = [migrations.RunPython(make_the_first_operator_the_administrator, migrations.RunPython.noop)]
