"""Timing side by side. Times on a shared machine drift within minutes; ratios from alternating rounds hold."""

from __future__ import annotations

import contextlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

LEAST_CALLS = 3


def wait_until_idle() -> None:
    """Lets the last runtime's workers stop spinning, for up to a second."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def median_seconds(call: Callable[[], object], seconds: float) -> float:
    """Of as many calls as fit, after one that warms the caches."""
    call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < LEAST_CALLS or time.perf_counter() < end:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result  # outside the time, since it may be a whole model
    return statistics.median(times)


def alternate(
    calls: Mapping[str, Callable[[], object]], rounds: int, seconds: float, threaded: bool = True
) -> dict[str, list[float]]:
    """Each call's median in each round. The order turns, so that none always follows the same one."""
    names = list(calls)
    times: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(rounds):
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            if threaded:
                wait_until_idle()
            times[name].append(median_seconds(calls[name], seconds))
    return times


def ratio(theirs: Sequence[float], ours: Sequence[float]) -> float:
    """The median of the rounds' ratios; above 1, ours is faster."""
    return statistics.median(other / own for other, own in zip(theirs, ours, strict=True))


@contextlib.contextmanager
def busy_neighbour() -> Iterator[None]:
    """Another process that keeps one of our CPUs busy, for as long as we live."""
    loop = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100000))"
    with subprocess.Popen([sys.executable, "-c", loop]) as process:
        try:
            os.sched_setaffinity(process.pid, [max(os.sched_getaffinity(0))])
            yield
        finally:
            process.kill()
