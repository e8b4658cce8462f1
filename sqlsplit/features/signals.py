"""The target as a few numbers, so that one test of a column serves classes and numeric targets alike."""

from sqlsplit.data.dataset import Dataset
from sqlsplit.sql import double, sql

MOST_CLASSES = 4
_REACH = 20  # In typical distances from the median.


def signals(dataset: Dataset) -> list[str]:
    """SQL on the `label` as a number: whether it is each of the commonest classes, or the target, outliers tamed."""
    if scale := dataset.scale:
        return [f"least(greatest((label - {double(scale.median)}) / {double(scale.typical)}, -{_REACH}), {_REACH})"]
    return [f"CASE WHEN label = {label} THEN 1e0 ELSE 0e0 END" for label in main_classes(dataset)]


def main_classes(dataset: Dataset) -> list[int]:
    """The commonest few. With two classes the second is enough, as the first is its complement."""
    if dataset.classes <= MOST_CLASSES:
        return list(range(dataset.classes))[dataset.classes == 2 :]
    query = f"SELECT $label, sum(copies) FROM ({dataset.rows}) AS chosen GROUP BY 1"
    sizes = dataset.backend.fetch_pairs(sql(query, label=dataset.label))
    return sorted(range(dataset.classes), key=lambda label: -sizes.get(label, 0))[:MOST_CLASSES]
