"""What the prepare task hands to the execute task, which may run on another host."""

from pydantic import BaseModel

from edgeweb.common.files import NamedFile
from edgeweb.protocol.results import Result
from workers.backends.base import Destination
from workers.bundle.manifest import BundleDescription
from workers.exchange.messages import Reference
from workers.preflight.needs import Needs
from workers.tracing.messages import Exposed


class TuningPlan(BaseModel):
    kernels: NamedFile
    records: list[NamedFile]
    destination: Destination  # From which the exporter's tuner is found again.


class TracePlan(BaseModel):
    format: str
    exposed: Exposed
    files: list[NamedFile]  # Those that take the place of the ordinary build's on the device.
    reference_files: list[NamedFile]  # The model that the traced build was made from.


class Plan(BaseModel):
    files: list[NamedFile]  # Named by their path on the device.
    command: list[str]
    variables: dict[str, str]
    driver_log: str
    timed: bool
    needs: Needs
    shipment: BundleDescription
    tuning: TuningPlan | None
    tracing: TracePlan | None
    operator_types: dict[str, str]
    inputs: NamedFile
    reference_outputs: NamedFile
    original_outputs: NamedFile | None  # The upload's, where the reference is the lowered model.
    expected: NamedFile | None
    expected_names: list[str]
    reference: Reference
    result: Result  # As much of it as is known before the run.
