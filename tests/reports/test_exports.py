import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.protocol import spreadsheets
from edgeweb.reports import exports
from tests.pages.reading import text
from tests.support import samples
from tests.support.callers import ok, refusal, streamed


def table(content):
    return list(csv.DictReader(io.StringIO(content, newline="")))


def test_all_that_matches_is_exported_in_both_forms(owner, outsider, make_job, monkeypatch):
    monkeypatch.setattr(exports, "_BATCH", 2)
    jobs = [make_job(state) for state in ("succeeded", "failed", "succeeded", "succeeded", "queued")]
    assert json.loads(streamed(owner.api.get("/export", format="json"))) == ok(owner.api.get("/jobs"))
    rows = table(streamed(owner.api.get("/export", status="succeeded", bom=True)).decode("utf-8-sig"))
    assert [(int(row["id"]), row["p50_ms"], row["verdict"]) for row in rows] == [
        (jobs[at].id, "1.9", "pass") for at in (3, 2, 0)
    ]
    (failed,) = table(streamed(owner.api.get("/export", jobs=jobs[1].id)).decode())
    assert (failed["cause"], failed["p50_ms"]) == ("The runner crashed.", "")
    assert json.loads(streamed(outsider.api.get("/export", format="json"))) == []
    refusal(outsider.api.get("/export", jobs=jobs[0].id), 404)


@pytest.mark.parametrize("name", ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\n=1", "＝1+1"])
def test_a_name_is_never_a_formula(name):
    (row,) = table(spreadsheets.table([{"model": {"name": name}, "result": {"load_ms": -1}}]))
    assert (row["model"], row["load_ms"]) == (f"'{name}", "-1")


@given(st.text(st.sampled_from('ab",;\r\n=é')))
def test_any_other_text_comes_back_as_it_was(rest):
    (row,) = table(spreadsheets.table([{"model": {"name": f"x{rest}"}, "soc": "host"}]))
    assert (row["model"], row["soc"]) == (f"x{rest}", "host")


def test_history_is_searched_by_every_word(owner, teammate, make_job, make_version):
    version = make_version("Street_100%", content=samples.onnx("street"))
    owner.pages.post(version.get_absolute_url(), {"notes": "pruned at night"})
    street, crashed, on_phone = make_job(version=version), make_job("failed"), make_job(soc="SM8650", by=teammate)
    for words, expected in {
        "street": [street],
        "NIGHT pruned": [street],
        "%": [street],
        "crashed": [crashed],
        "phone tiny": [on_phone],
        "teammate": [on_phone],
        f"#{crashed.id}": [crashed],
        "street phone": [],
        "9" * 30: [],
    }.items():
        assert [job["id"] for job in ok(owner.api.get("/jobs", search=words))] == [job.id for job in expected], words
    page = owner.pages.get("/jobs", {"search": "street"})
    assert "1–1 of 1 job" in text(page)
    assert "/api/v1/export?search=street&amp;format=csv" in page.text
