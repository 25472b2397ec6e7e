"""What sweeps, comparisons and the Delete buttons say about deleted jobs."""

import csv
import html
import importlib
import io
import itertools
import json
import re
from argparse import Namespace
from datetime import timedelta

import pytest
from django.apps import apps
from django.db.models import F
from django.urls import reverse

from edgeweb.cli.commands import compare as compare_command
from edgeweb.cli.commands import sweep as sweep_command
from edgeweb.cli.output import junit, report_files
from edgeweb.jobs import deletion
from edgeweb.jobs.models import DeletedJob, Job
from edgeweb.protocol.backends import TUNING_RECORDS
from edgeweb.reports.models import Sweep
from edgeweb.teams.models import Team
from tests.pages.reading import finding_ids, text
from tests.reports.support import around, timed
from tests.support import samples
from tests.support.callers import ok, refusal, streamed


@pytest.fixture
def swept(owner, stand_in, version):
    """`swept((ms, lost), ...)` gives a finished sweep's route and its jobs. None stands for a job that fails."""
    precisions = ["fp32", "fp16", "int8", "16a8w"]
    stand_in.advertise(backends=[samples.backend(precisions=precisions, traces_layers=True)])

    def sweep(*figures, socs=("host",)):
        scope = {"socs": socs, "precisions": precisions[: len(figures) // len(socs)]}
        id = ok(owner.api.post("/sweeps", scope | {"request": {"model_version": version.id}}))["id"]
        jobs = list(Job.objects.filter(sweeps=id).order_by("id"))
        for job, own in zip(jobs, figures, strict=True):
            stand_in.advance(job, "running" if own else "failed")
            if own:
                timed(stand_in, job, around(own[0]), lost=own[1])
        return f"/sweeps/{id}", jobs

    return sweep


def delete(person, *jobs):
    for job in jobs:
        ok(person.api.send("DELETE", f"/jobs/{job.id}"))


def page(person, address, status=200):
    return text(person.pages.get(address, follow=True), status)


def question(person, subject):
    """The confirmation that a page's Delete button asks for, and the value that it posts."""
    markup = person.pages.get(subject.get_absolute_url(), follow=True).text
    asked, said = re.search(r'name="asked" value="(\w+)" data-confirm="([^"]*)"', markup).groups()
    return html.unescape(said), asked


def test_deleting_changes_no_other_jobs_standing_under_any_limit(owner, swept, undone):
    route, jobs = swept((1, 0.4), (1.01, 0.1), (4, None), None)

    def rankings():
        return [ok(owner.api.get(route, limit=limit)) for limit in ("", "0.2", "0.001")]

    before = rankings()
    assert [each["best"] for each in before] == [jobs[1].id, jobs[1].id, jobs[2].id]
    for going in itertools.chain(*(itertools.combinations(jobs, count) for count in (1, 2, 3, 4))):
        gone = [job.id for job in going]
        with undone():
            delete(owner, *going)
            for earlier, later in zip(before, rankings(), strict=True):
                assert later["deleted"] == gone
                assert later["best"] == (None if earlier["best"] in gone else earlier["best"])
                assert bool(later["why_no_best"]) == (later["best"] is None)
                kept = [each | {"tie": ""} for each in earlier["standings"] if each["job"] not in gone]
                assert [each | {"tie": ""} for each in later["standings"]] == kept


@pytest.mark.parametrize("by", ["a person", "retention"])
def test_a_sweep_that_lost_its_best_says_so_everywhere(owner, teammate, swept, tmp_path, by):
    route, (best, second, failed) = swept((1, None), (2, None), None)
    if by == "retention":
        Team.objects.update(keep_days=1)
        Job.objects.filter(id=best.id).update(finished_at=F("finished_at") - timedelta(days=2))
        deletion.apply_retention()
    else:
        delete(owner, best)
    sweep = ok(teammate.api.get(route))
    assert (sweep["best"], sweep["best_by_soc"], sweep["deleted"]) == (None, {}, [best.id])
    for shown in (page(teammate, route), sweep_command._describe(sweep)):
        assert f"No recommendation. The best job on host was job {best.id}, which has been deleted." in shown
        assert "Best on" not in shown
    assert "2 jobs 1 deleted" in page(teammate, "/sweeps")

    with report_files.reporting({junit.render: tmp_path / "junit.xml"}) as report:
        report.sweep = sweep
    assert f'<skipped message="Job {best.id} has been deleted."' in (tmp_path / "junit.xml").read_text()

    delete(owner, second)
    assert "No job passed" not in page(teammate, route)
    delete(owner, failed)
    assert f"Jobs {best.id}, {second.id} and {failed.id} have been deleted." in page(teammate, route)
    assert {key for each in Sweep.objects.get().deleted_data for key in each} == {"job", "soc"}


def test_another_socs_best_stays_but_does_not_become_the_sweeps(owner, swept):
    route, (on_host, on_phone) = swept((1, None), (5, None), socs=("host", "SM8650"))
    delete(owner, on_host)
    sweep = ok(owner.api.get(route))
    assert (sweep["best"], sweep["best_by_soc"]) == (None, {"SM8650": on_phone.id})
    assert f"The best job on host was job {on_host.id}" in page(owner, route)
    gate = Namespace(max_latency_ms="9", max_regression_percent=None, max_drop=None)
    assert "no best job on host" in sweep_command._failure(sweep, gate)


def test_deleting_a_job_that_regressed_does_not_pass_the_sweeps_gate(owner, swept):
    route, (best, slower) = swept((1, None), (5, None))
    delete(owner, slower)
    sweep = ok(owner.api.get(route))
    assert sweep["best"] == best.id
    assert (
        sweep_command._failure(sweep, Namespace(max_latency_ms="9", max_regression_percent=None, max_drop=None)) == ""
    )
    assert "has been deleted" in sweep_command._failure(
        sweep, Namespace(max_latency_ms=None, max_regression_percent="5", max_drop=None)
    )


def test_a_comparison_names_what_is_gone_and_keeps_its_first(owner, teammate, swept):
    _, jobs = swept((1, None), (2, None), (4, None))
    first, second, third = (job.id for job in jobs)
    ids = f"{first},{second},{third}"
    delete(owner, jobs[1])
    answer = ok(teammate.api.get("/comparison", jobs=ids))
    assert (answer["deleted"], [each["ratio"] for each in answer["verdicts"]]) == ([second], [4])
    assert answer["url"].endswith(ids)
    for shown in (page(teammate, f"/compare?jobs={ids}"), compare_command._describe(answer)):
        assert f"Job {second} has been deleted." in shown
        assert "4.00 times as slow" in shown

    answer = ok(teammate.api.get("/comparison", jobs=f"{second},{third},{first}"))
    assert [(each["job"], each["relation"]) for each in answer["verdicts"]] == [
        (third, "not_comparable"),
        (first, "not_comparable"),
    ]
    ok(owner.api.send("DELETE", f"/model-versions/{jobs[0].version_id}"))
    answer = ok(teammate.api.get("/comparison", jobs=ids))
    for shown in (page(teammate, f"/compare?jobs={ids}"), compare_command._describe(answer)):
        assert f"Jobs {first}, {second} and {third} have been deleted." in shown


def test_another_teams_job_looks_like_one_that_never_was(owner, outsider, make_job):
    living, gone, own = make_job(), make_job(), make_job(by=outsider, run_on="none")
    delete(owner, gone)
    for id in (living.id, gone.id, 999):
        for route in ("/comparison", "/export"):
            refusal(outsider.api.get(route, jobs=f"{own.id},{id}"), 404)
        response = outsider.pages.get(f"/compare?jobs={own.id},{id}", follow=True)
        assert (finding_ids(response), len(response.context["columns"])) == (["not-found"], 1)
        assert f"Your team has no job {id}." in text(response, 422)
        assert "deleted" not in page(outsider, f"/jobs/{id}", 404).replace("may have been deleted", "")
    assert f"Job #{gone.id} has been deleted" in page(owner, f"/jobs/{gone.id}", 404)
    assert "has been deleted" in text(owner.pages.post(reverse("rerun-job", args=[gone.id])), 404)


def test_exports_say_what_is_gone(owner, swept):
    route, (gone, kept) = swept((1, None), (2, None))
    delete(owner, gone)
    sweep = route.rpartition("/")[2]
    for query, name in (({"sweep": sweep}, f"tiny-v1-sweep{sweep}"), ({"jobs": f"{gone.id},{kept.id}"}, "jobs-")):
        response = owner.api.get("/export", format="json", **query)
        assert response["Deleted-Jobs"] == str(gone.id)
        assert f'filename="{name}' in response["Content-Disposition"]
        assert [job["id"] for job in json.loads(streamed(response))] == [kept.id]
        rows = csv.DictReader(io.StringIO(streamed(owner.api.get("/export", deleted=True, **query)).decode()))
        assert [(int(row["id"]), row["status"]) for row in rows] == [(kept.id, "succeeded"), (gone.id, "deleted")]
    for address in (route, f"/compare?jobs={gone.id},{kept.id}"):
        assert "export?deleted=true" in owner.pages.get(address, follow=True).text


def test_the_question_names_all_that_depends_on_a_job_or_a_version(owner, swept, make_job, make_version):
    route, (best, second) = swept((1, None), (2, None))
    sweep = route.rpartition("/")[2]
    ok(owner.api.post(f"/jobs/{best.id}/baseline", {}))
    best.artifacts.filter(name="bundle.tar.gz").update(name=TUNING_RECORDS)
    gated = make_job(version=make_version(content=samples.onnx("v2")), max_regression_percent=10)
    assert f"`edgeweb compare {best.id} {gated.id}`" in gated.findings[0]["fix"]
    trace = ok(owner.api.post(f"/jobs/{best.id}/trace"))["id"]

    said = question(owner, best)[0]
    for words in ("baseline of tiny on host", "Gates", f"best job on host of sweep {sweep}", f"trace {trace}"):
        assert words in said
    for words in ("tuning records", f"baseline: job {gated.id}"):
        assert words in said
    assert question(owner, second)[0].endswith(f"downloads?\n\nSweep {sweep} will list it as deleted.")
    said = question(owner, best.version)[0]
    for words in ("tiny v1 and its 3 jobs", f"Job {best.id} is the baseline", f"Sweep {sweep} will be deleted"):
        assert words in said
    assert f"baseline: job {gated.id}" in said
    assert "trace" not in said

    delete(owner, best)
    assert f"baseline, job #{best.id}, has been deleted" in page(owner, gated.get_absolute_url())
    assert f"Trace of job #{best.id}, which has been deleted" in page(owner, f"/jobs/{trace}")


@pytest.mark.parametrize("what", ["job", "model-version"])
def test_a_page_that_is_out_of_date_deletes_nothing(owner, teammate, make_job, what):
    job = make_job()
    subject = job if what == "job" else job.version
    address, (_, stale) = reverse(f"delete-{what}", args=[subject.id]), question(owner, subject)
    ok(teammate.api.post(f"/jobs/{job.id}/baseline", {}))
    said = text(owner.pages.post(address, {"asked": stale}, follow=True))
    assert ("Nothing was deleted" in said, "Gates against it are refused" in said) == (True, True)
    assert "is deleted" in text(owner.pages.post(address, {"asked": question(owner, subject)[1]}, follow=True))


def test_an_upgrade_finds_what_was_deleted_before_it(owner, swept, make_job):
    alone = make_job()
    owner.team.events.update(at=F("at") - timedelta(minutes=1))
    (whole, _), (route, (best, _)) = swept((1, None), (2, None)), swept((1, None), (2, None))
    regressed = make_job("failed")
    finding = samples.FINDING.model_copy(update={"id": "latency-regressed", "fix": "`edgeweb compare 1 ID` shows"})
    Job.objects.filter(id=regressed.id).update(findings=[finding.model_dump()])
    Job.objects.filter(id__in=[alone.id, best.id]).delete()
    for module in ("jobs.migrations.0008_earlier_deletions", "reports.migrations.0003_earlier_deletions"):
        for operation in importlib.import_module(f"edgeweb.{module}").Migration.operations:
            operation.code(apps, None)
    assert set(DeletedJob.objects.values_list("id", flat=True)) == {alone.id, best.id}
    assert ok(owner.api.get(whole))["deleted"] == []
    sweep = ok(owner.api.get(route))
    assert (sweep["deleted"], sweep["best"], sweep["best_by_soc"]) == ([best.id], None, {})
    assert f"may have been deleted job {best.id}" in sweep["why_no_best"]
    assert Job.objects.get(id=regressed.id).findings[0]["fix"] == f"`edgeweb compare 1 {regressed.id}` shows"
