"""Chooses cost-complexity pruning's price on rows that the tree has not seen."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from sqlsplit import feedback
from sqlsplit.criteria.criterion import Criterion
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.folds import hold_out, k_folds
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.model.tree import Node
from sqlsplit.pruning.cost_complexity import Path, pruning_path
from sqlsplit.scoring.held_out import recounted

_ONE_SPLIT_FROM = 100_000


def choose_alpha(
    dataset: Dataset, path: Path, criterion: Criterion, learn: Callable[[Sequence[Dataset]], Iterator[Ensemble]]
) -> float:
    """The highest price whose squared error is within half a standard error of the best.

    `learn` gives the trees as they are just before this pruning.
    """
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
            held = recounted(model, fold.test)
            _add_losses(changes, candidates, model, held, criterion)
            weight, rows = weight + held[model.trees[0]].weight, rows + fold.test.totals.rows
    means, squares = ([total / weight for total in accumulate(column)][:-1] for column in zip(*changes, strict=True))
    best = min(range(len(means)), key=means.__getitem__)
    error = math.sqrt(max(squares[best] - means[best] ** 2, 0) / (rows * dataset.totals.evenness))
    return max(
        alpha for alpha, mean in zip(candidates, means, strict=True) if mean <= means[best] + error / 2 * (1 + 1e-9)
    )


def _add_losses(
    changes: list[list[float]],
    alphas: list[float],
    model: Ensemble,
    held: dict[Node, Node],
    criterion: Criterion,
) -> None:
    root = model.trees[0]
    weighed = weigh_classes(root, model.class_weights)
    prices = pruning_path(weighed, criterion.node_loss).prices
    twins = dict(zip(root.nodes(), weighed.nodes(), strict=True))
    stack = [(root, len(alphas))]
    while stack:
        # A node is a leaf from its own price until that of a split above it.
        node, until = stack.pop()
        since = min(bisect_left(alphas, prices[twins[node]]), until) if node.split else 0
        for power, total in enumerate(_losses(model, node, held[node])):
            changes[since][power] += total
            changes[until][power] -= total
        stack += [(child, since) for child in node.children]


def _losses(model: Ensemble, node: Node, held: Node) -> tuple[float, float]:
    """The sum of the held-out rows' squared errors, which for classes is the Brier score, and that of their squares."""
    if model.is_regression:
        error = held.variance + (held.mean - model.mean(node)) ** 2
        return held.weight * error, 3 * held.weight * error * error  # The second is that of normal errors.
    probabilities = model.probabilities(node)
    losses = [1 - 2 * own + sum(p * p for p in probabilities) for own in probabilities]
    first, second = (sum(n * loss**power for n, loss in zip(held.counts, losses, strict=True)) for power in (1, 2))
    return first, second
