"""Refuses inputs whose shapes vary, because NPU compilers and TVM plan memory for one shape."""

from edgeweb.common.findings import problem
from edgeweb.modelfiles.signatures import Signature


def require(signature: Signature) -> None:
    if varying := [spec.name for spec in signature.inputs if spec.has_free_axes]:
        raise problem(
            "varying-shapes",
            "request",
            f"The samples of {', '.join(varying)} differ in shape, and this backend compiles a model for only one.",
            "Pad or crop the samples to one shape, or deploy each shape as a job of its own.",
        )
