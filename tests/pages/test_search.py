"""Search finds whatever a row shows, in any letter case and script, and History filters by date."""

import csv
import importlib
import json
import re
import unicodedata
from datetime import UTC, datetime, timedelta

import pytest
from django.apps import apps
from django.http import HttpResponse
from django.utils import timezone

from edgeweb.jobs.models import Job
from edgeweb.library import versions
from edgeweb.library.models import Model, ModelVersion
from edgeweb.protocol.backends import Readiness
from tests.pages.reading import HTMX, text
from tests.support import samples
from tests.support.callers import ok, refusal, streamed


def found(person, /, **query):
    """The same on the page, in the API and in both exports."""
    ids = [job.id for job in person.pages.get("/jobs", query).context["jobs"]]
    assert [job["id"] for job in ok(person.api.get("/jobs", **query))] == ids
    assert [job["id"] for job in json.loads(streamed(person.api.get("/export", format="json", **query)))] == ids
    rows = csv.DictReader(streamed(person.api.get("/export", **query)).decode().splitlines())
    assert [int(row["id"]) for row in rows] == ids
    return ids


def models(person, words):
    names = [version.model.name for version, _ in person.pages.get("/models", {"search": words}).context["rows"]]
    assert [version["name"] for version in ok(person.api.get("/model-versions", search=words))] == names
    return names


def rows_of(page):
    body = page.text.partition("<tbody>")[2].partition("</tbody>")[0]
    return [text(HttpResponse(row)) for row in re.findall(r"<tr>.*?</tr>", body, re.DOTALL)]


def test_each_row_of_history_is_found_by_all_that_it_shows(owner, teammate, stand_in, make_job):
    stand_in.advertise(backends=[samples.backend(simulator=Readiness())])
    pinned = make_job(by=teammate)
    ok(owner.api.post(f"/jobs/{pinned.id}/baseline", {}))
    make_job(soc="SM8650", run_on="simulator"), make_job(run_on="none"), make_job("failed"), make_job("cancelled")
    make_job(max_latency_ms=100, outcome={"result": samples.RESULT.model_copy(update={"verdict": "unverified"})})
    make_job("running", precision="fp16", keep_float=["conv1", "conv2"], trace_layers=True)
    ok(owner.api.post(f"/jobs/{pinned.id}/rerun"))
    jobs = list(Job.objects.order_by("-id"))
    for job, days in zip(jobs, (0, 0.01, 0.3, 1, 9, 29, 100, 800), strict=True):
        Job.objects.filter(id=job.id).update(created_at=timezone.now() - timedelta(days=days))
    rows = rows_of(owner.pages.get("/jobs"))
    for shown in ("baseline", "simulated", "Build only", "failed its gate", "2 layers in float, traced", "rerun of"):
        assert shown in " ".join(rows)
    assert [found(owner, search=row.upper()) for row in rows] == [[job.id] for job in jobs]


def test_words_narrow_the_search(owner, outsider, make_job, make_version):
    first = make_job(version=make_version("detector"))
    second = make_job("failed", version=make_version("detector", content=samples.onnx("2")), precision="fp16")
    twentieth = make_job(version=make_version("detector", content=samples.onnx("20")))
    ModelVersion.objects.filter(id=twentieth.version_id).update(number=20)
    other = make_job("cancelled", notes=f"not #{first.id}0")
    ok(owner.api.post(f"/jobs/{first.id}/baseline", {}))
    expected = {
        "detector v2": [second],
        '"V2,  Detector"': [second],
        "v1": [other, first],
        "baseline": [first],
        "pass": [twentieth, first],
        "fp16": [second],
        f"#{first.id}": [first],
        "detector cancelled": [],
        "_": [],
        " ".join(["detector", *"detcor", "de", "et", "te", "ec", "absent"]): [],
    }
    assert {words: found(owner, search=words) for words in expected} == {
        words: [job.id for job in jobs] for words, jobs in expected.items()
    }
    assert found(outsider, search="baseline") == []
    ok(owner.api.post(f"/jobs/{first.id}/baseline", {"pinned": False}))
    assert found(owner, search="baseline") == []


@pytest.mark.parametrize(
    ("stored", "typed", "unlike"),
    [
        ("Übung", "übung", "übel"),
        (unicodedata.normalize("NFD", "Übung"), "ÜBUNG", "übel"),
        ("Straße", "STRASSE", "strase"),
        ("Οδός", "ΟΔΟΣ", "οδοι"),
        ("ДЕТЕКТОР", "детектор", "сектор"),
        ("İzmirIşık", "izmirışık", "ankara"),
        ("ｶﾞｲﾄﾞ", "ガイド", "カイト"),
        ("검출기", unicodedata.normalize("NFD", "검출"), "거"),
        ("किताब", "किताब", "कताब"),
    ],
)
def test_case_and_normal_form_make_no_difference(owner, add_person, make_job, make_version, stored, typed, unlike):
    named, noted = make_version(stored), make_version("noted")
    versions.annotate(noted, notes=stored)
    long_notes = " ".join(f"word{number}" for number in range(900))
    person = add_person(stored, "vision")
    jobs = [
        make_job("cancelled", version=named),
        make_job("cancelled", version=noted),
        make_job("cancelled", notes=f"{long_notes} {stored}"),
        make_job("cancelled", by=person),
    ]
    make_job("cancelled")
    assert found(owner, search=typed) == [job.id for job in reversed(jobs)]
    assert models(owner, typed) == ["noted", stored]
    assert (found(owner, search=unlike), models(owner, unlike)) == ([], [])
    assert len(found(owner, model=stored.upper()) + found(owner, person=stored.upper())) == 2


def test_each_row_of_the_models_is_found_by_all_that_it_shows(owner, teammate, make_version):
    make_version("detector")
    versions.annotate(make_version("detector", content=samples.onnx("2")), notes="It broke 2 days ago. " + "long" * 30)
    quantized = samples.INSPECTION.model_copy(update={"precision": "int8", "format": "tflite", "parameters": 1})
    make_version("reader", inspection=quantized, by=teammate)
    rows = rows_of(owner.pages.get("/models"))
    assert [models(owner, row.swapcase()) for row in rows] == [["reader"], ["detector"]]
    assert [models(owner, words) for words in ("v2", "int8", "2 days ago", "reader v2")] == [
        ["detector"],
        ["reader"],
        ["detector"],
        [],
    ]


def test_a_model_is_found_by_the_notes_of_an_earlier_version(owner, outsider, make_version):
    earlier = make_version("detector")
    versions.annotate(earlier, notes="Trained at night")
    make_version("detector", content=samples.onnx("2")), make_version("reader")
    assert (models(owner, "NIGHT detector"), models(outsider, "night")) == (["detector"], [])
    assert "Found in the notes of v1 · Trained at night" in text(owner.pages.get("/models", {"search": "night"}))
    assert [each["id"] for each in ok(owner.api.get("/model-versions", name="detector", search="night"))] == [
        earlier.id
    ]


def test_a_link_to_a_models_jobs_outlives_its_name(owner, outsider, make_job, make_version):
    job = make_job(version=make_version("first"))
    make_job()
    for name in ("second", "Third"):
        versions.annotate(job.version, name=name)
    assert [found(owner, model=name) for name in ("first", "second", "third")] == [[job.id]] * 3
    assert '<option value="Third" selected>' in owner.pages.get("/jobs", {"model": "first"}).text
    assert (found(owner, search="third"), found(outsider, model="first")) == ([job.id], [])
    successor = make_job(version=make_version("first"))
    assert found(owner, model="first") == [successor.id]


def test_history_filters_by_whole_days_in_utc(owner, make_job):
    moments = [(1, 23, 59, 59, 999_999), (2, 0, 0, 0, 0), (2, 23, 59, 59, 999_999), (3, 0, 0, 0, 0)]
    ids = [make_job("cancelled").id for _ in moments]
    for id, moment in zip(ids, moments, strict=True):
        Job.objects.filter(id=id).update(created_at=datetime(2025, 3, *moment, tzinfo=UTC))
    assert found(owner, since="2025-03-02", until="2 March 2025") == found(owner, search="2025-03-02") == ids[2:0:-1]
    assert (found(owner, until="2025-03-01"), found(owner, since="2025-03-03T01:00+01:00")) == (ids[:1], ids[3:])
    page = owner.pages.get("/jobs", {"since": "2025-03-02", "until": "today"})
    assert re.search(r"From \(UTC\).*To \(UTC\)", text(page))
    assert 'type="date" value="2025-03-02"' in page.text
    assert 'type="text" value="today"' in page.text


def test_a_bad_date_is_named_and_the_form_is_kept(owner, make_job):
    make_job("cancelled")
    query, cause = {"since": "03/04/2025", "search": "tiny"}, "'03/04/2025' could be 3 April or 4 March."
    page = owner.pages.get("/jobs", query)
    assert cause in text(page, 422)
    assert 'value="tiny"' in page.text
    assert cause in text(owner.pages.get("/jobs", query, headers=HTMX))
    assert [refusal(owner.api.get(path, **query))["cause"] for path in ("/jobs", "/export")] == [cause] * 2


def test_what_was_stored_before_the_upgrade_is_found(owner, make_job, make_version):
    job = make_job(version=make_version("Übung"), notes="Straße")
    versions.annotate(job.version, notes="Οδός")
    Job.objects.update(words=""), Model.objects.update(folded_name=""), ModelVersion.objects.update(folded_notes="")
    importlib.import_module("edgeweb.library.migrations.0005_folded_text").fold_text(apps, None)
    importlib.import_module("edgeweb.jobs.migrations.0010_search_rows").fill_words(apps, None)
    assert found(owner, search="übung STRASSE ΟΔΟΣ pass 1.9 ms") == [job.id]
