"""The commands, files and environment that are planned for devices which the tests do not have.

After a change, look over what `REWRITE_PLANS=1 bin/test tests/workers/backends/test_plans.py` writes to plans/.
"""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from edgeweb.common import environment
from tests.workers.backends.support import ANDROID, linux, runtime_of
from workers.toolchains.source_builds import SourceBuild
from workers.toolkits.supplied import SuppliedFiles

PLANS = Path(__file__).with_name("plans")
# The stand-in OpenEmbedded SDK has glibc 2.28.
CASES = {
    "executorch-qnn-android": ("executorch-qnn", "SM8650", ANDROID),
    "executorch-qnn-gcc9.3": ("executorch-qnn", "SA8295", linux("2.28")),
    "executorch-qnn-gcc11.2": ("executorch-qnn", "SA8295", linux("2.35")),
    "executorch-mediatek": ("executorch-mediatek", "MT6991", ANDROID),
    "executorch-xnnpack-android": ("executorch-xnnpack", "SM8650", ANDROID),
    "litert-gpu-android": ("litert-gpu", "MT6991", ANDROID),
    "litert-gpu-linux": ("litert-gpu", "QCS6490", linux("2.35")),
    "onnxruntime-qnn-android": ("onnxruntime-qnn", "SM8650", ANDROID),
    "onnxruntime-qnn-gcc9.3": ("onnxruntime-qnn", "SA8295", linux("2.28")),
    "onnxruntime-qnn-gcc11.2": ("onnxruntime-qnn", "SA8295", linux("2.35")),
}


def plan_of(runtime, work):
    yield f"Toolchain: {runtime.toolchain.name}"
    for build in (toolkit for toolkit in runtime.toolkits if isinstance(toolkit, SourceBuild)):
        yield from (f"Adds {name}" for name in build.additions)
        yield from (
            "$ " + re.sub(r" (?=--|-[BDGS])", "\n    ", shlex.join(argv))
            for argv in build.project.steps(build.toolchain, work)
        )
    for file in work.glob("toolchain.cmake"):
        yield file.read_text().strip()
    for libraries in runtime.libraries:
        supplied = isinstance(libraries.toolkit, SuppliedFiles)
        names = (
            libraries.toolkit.files.values()
            if supplied
            else [f"{it} of {libraries.toolkit.name}" for it in libraries.patterns]
        )
        yield from (f"Pushes {name}{', licensed' if libraries.licensed_from else ''}" for name in names)
    yield from (f"Writes {name}: {text.strip()}" for name, text in runtime.texts.items())
    yield from (f"Sets {name}={value}" for name, value in runtime.variables.items())
    yield from (f"Manifest: {key} {value}" for key, value in runtime.settings)


@pytest.mark.usefixtures("supplied")
@pytest.mark.parametrize("name", CASES)
def test_the_plan_matches_its_snapshot(name, tmp_path):
    text = "\n".join(plan_of(runtime_of(*CASES[name]), tmp_path)) + "\n"
    text = text.replace(str(tmp_path), "WORK").replace(sys.executable, "PYTHON")
    text = re.sub(rf"{re.escape(str(environment.toolkits()))}/([\w.-]+)-[0-9a-f]{{12}}", r"<\1>", text)
    if os.environ.get("REWRITE_PLANS"):
        (PLANS / f"{name}.txt").write_text(text)
        pytest.fail("The plan was rewritten. Look it over, and unset REWRITE_PLANS.")
    assert text == (PLANS / f"{name}.txt").read_text()
