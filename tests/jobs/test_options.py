"""All that is known of a job's option follows from its one declaration."""

import argparse
from dataclasses import replace
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from edgeweb.cli import deploy_flags
from edgeweb.common.files import PlainText
from edgeweb.jobs.forms import fields
from edgeweb.jobs.forms.options import from_declaration
from edgeweb.protocol.deployments import JOB_OPTIONS, DeployRequest
from edgeweb.protocol.options import JobOption, declared_in
from tests.pages.reading import text
from tests.support.callers import ok


class Toys(BaseModel):
    effort: Annotated[int, JobOption("Effort", "Up to 100%.")] = Field(3, ge=1)
    heat: Annotated[float | None, JobOption("Heat", "How warm.")] = None
    is_eager: Annotated[bool, JobOption("Eager", "Off unless asked for.")] = False
    fuse: Annotated[bool, JobOption("Fuse", "On unless asked not to be.")] = True
    motto: Annotated[PlainText | None, JobOption("Motto", "Any text.")] = None
    layout: Annotated[Literal["NHWC", "NCHW"], JobOption("Layout", "One of two.")] = "NCHW"
    prompt: Annotated[list[PlainText], JobOption("Prompts", "Several texts.")] = []


TOYS = declared_in(Toys)
CHOSEN = Toys(effort=5, heat=0.5, is_eager=True, fuse=False, motto="Go on", layout="NHWC", prompt=["a b", "c"])


def test_every_part_of_a_request_is_declared():
    assert JOB_OPTIONS.keys() == DeployRequest.model_fields.keys() - {"model_version"}
    schema = DeployRequest.model_json_schema()["properties"]
    assert all(schema[name]["description"] == option.help for name, option in JOB_OPTIONS.items())
    assert (schema["threads"]["maximum"], schema["threads"]["default"]) == (256, 1)


def test_each_plain_type_gets_a_flag(monkeypatch):
    monkeypatch.setattr(deploy_flags, "JOB_OPTIONS", TOYS)
    monkeypatch.setattr(deploy_flags, "Choices", Toys)
    parser = argparse.ArgumentParser()
    deploy_flags.add_for_deploy(parser)
    flags = ["--effort=5", "--heat=.5", "--is-eager", "--no-fuse", "--motto=Go on", "--layout=nhwc"]
    assert Toys(**deploy_flags.choices(parser.parse_args(["m", *flags, "--prompt=a b", "--prompt=c"]))) == CHOSEN
    assert deploy_flags.choices(parser.parse_args(["m"])) == {}
    assert "Up to 100%. Default: 3." in parser.format_help()


@pytest.mark.parametrize("toys", [Toys(), CHOSEN])
def test_each_plain_type_gets_a_field_that_reads_what_it_writes(toys):
    form = {name: from_declaration(option) for name, option in TOYS.items()}
    texts = {name: fields.written(form[name], value) for name, value in toys}
    assert Toys(**{name: form[name].kind.read(typed) for name, typed in texts.items() if typed}) == toys
    assert (form["fuse"].blank, form["fuse"].choices) == ("Yes", {"false": "No"})


def test_another_type_must_name_its_kind():
    class Odd(BaseModel):
        sizes: Annotated[list[int], JobOption("Sizes", "Numbers.")] = []

    with pytest.raises(TypeError, match="sizes has no plain type"):
        declared_in(Odd)


def test_an_option_that_was_set_is_on_the_page_and_can_make_jobs_incomparable(owner, make_job, monkeypatch):
    first, second = make_job(), make_job(warmup=9)
    assert "Warm-up runs" not in text(owner.pages.get(f"/jobs/{first.id}"))
    assert "Warm-up runs 9" in text(owner.pages.get(f"/jobs/{second.id}"))

    def compared():
        return ok(owner.api.get("/comparison", jobs=f"{first.id},{second.id}"))

    assert compared()["differences"] == [{"name": "Warm-up runs", "values": ["5", "9"]}]
    assert compared()["verdicts"][0]["relation"] == "within_noise"
    monkeypatch.setitem(JOB_OPTIONS, "warmup", replace(JOB_OPTIONS["warmup"], incomparable=True))
    assert compared()["verdicts"][0]["relation"] == "not_comparable"
