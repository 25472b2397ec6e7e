"""What all backends have in common that run on any 64-bit CPU."""

from edgeweb.core import socs
from edgeweb.core.backends import BackendInfo, Option, Precision, Readiness
from workers.toolchains.gcc import CONDA_PLATFORMS


def cpu_backend(
    id: str, name: str, description: str, format: str, precisions: list[Precision], options: list[Option]
) -> BackendInfo:
    return BackendInfo(
        id=id,
        name=name,
        description=description,
        formats=[format],
        socs=[soc.id for soc in socs.catalogue()],
        precisions=precisions,
        options=options,
        abis=list(CONDA_PLATFORMS),
        systems=["android", "linux"],
        export=Readiness(),
        device=Readiness(),
    )
