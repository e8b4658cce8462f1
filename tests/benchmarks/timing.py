"""Times one contender, inside its own process."""

import importlib
import resource
import time

_LONG_SECONDS = 20


class Clock:
    def __enter__(self):
        self._start = time.perf_counter()

    def __exit__(self, *failure):
        self.seconds = time.perf_counter() - self._start
        # VmHWM, unlike getrusage's figure, does not start from the parent process's.
        with open("/proc/self/status") as status:
            own = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        self.gigabytes = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) * 1024 / 1e9


def measure(function, data, parameters):
    module, name = function.split(".")
    clock = Clock()
    accuracy = getattr(importlib.import_module(f"tests.benchmarks.{module}"), name)(data, clock, **parameters)
    return clock.seconds, clock.gigabytes, accuracy


def fresh_and_warm(function, data, parameters):
    """A process's second run finds its memory already touched. That is worth a few seconds, so a long run has none."""
    fresh, gigabytes, accuracy = measure(function, data, parameters)
    warm = measure(function, data, parameters)[0] if fresh < _LONG_SECONDS else fresh
    return fresh, warm, gigabytes, accuracy
