import bz2
import contextlib
import gzip
import lzma
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeweb.common.findings import Problem
from tests.support.packing import MAC_LITTER, tarred, written, zipped
from tests.workers.support import fails_with
from workers.sandbox import archives
from workers.sandbox.archives import Bounds, Member, Unpacker

PACKERS = st.sampled_from(
    [zipped, tarred, *(lambda files, kind=kind: tarred(files, kind) for kind in ("gz", "bz2", "xz"))]
)
WORD = st.text("abcé 模._-", min_size=1, max_size=6).filter(lambda word: word.strip(".") and word[:2] != "._")
FILES = st.dictionaries(st.lists(WORD, min_size=1, max_size=3).map("/".join), st.binary(max_size=50), min_size=1)


def unpacked(content, name="upload", **bounds):
    """Also checks that nothing was written but numbered plain files in the unpacker's own folder."""
    with tempfile.TemporaryDirectory() as scratch:
        [path] = written(Path(scratch), {"upload": content})
        folder, upload = Path(scratch, "deep"), Member(name, path)
        try:
            limits = Bounds(**{"size": 10**9, "expansion": 100, "members": 100, **bounds})
            return {each.name: each.path.read_bytes() for each in Unpacker(folder, limits, [upload]).unpack(upload)}
        finally:
            others = set(Path(scratch).rglob("*")) - {path, folder}
            assert all(it.parent == folder and it.name.isdigit() and not it.is_symlink() for it in others)


@given(FILES, PACKERS)
def test_what_was_packed_comes_back_without_the_litter(files, pack):
    assert unpacked(pack(MAC_LITTER | files)) == files


@pytest.mark.parametrize(("compress", "suffix"), [(gzip.compress, "GZ"), (bz2.compress, "bz2"), (lzma.compress, "xz")])
def test_a_compressed_file_loses_its_suffix(compress, suffix):
    assert unpacked(compress(b"content"), f"model.onnx.{suffix}") == {"model.onnx": b"content"}


@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "C:"]), min_size=1, max_size=6).map("".join), PACKERS)
def test_no_name_leads_outside(name, pack):
    with contextlib.suppress(Problem):
        assert not any(each.startswith("/") or ".." in each.split("/") for each in unpacked(pack({name: b"content"})))


@pytest.mark.parametrize("name", ["../up", "/absolute", "a/../../up", "..\\up"])
def test_a_path_that_leads_outside_is_refused(name):
    with fails_with("unsafe-path"):
        unpacked(zipped({name: b"content"}))


def test_links_are_left_out():
    assert unpacked(tarred({"link": "/etc/hostname", "link/file": b"content"})) == {"link/file": b"content"}


@given(FILES, PACKERS, st.data())
def test_a_damaged_archive_is_read_or_refused_and_never_crashes(files, pack, data):
    content = bytearray(pack(files))
    for _ in range(data.draw(st.integers(0, 3))):
        content[data.draw(st.integers(0, min(len(content), 1500) - 1))] = data.draw(st.integers(0, 255))
    with contextlib.suppress(Problem):
        kept = data.draw(st.just(len(content)) | st.integers(0, len(content)))
        assert all(isinstance(each, bytes) for each in unpacked(bytes(content[:kept])).values())


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: tarred(files, "gz")])
def test_a_cut_archive_is_called_truncated(pack):
    content = pack({"model": bytes(range(256)) * 400})
    with fails_with("truncated-file"):
        unpacked(content[: len(content) // 2])


@pytest.mark.parametrize("pack", [zipped, tarred, lambda files: gzip.compress(files["big"])])
def test_size_is_bounded(pack):
    with fails_with("archive-too-large") as raised:
        unpacked(pack({"big": bytes(2000)}), size=1999)
    assert "EDGEWEB_MAX_UPLOAD" in raised.value.findings[0].fix


def test_expansion_is_bounded(monkeypatch):
    monkeypatch.setattr(archives, "_ALWAYS_ALLOWED_BYTES", 1000)
    with fails_with("archive-too-large") as raised:
        unpacked(gzip.compress(bytes(1_000_000)))
    assert "EDGEWEB_MAX_EXPANSION" in raised.value.findings[0].fix


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_the_number_of_members_is_bounded(pack):
    files = {str(number): b"" for number in range(4)}
    assert unpacked(pack(files), members=4) == files
    with fails_with("archive-too-large"):
        unpacked(pack(files), members=3)
