"""Chooses the TVM that compiles: the pinned wheel, or the administrator's own wheels."""

from pathlib import Path

from edgeweb.common.findings import Problem
from workers.frameworks import toolkits
from workers.host.context import Context
from workers.host.supplies import MissingRequirement, NotReady, PathSetting
from workers.toolkits.conda import CondaToolkit
from workers.toolkits.python import PythonToolkit, SandboxMounts

WHEELS = PathSetting("EDGEWEB_TVM_WHEELS", "folder of TVM wheels", "*tvm*.whl")
STOCK = toolkits.TVM
VERSION = STOCK.version_of("apache-tvm")

_REGISTERED = "registered.txt"
_SELF_TEST = f"""{STOCK.self_test}
import pathlib, sys
pathlib.Path(sys.prefix, "{_REGISTERED}").write_text("\\n".join(tvm_ffi.registry.list_global_func_names()))
"""
_LINKER = CondaToolkit("lld")


def supplied() -> PythonToolkit | None:
    folder = WHEELS.find()
    if folder is None:
        return None
    fix = "Check that the wheels import in a Python of the worker's version, with an apache-tvm-ffi that suits them."
    wheels = tuple(sorted(folder.glob("*.whl")))
    return PythonToolkit("tvm-supplied", (), _SELF_TEST, toolkits.ONNX, wheels=wheels, self_test_fix=fix)


def supplied_with(function: str) -> PythonToolkit | None:
    """Returns the administrator's TVM if it registers the global function `function`.

    A TVM lists targets even if it cannot compile for them, so it is installed and its registry is read.
    """
    if (toolkit := supplied()) is None:
        return None
    try:
        folder = toolkit.ensure(Context())
    except Problem as failure:
        finding = failure.findings[0]
        missing = " ".join([f"The wheels in {WHEELS.setting} do not work.", *finding.evidence[-1:]])
        raise NotReady(MissingRequirement(missing, finding.fix, mistake=True)) from failure
    return toolkit if function in (folder / _REGISTERED).read_text().splitlines() else None


def linker(**more_programs: tuple[CondaToolkit, str]) -> SandboxMounts:
    """Returns the mounts for lld and other programs that an exporter calls, each named by an environment variable."""
    programs = {"EDGEWEB_LLD": (_LINKER, "ld.lld"), **more_programs}
    holders = tuple(holder for holder, _ in programs.values())
    variables = {name: str(Path(holder.folder, "bin", program)) for name, (holder, program) in programs.items()}
    return SandboxMounts(
        tuple(holder.folder for holder in holders), variables, holders, [holder.key for holder in holders]
    )
