"""Tries many configurations on the same folds, growing once for all that differ only in size or pruning."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import fmean, stdev
from typing import Any

from sqlsplit import feedback
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.folds import Fold
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.figures import Figures
from sqlsplit.evaluation.measuring import figures_by
from sqlsplit.evaluation.scored import Scored
from sqlsplit.learners.base import Learner
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import focus_of
from sqlsplit.model.tree import Node
from sqlsplit.scoring.held_out import recounted


@dataclass
class Trial:
    """One configuration, with an entry for each fold."""

    learner: Learner
    sizes: list[tuple[int, int, int]] = field(default_factory=list)
    """Leaves, splits and depth."""
    train: list[Figures] = field(default_factory=list)
    test: list[Figures] = field(default_factory=list)

    def mean_sizes(self) -> list[float]:
        return [fmean(column) for column in zip(*self.sizes, strict=True)]

    def train_error(self) -> float:
        return fmean(figures.error for figures in self.train)

    def held_out(self, metric: str) -> tuple[float, float]:
        """The mean over the folds where it is defined, and its standard error."""
        values = [value for figures in self.test if not math.isnan(value := getattr(figures, metric))]
        if len(values) > 1:
            return fmean(values), stdev(values) / math.sqrt(len(values))
        # With a single split, the spread of a proportion stands in, or for numbers that of normal errors.
        value = values[0] if values else math.nan
        variances = {"r2": 2 * (1 - value) ** 2, "deviance": 2 * value**2}
        variance = variances.get(metric, value**2 / 2) if self.test[0].is_regression else abs(value * (1 - value))
        return value, math.sqrt(variance / self.test[0].rows)


def run_trials(learners: Sequence[Learner], dataset: Dataset, folds: Sequence[Fold], metric: str) -> list[Trial]:
    """To save queries, only `error` and the `metric` are worked out properly among each trial's figures."""
    # A leaf's count, mean and variance give its squared error, but no other, and none where exposures differ.
    leaves_suffice = not dataset.is_regression or (metric in ("error", "rmse", "r2") and not dataset.roles.exposure)
    trials = [Trial(learner) for learner in learners]
    scored = Scored(dataset.backend, dataset.target)
    families = list(_families(trials))
    parts: list[list[Figures]] = []  # For each part that is scored, the list that its figures join.
    steps = [(family, fold) for _, family in families for fold in folds]
    trains = [fold.train for fold in folds]
    growths = chain.from_iterable(
        ancestor._grow(trains) if ancestor else [None] * len(folds) for ancestor, _ in families
    )
    for (family, fold), grown in zip(steps, feedback.in_stages("Trying", growths, len(steps)), strict=True):
        # Where each row reaches one leaf, one count of the whole tree serves every cut of it.
        whole, held = None, None  # The unpruned tree, and the test rows' counts in its nodes.
        for trial in family:
            model = trial.learner._prune(grown) if grown else trial.learner._fit(fold.train).ensemble
            if grown and grown.is_final and leaves_suffice and model.is_plain and not whole:
                whole = trial.learner._ensemble(grown, [grown.roots[0].copy()])
                held = recounted(whole, fold.test)
            trial.sizes.append((model.size, len(model.splits), model.depth))
            if whole and held and model.is_plain:
                twins = _twins(model, whole)
                scored.add_leaves(len(parts), model, {leaf: leaf for leaf in twins})
                scored.add_leaves(len(parts) + 1, model, {leaf: held[twin] for leaf, twin in twins.items()})
            else:
                scored.add(len(parts), model, fold.train)
                scored.add(len(parts) + 1, model, fold.test)
            parts += [trial.train, trial.test]
    focus = focus_of(scored.target.values, dataset.positive_label)
    found = figures_by(scored, dataset.target.categories, focus, "part", ranked=metric == "auc")
    for part, figures in enumerate(parts):
        figures.append(found[part])
    return trials


def _families(trials: Sequence[Trial]) -> Iterator[tuple[Learner | None, list[Trial]]]:
    """Groups of trials that can share a growth, each with a learner that grows enough for all."""
    growths: list[Learner | None] = []
    for trial in trials:
        growths += [trial.learner._growth()] * (trial.learner._growth() not in growths)
    for growth in growths:
        family = [trial for trial in trials if trial.learner._growth() == growth]
        depths, leaves = ([getattr(t.learner, name) for t in family] for name in ("max_depth", "max_leaf_nodes"))
        # The best-first order changes with the depth limit, so a cap on leaves holds only under a single one.
        most_leaves = max(leaves) if all(leaves) and len(set(depths)) == 1 else None
        yield (
            growth and replace(growth, max_depth=max(depths) if all(depths) else None, max_leaf_nodes=most_leaves),
            family,
        )


def _twins(pruned: Ensemble, whole: Ensemble) -> dict[Node, Node]:
    """For each node of a pruned tree, the same node of the tree that it was cut from."""
    twins = {pruned.trees[0]: whole.trees[0]}
    for node in pruned.trees[0].nodes():
        twins |= zip(node.children, twins[node].children, strict=False)
    return twins


def grid_values(name: str, values: object) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str | Mapping) else []
    if not listed:
        raise ParameterError(f"{name} needs a list of values to try, not {values!r}.")
    return listed
