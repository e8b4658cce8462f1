"""Chooses cost-complexity pruning's price on rows that the tree has not seen."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from sqlsplit import feedback
from sqlsplit.criteria.impurity import Impurity
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.folds import hold_out, k_folds
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.model.tree import Node
from sqlsplit.pruning.cost_complexity import Path, pruning_path
from sqlsplit.scoring.held_out import counts_by_node

_ONE_SPLIT_FROM = 100_000


def choose_alpha(
    dataset: Dataset, path: Path, impurity: Impurity, learn: Callable[[Sequence[Dataset]], Iterator[Ensemble]]
) -> float:
    """The highest price whose Brier score is within half a standard error of the best. `learn` must not prune."""
    alphas = sorted({step.alpha for step in path.steps})
    # Each subtree on the path is stood for by the middle of its range of prices.
    candidates = [math.sqrt(low * high) for low, high in pairwise(alphas)] + [math.inf]
    large = dataset.totals.rows >= _ONE_SPLIT_FROM
    # The changes, from each candidate to the next, in the sum of the rows' losses and of their squares.
    changes = [[0.0, 0.0] for _ in range(len(candidates) + 1)]
    weight = rows = 0.0
    with hold_out(dataset, 0.25, seed=0) if large else k_folds(dataset, 5, seed=0) as folds:
        if not folds:
            return 0.0
        learned = feedback.in_stages("Pruning", learn([fold.train for fold in folds]), len(folds))
        for fold, unsmoothed in zip(folds, learned, strict=True):
            model = replace(unsmoothed, smoothing=1.0)
            held = counts_by_node(model, fold.test)
            _add_losses(changes, candidates, model, held, impurity)
            weight, rows = weight + sum(held[model.trees[0]]), rows + fold.test.totals.rows
    means, squares = ([total / weight for total in accumulate(column)][:-1] for column in zip(*changes, strict=True))
    best = min(range(len(means)), key=means.__getitem__)
    error = math.sqrt(max(squares[best] - means[best] ** 2, 0) / (rows * dataset.totals.evenness))
    return max(alpha for alpha, mean in zip(candidates, means, strict=True) if mean <= means[best] + error / 2 + 1e-12)


def _add_losses(
    changes: list[list[float]],
    alphas: list[float],
    model: Ensemble,
    held: dict[Node, list[float]],
    impurity: Impurity,
) -> None:
    root = model.trees[0]
    weighed = weigh_classes(root, model.class_weights)
    prices = pruning_path(weighed, impurity.mass).prices
    twins = dict(zip(root.nodes(), weighed.nodes(), strict=True))
    stack = [(root, len(alphas))]
    while stack:
        # A node is a leaf from its own price until that of a split above it.
        node, until = stack.pop()
        since = min(bisect_left(alphas, prices[twins[node]]), until) if node.split else 0
        probabilities = model.probabilities(node)
        losses = [1 - 2 * own + sum(p * p for p in probabilities) for own in probabilities]
        for power in (1, 2):
            total = sum(count * loss**power for count, loss in zip(held[node], losses, strict=True))
            changes[since][power - 1] += total
            changes[until][power - 1] -= total
        stack += [(child, since) for child in node.children]
