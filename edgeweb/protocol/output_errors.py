"""How far a job's outputs are from the upload's, whether the device or a lower precision put them there."""

from collections.abc import Mapping, Sequence

from edgeweb.protocol.results import OutputAgreement, Result
from edgeweb.protocol.tolerances import Limit, limit_for


def largest(result: Result | None) -> float | None:
    """Returns the largest error of any output, or None if none was compared or some error is not a number."""
    return largest_among(outputs_of(result))


def largest_among(outputs: Sequence[OutputAgreement]) -> float | None:
    found = [output.max_abs for output in outputs]
    return None if not found or None in found else max(each or 0 for each in found)


def least_snr(outputs: Sequence[OutputAgreement]) -> float | None:
    return min((each.snr_db for each in outputs if each.snr_db is not None and each.max_abs), default=None)


def breach(outputs: Sequence[OutputAgreement], limits: Mapping[str, Limit]) -> str:
    for output in outputs:
        if (limit := limit_for(output.name, limits)) and not _is_within(output, limit):
            return f"{output.name} is outside the limit of {limit}"
    return ""


def outputs_of(result: Result | None) -> list[OutputAgreement]:
    if result is None or not result.accuracy.outputs:
        return []
    return result.end_to_end or [
        *result.accuracy.outputs,
        *(result.quantization.outputs if result.quantization else ()),
    ]


def _is_within(output: OutputAgreement, limit: Limit) -> bool:
    if output.max_abs is None or (limit.max_abs is not None and output.max_abs > limit.max_abs):
        return False
    if not output.max_abs or limit.min_snr_db is None:
        return True
    return output.snr_db is not None and output.snr_db >= limit.min_snr_db
