"""Whether two jobs' times really differ. Comparisons, sweeps and gates all ask here."""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

FEWEST_RUNS = 5
# Two runs of one build differ by more than either varies within itself: clocks, caches and placement change.
BETWEEN_RUNS = 0.03
_STRETCHES = 5
# Fewer than FEWEST_RUNS may agree by luck, so they are taken to be at least this unsteady.
_OF_FEW_RUNS = 0.25


@dataclass(frozen=True)
class Timing:
    median_ms: float
    wobble_ms: float  # How far the median may be off.


def timing(times: Sequence[float], rounds: int = 1) -> Timing:
    """Returns the median of the times and its uncertainty. `rounds` is how many times the runner was started.

    Neighbouring runs are alike, so an interval that shrank with their number would promise too much. It shrinks only
    with the number of rounds.
    """
    median = statistics.median(times)
    if len(times) < FEWEST_RUNS:
        return Timing(median, max((max(times) - min(times)) / 2, _OF_FEW_RUNS * median))
    low, _, high = statistics.quantiles(times, n=4)
    ends = [len(times) * part // _STRETCHES for part in range(_STRETCHES + 1)]
    drift = [statistics.median(times[start:end]) for start, end in itertools.pairwise(ends)]
    return Timing(median, max((high - low) / math.sqrt(rounds), max(drift) - min(drift)) / 2)


def margin(first: Timing, second: Timing) -> float:
    """Returns the largest difference between two medians that noise alone could cause."""
    floor = BETWEEN_RUNS * max(first.median_ms, second.median_ms)
    return max(math.hypot(first.wobble_ms, second.wobble_ms), floor)


def are_tied(first: Timing, second: Timing) -> bool:
    return abs(first.median_ms - second.median_ms) <= margin(first, second)
