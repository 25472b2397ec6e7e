"""How to run a prepared job on a device, whatever its workload."""

from pydantic import BaseModel

from edgeweb.common.files import NamedFile
from edgeweb.protocol.results import Result
from workers.preflight.needs import Needs


class RunPlan(BaseModel):
    files: list[NamedFile]  # Named by their path on the device.
    command: list[str]
    variables: dict[str, str]
    driver_log: str
    timed: bool
    needs: Needs
    sample_bytes: int  # The memory that the tensors of one run take.
    output_bytes: int  # The disk that all outputs take.
    operator_types: dict[str, str]
    result: Result  # As much of it as is known before the run.
