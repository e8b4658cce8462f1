"""Thresholds as values."""

from collections.abc import Sequence
from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.model.tree import Node


def restore_values(dataset: Dataset, roots: Sequence[Node]) -> None:
    """Turn the thresholds of features that are not plain numbers, such as dates, back into their own values."""
    for index, field in enumerate(dataset.fields):
        if field.feature.ordered and (field.ranked or not field.feature.is_number):
            tests = [
                (node, split, float(split.threshold))
                for root in roots
                for node in root.nodes()
                if (split := node.split) and split.feature == index and split.threshold is not None
            ]
            values = dataset.values_at(index, {threshold for _, _, threshold in tests}) if tests else {}
            for node, split, threshold in tests:
                node.split = replace(split, threshold=values[threshold])
