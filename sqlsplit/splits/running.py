"""Running sums of cells, which are the dearest part of the search. Each sum costs about as much as the sort."""

from sqlsplit.counts.layout import PAIRING, Layout
from sqlsplit.sql import commas, double


def with_running_sums(layout: Layout, columns: list[str], rest: str) -> str:
    """A query for the columns and the `l` sums. `rest` starts at FROM, and defines the window `so_far`."""
    sums, left = layout.sums("w"), layout.sums("l")
    paired = range(0, len(sums) - 1, 2) if layout.pairable else range(0)
    alone = range(2 * len(paired), len(sums))
    summed = [f"sum({sums[i]} + {sums[i + 1]} * {double(PAIRING)}) OVER so_far AS pair{i}" for i in paired]
    summed += [f"sum({sums[i]}) OVER so_far AS {left[i]}" for i in alone]
    parted = []
    for i in paired:
        upper = f"floor(pair{i} * {double(1 / PAIRING)})"
        parted += [f"pair{i} - {upper} * {double(PAIRING)} AS {left[i]}", f"{upper} AS {left[i + 1]}"]
    return f"SELECT {commas(['*', *parted])} FROM (SELECT {commas(columns + summed)} {rest}) AS summed"
