"""A brute-force split search, in NumPy and with its own formulas."""

from itertools import combinations

import numpy as np
from scipy.stats import entropy


def score(criterion, labels, weights, parts):
    """The gain, or gain ratio, of dividing the rows into the parts, which are boolean masks."""

    def impurity(mask):
        shares = np.bincount(labels[mask], weights[mask]) / weights[mask].sum()
        return 1 - (shares**2).sum() if criterion == "gini" else entropy(shares, base=2)

    sizes = np.array([weights[mask].sum() for mask in parts]) / weights.sum()
    gain = impurity(np.ones(len(labels), bool)) - sum(size * impurity(m) for size, m in zip(sizes, parts, strict=True))
    return gain / entropy(sizes, base=2) if criterion == "gain_ratio" else gain


def binary_splits(column):
    missing = column.isna().to_numpy()
    values = sorted(column.dropna().unique())
    if column.dtype.kind in "fi":
        lefts = [(column <= value).to_numpy() for value in values]
    else:
        lefts = [column.isin(chosen).to_numpy() for n in range(len(values)) for chosen in combinations(values, n + 1)]
    for left in lefts:
        yield [left, ~left]
        if missing.any():
            yield [left | missing, ~left & ~missing]


def id3_splits(column):
    missing = column.isna().to_numpy()
    values = sorted(column.dropna().unique())
    if column.dtype.kind in "fi":
        options = [[(column <= value).to_numpy(), (column > value).to_numpy()] for value in values]
    else:
        options = [[(column == value).to_numpy() for value in values]]
    for parts in options:
        yield [part for part in [*parts, missing] if part.any()]


def branch_masks(column, node):
    split, missing = node.split, column.isna().to_numpy()
    if split.groups:
        masks = [column.isin(group).to_numpy() for group in split.groups]
    elif split.threshold is None:
        masks = [~missing]
    else:
        masks = [(column <= split.threshold).to_numpy(), (column > split.threshold).to_numpy()]
    masks += [np.zeros(len(column), bool)] * (len(node.children) - len(masks))
    return [mask | (missing & (branch == split.missing)) for branch, mask in enumerate(masks)]


def assert_no_split_is_better(model, table, splits, criterion, min_leaf, max_depth, weighted):
    stack = [(model._ensemble.trees[0], table, 0)]
    while stack:
        node, rows, depth = stack.pop()
        labels = rows.label.to_numpy()
        weights = rows.weight.to_numpy() if weighted else np.ones(len(rows))
        assert node.rows == len(rows)
        counts = np.bincount(labels, weights, minlength=len(node.counts))
        np.testing.assert_allclose(np.array(node.counts) / node.weight, counts / counts.sum(), atol=1e-9)
        if depth == max_depth or len(set(labels)) == 1:
            assert not node.split
            continue
        allowed = [
            score(criterion, labels, weights, parts)
            for name in model.features
            for parts in splits(rows[name])
            if len(parts) > 1 and min(part.sum() for part in parts) >= min_leaf
        ]
        assert bool(node.split) == bool(allowed)
        if node.split:
            masks = branch_masks(rows[model.features[node.split.feature]], node)
            assert min(mask.sum() for mask in masks) >= min_leaf
            assert abs(score(criterion, labels, weights, masks) - max(allowed)) < 1e-9
            stack += [(child, rows[mask], depth + 1) for child, mask in zip(node.children, masks, strict=True)]
