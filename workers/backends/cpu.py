"""Builds the description that is shared by all backends for a 64-bit CPU."""

from edgeweb.common import socs
from edgeweb.protocol.backends import BackendInfo, Option, Precision, Readiness
from workers.toolkits.conda import CONDA_PLATFORMS


def cpu_backend(
    id: str, name: str, formats: list[str], precisions: list[Precision], options: list[Option]
) -> BackendInfo:
    return BackendInfo(
        id=id,
        name=name,
        description="Runs on the CPU of any 64-bit Android or Linux device.",
        formats=formats,
        socs=[soc.id for soc in socs.catalogue()],
        precisions=precisions,
        options=options,
        abis=list(CONDA_PLATFORMS),
        systems=["android", "linux"],
        export=Readiness(),
        device=Readiness(),
    )
