"""Times one contender, inside its own process."""

import importlib
import resource
import time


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
