"""A copy of the product gains a workload, an option and a metric, each in one place, and shows them everywhere."""

import csv
import io
import json
import shutil
import tarfile
from pathlib import Path

import httpx
import pytest

from tests.deployments.support import BRIEFLY, artifact, passed, refused
from tests.support.stack import ROOT, Stack

CHOICES = '    """A request without its model, its notes and its sample files."""\n'
OPTION = '    toy_calls: Annotated[int, JobOption("Toy calls", "How often to call out.")] = Field(3, ge=1)\n'
REQUEST = "class DeployRequest(Choices):\n"
FILE_ROLE = '    toy_words: Annotated[list[NamedFile], JobOption("Toy words", "What to call out.")] = []\n'


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    root = tmp_path_factory.mktemp("extended")
    for folder in ("edgeweb", "workers", "templates", "static"):
        shutil.copytree(ROOT / folder, root / folder)
    shutil.copy(ROOT / "pyproject.toml", root)

    options = root / "edgeweb/protocol/deployments.py"
    options.write_text(options.read_text().replace(CHOICES, CHOICES + OPTION).replace(REQUEST, REQUEST + FILE_ROLE))
    shutil.copytree(Path(__file__).with_name("echo"), root / "workers/workloads/echo")
    with Stack(env={"PYTHONPATH": str(root)}) as stack:
        yield stack


@pytest.fixture(scope="module")
def browser(extended):
    with httpx.Client(base_url=extended.url, trust_env=False, follow_redirects=True) as client:
        client.get(extended.sign_in_link())
        yield client


@pytest.fixture(scope="module")
def job(extended, cnn):
    (extended.folder / "words.txt").write_text("Hello")
    return passed(extended.deploy(cnn, "--workload=echo", "--toy-calls=7", "--toy-words=words.txt", *BRIEFLY))


def test_the_form_offers_the_new_workload_and_options(browser):
    form = browser.get("/").text
    assert '<option value="echo">Echo test</option>' in form
    assert 'name="toy_calls"' in form
    assert 'name="toy_words"' in form
    assert "How often to call out." in form


def test_the_command_line_takes_and_shows_the_additions(extended, job):
    assert "--toy-calls" in extended.cli("deploy", "--help").stdout
    assert "inference, echo" in extended.cli("backends").stdout
    assert job["result"]["metrics"]["echoes"]["value"] == 7
    assert ["Echoes", "heard", "7"] in [line.split() for line in extended.cli("show", job["id"]).stdout.splitlines()]


def test_the_job_page_shows_the_additions(browser, job):
    page = browser.get(f"/jobs/{job['id']}").text
    for words in ("Workload", "echo", "Toy calls", "Echoes heard", "words.txt", "Every call of Hello had its echo."):
        assert words in page


def test_the_csv_has_the_additions(extended, job):
    rows = csv.DictReader(io.StringIO(extended.cli("jobs", "--csv").stdout.removeprefix("\ufeff")))
    [row] = [row for row in rows if row["workload"] == "echo"]
    assert (int(row["toy_calls"]), float(row["echoes"])) == (7, 7)


def test_the_bundle_has_both_graphs(extended, job):
    with tarfile.open(fileobj=io.BytesIO(artifact(extended, job, "bundle.tar.gz"))) as bundle:
        manifest = json.load(bundle.extractfile("bundle/manifest.json"))
        assert list(manifest["graphs"]) == ["voice", "echo"]
        assert {f"bundle/{path}" for path in manifest["graphs"].values()} <= set(bundle.getnames())


def test_a_job_of_another_workload_is_not_compared_with_it(extended, job, cnn):
    other = passed(extended.deploy(cnn, *BRIEFLY))
    assert "it had Workload: inference, not Workload: echo" in extended.cli("compare", job["id"], other["id"]).stdout


@pytest.mark.parametrize(
    ("flags", "finding"),
    [
        (["--toy-calls=2"], "option-of-another-workload"),
        (["--workload=echo", "--sequence"], "option-of-another-workload"),
        (["--workload=shout"], "unknown-workload"),
    ],
)
def test_a_workload_takes_only_its_own_options(extended, cnn, flags, finding):
    assert refused(extended, cnn, *flags)["id"] == finding
