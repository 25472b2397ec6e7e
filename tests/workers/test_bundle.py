import gzip
import random
import subprocess

import pytest

from workers.bundle import archive
from workers.host.context import Context


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_weights_and_text_comes_out_of_tar_as_it_went_in(tmp_path, seed):
    chance = random.Random(seed)
    contents = {"empty": b"", "weights": chance.randbytes(chance.randrange(3 << 20)), "text": b"line\n" * 2_000_000}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for name in ("first.tar.gz", "second.tar.gz"):
        archive.pack(tmp_path / name, {name: tmp_path / name for name in contents}, ["runner"], Context())
    subprocess.run(["tar", "xzf", "first.tar.gz"], cwd=tmp_path, check=True)
    assert {path.name: path.read_bytes() for path in (tmp_path / "bundle").iterdir()} == contents
    packed = (tmp_path / "first.tar.gz").read_bytes()
    assert packed == (tmp_path / "second.tar.gz").read_bytes()
    assert len(packed) < len(gzip.decompress(packed)) - 8_000_000
