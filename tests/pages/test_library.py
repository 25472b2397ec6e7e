from tests.pages.reading import finding_ids, text
from tests.support import samples
from tests.support.callers import streamed


def test_an_empty_library_says_how_to_fill_it(owner):
    assert "No models yet" in text(owner.pages.get("/models"))


def test_a_models_page_has_its_signature_operators_size_versions_and_jobs(teammate, make_version, make_job):
    version = make_version("faces")
    job = make_job(version=version)
    make_version("faces", content=samples.onnx("retrained"))
    page = text(teammate.pages.get(version.get_absolute_url()))
    for words in ("faces v1", "10 B · 5,994 parameters", "image float32 batch×3×32×32", "Conv ×2", "v2", f"#{job.id}"):
        assert words in page


def test_notes_are_saved_and_found_by_search(owner, make_version):
    version, _ = make_version("faces"), make_version("words")
    owner.pages.post(version.get_absolute_url(), {"name": "faces", "notes": "Night scenes"})
    found = text(owner.pages.get("/models", {"search": "NIGHT"}))
    assert "faces v1 · Night scenes" in found
    assert "words" not in found


def test_a_name_that_is_taken_is_refused_and_the_notes_stay_in_the_form(owner, make_version):
    version, _ = make_version("faces"), make_version("words")
    response = owner.pages.post(version.get_absolute_url(), {"name": "words", "notes": "Not lost"})
    assert finding_ids(response) == ["name-taken"]
    assert "Not lost" in text(response, 422)


def test_the_graph_view_serves_only_netron_and_this_model(owner, make_version):
    graph = f"{make_version('misnamed.tflite').get_absolute_url()}/graph/"
    assert streamed(owner.pages.get(f"{graph}files/model.onnx")) == samples.ONNX
    for other in ("server.py", "..%2F__init__.py", "files/other"):
        assert owner.pages.get(graph + other).status_code == 404
