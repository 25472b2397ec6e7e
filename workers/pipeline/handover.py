"""What the prepare task hands to the execute task, which may run on another host."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from edgeweb.common.files import NamedFile
from edgeweb.protocol.tasks import Outcome
from workers.running.plan import RunPlan
from workers.tracing.build import TracePlan
from workers.tuning.build import TuningPlan


class Handover(BaseModel):
    run: RunPlan
    workload: dict[str, Any]  # Its plan, of its `plan_type`.
    tuning: TuningPlan | None
    tracing: TracePlan | None


def send(
    outcome: Outcome, run: RunPlan, workload: BaseModel, tuning: TuningPlan | None, tracing: TracePlan | None
) -> None:
    handover = Handover(run=run, workload=workload.model_dump(mode="json"), tuning=tuning, tracing=tracing)
    outcome.handover = handover.model_dump(mode="json")
    outcome.handover_files = list(_files_in([run, workload, tuning, tracing]))


def _files_in(value: object) -> Iterator[NamedFile]:
    if isinstance(value, NamedFile):
        yield value
    elif isinstance(value, BaseModel | dict):
        yield from _files_in(list(dict(value).values()))
    elif isinstance(value, list):
        for part in value:
            yield from _files_in(part)
