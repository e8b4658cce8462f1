"""How many bins a search uses, and in what form. That changes its speed, and never its result."""

import math

BINS_PAY_FROM = 50_000
"""Below this many rows, sorting raw values is quicker than binning them and refining."""
FEW_RECORDS = 200_000
"""Up to here, all the features of a word are counted in one array."""
SEARCH_BINS = 255
MANY_CLASSES = 32


def sparse_pays(classes: int, records: float) -> bool:
    """A sparse search costs the same for any number of classes, but it has to sort every row."""
    return classes > max(MANY_CLASSES, min(records / 5_000, 200))


def many_values(values: float) -> bool:
    """Whether so many ordered values, over all features, make bins pay on fewer rows."""
    return values >= 8 * BINS_PAY_FROM


def search_bins(records: float, values: float) -> int | None:
    return SEARCH_BINS if records >= BINS_PAY_FROM / (3 if many_values(values) else 1) else None


def useful_bins(records: float) -> float:
    """A bound rules a bin out only if the bin is smaller than the noise in the sums, which is the root of the rows."""
    return 3.2 * math.sqrt(records)


def subdivisions(records: float, *, root_only: bool) -> int:
    """Into how many codes each of the `SEARCH_BINS` is cut. Smaller nodes merge them again."""
    finer: int = 2 ** max(round(math.log2(useful_bins(records) / SEARCH_BINS)), 0)
    # In a tree, more would take room in every row, and pay only near the root.
    return min(2 * finer, 64) if root_only else min(finer, 16)
