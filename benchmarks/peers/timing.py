"""Timing of work too short to measure once."""

import statistics
import time
from collections.abc import Callable


def median_seconds(work: Callable[[], object], warm_up: float = 0.3, duration: float = 1.0) -> float:
    """The median time of one call. Compilation and the warm-up are left out."""
    work()
    _repeat(work, warm_up)
    return statistics.median(_repeat(work, duration))


def _repeat(work: Callable[[], object], duration: float) -> list[float]:
    times = []
    end = time.perf_counter() + duration
    while (start := time.perf_counter()) < end:
        work()
        times.append(time.perf_counter() - start)
    return times
