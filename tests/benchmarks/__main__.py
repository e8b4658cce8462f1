"""Runs each contender in a process of its own, and prints times, ratios, accuracy and peak memory."""

import argparse
import math
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from statistics import median

from tests.benchmarks.cases import CASES
from tests.benchmarks.timing import fresh_and_warm, measure

_ENOUGH_SECONDS = 15
_QUICK_ROWS = 300


def run(case, repeats, most_rows):
    data = case.data.of(min(case.data.rows, most_rows))
    data.write()
    contenders = case.ours + case.peers
    runs = [[] for _ in contenders]
    # In turns, so that a slow spell of the machine falls on all alike.
    for _ in range(repeats):
        for (_, function, parameters), own in zip(contenders, runs, strict=True):
            if sum(fresh + warm for fresh, warm, _, _ in own) < _ENOUGH_SECONDS:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    own.append(process.submit(fresh_and_warm, function, data, parameters).result())
    figures = [[median(run[place] for run in own) for place in range(3)] for own in runs]
    peers = figures[len(case.ours) :]
    for place, ((label, _, _), own, (fresh, warm, memory)) in enumerate(zip(contenders, runs, figures, strict=True)):
        ratios = [min(peer[0] / fresh, peer[1] / warm) for peer in peers if place < len(case.ours)]
        ratio = f"{min(ratios):.2f}×" if ratios else ""
        accuracy = "" if own[0][3] is None else f"{own[0][3]:.4f}"
        cells = [case.name * (not place), label, f"{fresh:.2f}", f"{warm:.2f}", ratio, accuracy, f"{memory:.2f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def check(cases):
    """Runs each function that the cases name once, on few rows, only to see that it still works."""
    first = {contender[1]: (case, contender[2]) for case in reversed(cases) for contender in case.ours + case.peers}
    for function, (case, parameters) in first.items():
        (data := case.data.of(_QUICK_ROWS)).write()
        shallow = {"max_depth": 2} if "max_depth" in parameters else {}
        print(f"{function}: {measure(function, data, parameters | shallow)[0]:.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"default: all of {', '.join(case.name for case in CASES)}")
    parser.add_argument("--repeats", type=int, default=3, help=f"a contender stops early after {_ENOUGH_SECONDS} s")
    parser.add_argument("--rows", type=int, default=math.inf, help="use at most so many rows, for a quick look")
    parser.add_argument("--quick", action="store_true", help="only check that every contender runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - {case.name for case in CASES}:
        parser.error(f"no such case: {', '.join(unknown)}")
    cases = [case for case in CASES if case.name in arguments.cases or not arguments.cases]
    if arguments.quick:
        check(cases)
        return
    print(
        "| Case | Program | Seconds | Warm | Speed over fastest peer | Accuracy | Peak GB |\n|---|---"
        + "|--:" * 5
        + "|"
    )
    for case in cases:
        run(case, arguments.repeats, arguments.rows)


if __name__ == "__main__":
    main()
