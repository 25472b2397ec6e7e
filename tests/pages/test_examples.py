import base64
import json
import re

import pytest

from edgeweb.jobs.examples import media, reading, transcripts
from edgeweb.protocol.scores import EXAMPLES, Answer, Box
from tests.pages.reading import text
from tests.support import answers
from tests.support.answers import ODD, as_file, example
from tests.support.callers import ok, streamed

SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


@pytest.fixture
def job_with(stand_in, make_job):
    def make(content, task="classification"):
        job = make_job("running")
        held = stand_in.held(job)
        ok(held.finish(result=answers.scored(name=task), artifacts=[held.upload(EXAMPLES, content)]))
        return job

    return make


def card(person, job):
    return person.pages.get(f"/jobs/{job.id}/examples")


def sources(response):
    return re.findall(r' src="([^"]+)"', response.text)


@pytest.mark.parametrize(
    ("task", "words", "markup"),
    [
        ("classification", "Label cat Upload cat 75.0% Device dog 50.0%", "<mark>dog</mark>"),
        ("embedding", "Device: nearest, by cosine same.png 0.500 dog 0.500", "<mark>dog</mark>"),
        ("detection", "Device dog 50% dog 50%", 'x="25.0%" y="50.0%" width="50.0%" height="37.5%"'),
        ("segmentation", "Label cat Upload cat Device dog", 'fill="#ff0000"'),
        ("transcription", "Upload the cat sat Device the dog sat", "the <mark><u>dog</u></mark> sat"),
    ],
)
def test_each_task_draws_both_answers_and_any_name_is_text(teammate, job_with, task, words, markup):
    response = card(teammate, job_with(as_file(example(task), example(task, ODD)), task))
    assert "cat-1 differs from the upload differs from the label" in text(response)
    assert words in text(response)
    assert markup in response.text
    assert "<mark>same.png" not in response.text
    assert f"{ODD}-1" in text(response)
    assert "<img src=x" not in response.text


def test_disagreements_come_first_and_then_wrong_answers(owner, job_with):
    right = example("classification", "right", disagrees=False, is_wrong=False)
    wrong = example("classification", "wrong", disagrees=False)
    page = text(card(owner, job_with(as_file(*[right] * 6, wrong, example("classification", "odd", is_wrong=False)))))
    assert re.findall(r"(\w+)-1 ((?:differs from the \w+ )*)", page)[:3] == [
        ("odd", "differs from the upload "),
        ("wrong", "differs from the label "),
        ("right", ""),
    ]
    assert "2 more examples" in page


def test_only_the_most_confident_boxes_are_drawn(owner, job_with):
    boxes = [Box(name=f"box{at}", score=at / 100, corners=(1, 1, 0, 0)) for at in range(100)]
    made = example("detection", label=None, upload=Answer(), device=Answer(boxes=boxes), picture=None)
    response = card(owner, job_with(as_file(made), "detection"))
    assert "Upload No boxes" in text(response)
    assert "box70 70% and 70 more, not drawn" in text(response)
    assert response.text.count('x="0.0%" y="0.0%" width="100.0%" height="100.0%"') == 30


def test_media_come_with_fixed_types_and_in_ranges(owner, job_with):
    made = example("segmentation", audio=answers.clip(), label=None, upload=None)
    urls = sources(card(owner, job_with(as_file(made), "segmentation")))
    responses = list(map(owner.pages.get, urls))
    assert [(each["Content-Type"], streamed(each)) for each in responses] == [
        ("audio/wav", made.audio),
        ("image/jpeg", made.picture),
        ("image/png", made.device.mask),
    ]
    assert {each["X-Content-Type-Options"] for each in responses} == {"nosniff"}
    part = owner.pages.get(urls[0], headers={"Range": "bytes=100-199"})
    assert (part.status_code, streamed(part)) == (206, made.audio[100:200])


def test_only_the_card_reads_the_whole_file(owner, job_with, monkeypatch):
    job = job_with(as_file(example("classification")))
    (url,) = sources(card(owner, job))
    monkeypatch.setattr(reading, "read", lambda file: pytest.fail("It was read."))
    assert f"/jobs/{job.id}/examples" in owner.pages.get(f"/jobs/{job.id}/summary").text
    assert owner.pages.get(url).status_code == 200


def test_what_is_not_a_picture_is_neither_drawn_nor_served(owner, job_with):
    content = as_file(example("classification", picture=SVG, audio=answers.image()))
    job = job_with(content)
    assert "Device dog" in text(card(owner, job))
    assert sources(card(owner, job)) == []
    start = content.index(encoded := base64.urlsafe_b64encode(SVG))
    for span in (f"{start}-{start + len(encoded)}", f"0-{len(content)}", "9-3", f"0-{10**30}", f"{10**30}-{10**31}"):
        assert owner.pages.get(f"/jobs/{job.id}/examples/{span}").status_code == 404


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b'{"examples": [{"na', "is not in the form"),
        (json.dumps({"examples": [{"name": "a", "device": {}, "disagrees": True}] * 25}).encode(), "not in the form"),
        (b"[" + b"0," * 200_001 + b"0]", "more answers than a page can show"),
        (b" " * 500_001, "is larger than 500 kB"),
    ],
    ids=["cut short", "too many examples", "too many values", "too large"],
)
def test_a_file_that_cannot_be_shown_says_why(owner, job_with, monkeypatch, content, why):
    monkeypatch.setattr(reading, "MOST_BYTES", 500_000)
    assert why in text(card(owner, job_with(content)))


def test_a_damaged_or_lost_file_leaves_the_page_whole(owner, job_with):
    job = job_with(as_file(example("classification")))
    (url,), path = sources(card(owner, job)), job.artifacts.get(name=EXAMPLES).file.path
    path.write_bytes(path.read_bytes().replace(b"dog", b"cow"))
    assert "copy of examples.json is damaged" in text(card(owner, job))
    path.unlink()
    assert "copy of examples.json is lost" in text(card(owner, job))
    assert owner.pages.get(url).status_code == 404
    assert "98.1%" in text(owner.pages.get(job.get_absolute_url()))


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_pictures_size_is_read_from_its_header(format):
    content = answers.image(format, (28, 40))
    assert media.kind_of(content).size == (28, 40)
    assert media.kind_of(content[:20]) is None
    assert media.kind_of(answers.image(format, (5000, 1))) is None


def test_transcripts_are_compared_without_case_or_punctuation():
    said, other, label = (Answer(text=each) for each in ("THE BAT SAT DOWN", "THE BAT DOWN", "The cat sat down."))
    words = transcripts.marked(said, other, label)
    assert [word.text for word in words if word.differs] == ["SAT"]
    assert [word.text for word in words if word.is_wrong] == ["BAT"]
    assert [word.text for word in transcripts.marked(Answer(text="a " * 9000), said, None)][299:] == ["a", "…"]
