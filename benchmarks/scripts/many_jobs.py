"""Run by `edgeweb manage shell`. Copies a home's one job until there are JOBS, with models and people to match."""

import os
import random

from django.contrib.auth.models import User
from django.db import connection, transaction

from edgeweb.jobs import search_words
from edgeweb.jobs.models import Artifact, Job, Task
from edgeweb.library.models import ModelVersion

JOBS_A_VERSION = 50
SOCS = ["host", "SM8650", "SM8750", "SA8295", "MT6989"]
BACKENDS = ["onnxruntime-cpu", "litert-cpu", "executorch-qnn", "tvm-opencl"]
STATUSES = ["succeeded"] * 8 + ["failed", "cancelled"]

count, chance, job = int(os.environ["JOBS"]), random.Random(0), Job.objects.get()


def copy(model, varied, rows, source):
    """Copies rows with SQL, since building so many wide rows in Python would take many minutes."""
    table = model._meta.db_table
    kept = [field.column for field in model._meta.fields if field.column not in ("id", *varied)]
    values = ", ".join(["%s"] * len(varied) + kept)
    with connection.cursor() as cursor:
        query = f"INSERT INTO {table} ({', '.join([*varied, *kept])}) SELECT {values} FROM {table} WHERE {source}"
        cursor.executemany(query, rows)


def varied_jobs(versions, people):
    for number in range(1, count):
        job.soc, job.backend, job.status = map(chance.choice, (SOCS, BACKENDS, STATUSES))
        version = versions[number // JOBS_A_VERSION]
        yield job.soc, job.backend, job.status, search_words.of(job), version, chance.choice(people)


with transaction.atomic():
    people = [User.objects.create(username=f"person-{number}").id for number in range(10)]
    models = [job.team.models.create(name=f"model-{number}").id for number in range(20)]
    rows = [(models[number % len(models)], number + 1) for number in range(count // JOBS_A_VERSION + 1)]
    copy(ModelVersion, ["model_id", "number"], rows, f"id = {job.version_id}")
    versions = list(ModelVersion.objects.exclude(id=job.version_id).order_by("id").values_list("id", flat=True))
    columns = ["soc", "backend", "status", "words", "version_id", "created_by_id"]
    copy(Job, columns, varied_jobs(versions, people), f"id = {job.id}")
    copies = list(Job.objects.exclude(id=job.id).values_list("id"))
    copy(Artifact, ["job_id"], copies, f"job_id = {job.id}")
    copy(Task, ["handover", "job_id"], [("{}", *each) for each in copies], f"job_id = {job.id}")
    job.refresh_from_db()
    job.request_data["notes"] = "Without the heatsink"
    oldest = {"created_at": "2020-01-01 12:00Z", "request_data": job.request_data, **search_words.columns(job)}
    Job.objects.filter(id=job.id).update(**oldest)
if connection.vendor == "postgresql":
    # Autovacuum would do this in the middle of the measurements.
    connection.cursor().execute("VACUUM ANALYZE")
