import hashlib
import json
import stat
import warnings
import zipfile

import pytest

from edgeweb.backups import archive
from edgeweb.common.findings import Problem

SHA256 = hashlib.sha256(b"weights").hexdigest()
FILE = f"files/1/{SHA256[:2]}/{SHA256}"
GOOD = {"database.jsonl": b"", "secret_key": b"key", "logs/jobs/1.log": b"ran\n", FILE: b"weights"}


def packed(folder, members, listed=None, *, more=(), **manifest):
    entries = {
        name: {"size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in (listed or members).items()
    }
    with zipfile.ZipFile(folder / "backup.zip", "w") as backup, warnings.catch_warnings(action="ignore"):
        for name, content in [*members.items(), *more]:
            backup.writestr(name, content)
        backup.writestr("manifest.json", json.dumps({"members": entries, **manifest}))
    (folder / "home").mkdir()
    return folder / "backup.zip"


def without(name):
    return {each: content for each, content in GOOD.items() if each != name}


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"members": GOOD | {"../outside": b"x"}}, "manifest is not one"),
        ({"members": GOOD | {"logs/../../1.log": b"x"}}, "manifest is not one"),
        ({"members": GOOD | {"worker/ssh/config": b"x"}}, "manifest is not one"),
        ({"members": GOOD, "format": 2}, "manifest is not one"),
        ({"members": GOOD | {"../outside": b"x"}, "listed": GOOD}, "does not list"),
        ({"members": GOOD, "more": [("secret_key", b"two")]}, "two members"),
        ({"members": without(FILE), "listed": GOOD}, "lacks files/"),
        ({"members": GOOD, "listed": without("secret_key")}, "lacks secret_key"),
        ({"members": GOOD | {"logs/jobs/1.log": b"RAN\n"}, "listed": GOOD}, "hash"),
        ({"members": GOOD | {FILE: b"other weights"}}, "hash"),
        ({"members": GOOD | {"logs/jobs/1.log": bytes(10_000)}, "listed": GOOD}, "size"),
    ],
)
def test_an_odd_archive_is_refused_and_nothing_lands_outside(tmp_path, options, reason):
    with pytest.raises(Problem, match=reason):
        archive.unpack(packed(tmp_path, **options), tmp_path / "home")
    assert {path.name for path in tmp_path.iterdir()} == {"backup.zip", "home"}


def test_a_cut_archive_is_refused(tmp_path):
    backup = packed(tmp_path, GOOD)
    backup.write_bytes(backup.read_bytes()[:-30])
    with pytest.raises(Problem, match="cannot be read as a zip"):
        archive.unpack(backup, tmp_path / "home")


def test_a_link_becomes_a_plain_private_file(tmp_path):
    link = zipfile.ZipInfo("secret_key")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    archive.unpack(packed(tmp_path, without("secret_key"), GOOD, more=[(link, b"key")]), tmp_path / "home")
    assert (tmp_path / "home/secret_key").lstat().st_mode == stat.S_IFREG | 0o600
