import pytest

from edgeweb.cli.downloads import save_artifacts
from edgeweb.cli.watcher import Watcher
from edgeweb.core.findings import Problem


@pytest.mark.parametrize("name", ["../out", "/tmp/out", "a/b", "..\\out", "C:out", "log.txt:stream", "..", ".", ""])
def test_an_artifact_cannot_be_saved_outside_its_folder(tmp_path, name):
    job = {"id": 1, "artifacts": [{"name": name, "sha256": "0" * 64}]}
    with pytest.raises(Problem, match="not a plain file name"):
        save_artifacts(None, job, tmp_path / "folder", Watcher())
    assert not list(tmp_path.iterdir())
