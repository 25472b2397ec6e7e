"""How far a gated job's outputs are from those of its baseline."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from edgeweb.protocol.results import Movement, OutputAgreement
from workers.exchange.tensors import Sample
from workers.samples import archive
from workers.verification.comparison import Columns, Criteria, columns, compare


class BaselineFiles(BaseModel):
    job: int
    inputs: Path
    outputs: Path


def measure(
    baseline: BaselineFiles, inputs: Sequence[Sample], is_state: Sequence[bool], found: Columns, criteria: Criteria
) -> Movement | None:
    """Compares the outputs with the baseline's. Returns None unless both jobs had the same inputs.

    State inputs may differ, since each model feeds back its own.
    """
    before = list(archive.read_npz(baseline.inputs, len(inputs)).values())
    if len(before) != len(is_state) or not all(
        is_state[index] or _are_equal(column, [sample[index] for sample in inputs])
        for index, column in enumerate(before)
    ):
        return None
    outputs = archive.read_npz(baseline.outputs, len(inputs))
    if outputs.keys() != found.keys() and len(outputs) == len(found):
        outputs = dict(zip(found, outputs.values(), strict=True))
    if outputs.keys() != found.keys() or any(len(column) != len(inputs) for column in outputs.values()):
        return Movement(
            job=baseline.job, moved=True, summary=f"The model has other outputs than in job {baseline.job}."
        )
    earlier = columns(criteria.specs, [list(sample) for sample in zip(*(outputs[name] for name in found), strict=True)])
    compared = compare(found, earlier, dataclasses.replace(criteria, limits={}, least_db={})).outputs
    moved = [output for output in compared if output.verdict == "fail"]
    return Movement(
        job=baseline.job, moved=bool(moved), summary=_summary(baseline.job, compared, moved), outputs=compared
    )


def _are_equal(column: Sample, other: Sample) -> bool:
    return len(column) == len(other) and all(
        np.array_equal(*pair, equal_nan=True) for pair in zip(column, other, strict=True)
    )


def _summary(job: int, compared: list[OutputAgreement], moved: list[OutputAgreement]) -> str:
    if moved and moved[0].max_abs is None:
        return f"The output {moved[0].name} cannot be compared with that of job {job}. {moved[0].detail}"
    furthest = min(moved or compared, key=lambda output: output.snr_db if output.snr_db is not None else np.inf)
    if not furthest.max_abs:
        return f"On the same inputs, the outputs equal those of job {job}."
    figures = f"{furthest.name} is off by up to {furthest.max_abs:.3g}, an SNR of {furthest.snr_db or 0:.1f} dB"
    decided = f", with {furthest.decisions.summary}" if furthest.decisions else ""
    relation = "moved from" if moved else "are close to"
    return f"On the same inputs, the outputs {relation} those of job {job}: {figures}{decided}."
