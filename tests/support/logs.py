from django.db import connection
from django.db.migrations.loader import MigrationLoader

from edgeweb.jobs.logfiles import sources


def log_text(job):
    with sources.opened(job.id) as log:
        return log.file.read().decode()


def apps_with_log_end():
    """The models of the migrations that wrote Task.log_end. The column is put back until the test's rollback."""
    connection.check_constraints()  # PostgreSQL alters no table that has checks pending.
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE jobs_task ADD COLUMN log_end bigint")
    return MigrationLoader(None).project_state(("jobs", "0013_tallies")).apps
