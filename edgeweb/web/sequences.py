"""Keeps a deleted row's id from being given to a new one."""

from django.db import connection
from django.db.models import Max, Model

_ON_POSTGRESQL = """
    SELECT setval(name, GREATEST(%s, pg_sequence_last_value(name)))
    FROM (SELECT pg_get_serial_sequence(%s, 'id')::regclass AS name) AS own
"""


def skip_past(live: type[Model], gone: type[Model]) -> None:
    """Makes the next id of `live` higher than any in `gone`.

    A restore sets each sequence back to the highest id that is left, and so does SQLite when a table is altered.
    """
    if gone._meta.db_table not in connection.introspection.table_names():
        return
    highest, table = gone._base_manager.aggregate(id=Max("id"))["id"], live._meta.db_table
    if highest is None:
        return
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            cursor.execute(_ON_POSTGRESQL, [highest, table])
            return
        cursor.execute("UPDATE sqlite_sequence SET seq = MAX(seq, %s) WHERE name = %s", [highest, table])
        if not cursor.rowcount:
            cursor.execute("INSERT INTO sqlite_sequence (seq, name) VALUES (%s, %s)", [highest, table])
