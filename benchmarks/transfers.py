"""A large file to the server and back, by the client that the command line and workers use."""

import os
import subprocess
from collections.abc import Iterator

from benchmarks.measuring import Row, memory_growth, memory_row, random_file, ratio_row, seconds_of, succeeded
from edgeweb.common.hashing import sha256_of
from tests.support.models import small_cnn
from tests.support.stack import Stack

_ATTACH = """
from edgeweb.jobs.models import Job
job = Job.objects.get()
job.artifacts.create(name="large", file=job.team.files.get(sha256={!r}))
"""


def measure(scale: float) -> Iterator[Row]:
    size = int(2e9 * scale)
    with Stack(env={"EDGEWEB_MAX_UPLOAD": str(size)}) as stack:
        job = succeeded(stack.deploy(small_cnn(stack.folder / "cnn.onnx")))
        source, copy = random_file(stack.folder / "source", size), stack.folder / "copy"
        sha256 = sha256_of(source)
        commands = ["cp", "--reflink=never", source, copy], ["sha256sum", copy]
        baseline = seconds_of(lambda: [subprocess.run(each, check=True, capture_output=True) for each in commands])
        copy.unlink()
        with memory_growth({"client": os.getpid(), "server": stack.server_pid}) as growth:
            upload = seconds_of(lambda: stack.client.upload(source))
            source.unlink()
            stack.manage("shell", "--command", _ATTACH.format(sha256))
            download = seconds_of(lambda: stack.client.download(f"/jobs/{job['id']}/artifacts/large", copy, sha256))
    yield ratio_row(f"Upload of {size / 1e9:g} GB", baseline, upload, 2)
    yield ratio_row(f"Download of {size / 1e9:g} GB", baseline, download, 2)
    yield memory_row("Both", growth)
