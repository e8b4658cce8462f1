"""The loop: draw samples by the errors so far, grow a tree on each, and add the trees to the scores.

A statement costs more than the rows that it reads, so a round grows many trees at once, as roots of the same
statements: one for each class, for each fold, and for each of a few samples.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from sqlsplit import feedback
from sqlsplit.boosting.coarse import coarsened
from sqlsplit.boosting.draw import draw_pool, steps_for
from sqlsplit.boosting.losses import Loss
from sqlsplit.boosting.monotone import MonotoneRules, set_values
from sqlsplit.boosting.pool import ROW_SIZE, Totals, Tree
from sqlsplit.criteria.gradients import Gradients
from sqlsplit.growth.grower import Grower
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.growth.nodes import LevelNode, root_nodes
from sqlsplit.growth.stopping import Stops
from sqlsplit.model.tree import Split

_L2 = 3.0
_BINS = 24  # Of a feature in one round.
_POOL = 600_000
_POOL_PER_TREE = 6_000
_SLIGHT_GAIN = 0.04  # A wide round is expected to take less than this share off the loss.
_PATIENCE = 8  # Rounds.
_LEAST_GAIN = 7e-4
"""What those must take off the held-out loss, as a share of the geometric mean of that loss and the constant's."""


@dataclass(frozen=True)
class Settings:
    rows: float
    """Of the whole table, to which each tree's counts are scaled up."""
    rate: float
    width: int
    """The trees that a round adds to each score of each part."""
    widest: int
    """The same once the loss falls slowly, if the number of trees is given."""
    feature_share: float
    """Of the features, those that a round may use."""
    stops: Stops
    rules: MonotoneRules
    seed: int


class Booster:
    """Boosts each even part of the rows by itself. The odd part after it, if there is one, is held out from it."""

    def __init__(self, rows: Rows, parts: Sequence[LevelNode], loss: Loss, settings: Settings) -> None:
        self._rows, self._parts, self._loss, self._settings = rows, parts, loss, settings
        self.criterion = Gradients(steps_for(parts[0].node.rows), _L2 * loss.noise)
        self._chance = random.Random(settings.seed)
        self._most = _POOL
        self._pool = draw_pool(rows, parts, loss, self._most, settings.seed)
        self._rounds: list[list[Tree]] = []
        self._scored = 0
        """How many of the rounds the pool's scores include."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._pool.table.__exit__(failure)

    def add_trees(self, count: int, features: Sequence[int], depth: int) -> None:
        """A round that will hardly change the errors may be wide: its trees would learn little from each other."""
        settings, done, width, earlier = self._settings, 0, 1, math.inf
        while done < count:
            feedback.progress("Boosting", done / count)
            totals = self._totals()
            loss = sum(own.loss for own in totals.values())
            is_slow = (earlier - loss) / width * settings.widest < _SLIGHT_GAIN * loss
            width = min(settings.widest if is_slow else settings.width, count - done)
            self._grow(width, features, depth, totals)
            done, earlier = done + width, loss

    def add_while_it_helps(self, features: Sequence[int], depth: int) -> int:
        """Keeps the rounds up to the best on the held-out rows, and at least one in all. Returns the trees so far."""
        first, losses = len(self._rounds), list[float]()
        while True:
            totals = self._totals()
            losses.append(sum(own.loss for part, own in totals.items() if part % 2))
            if self._has_settled(losses):
                break
            feedback.progress("Boosting", len(losses) / (len(losses) + 40))  # The end is not known.
            self._grow(self._settings.width, features, depth, totals)
        best = min(range(not first, len(losses)), key=losses.__getitem__)
        del self._rounds[first + best :]
        return sum(map(len, self._rounds))

    def trees(self) -> list[Tree]:
        """As the model holds them: with the working table's thresholds, and adding up to the mean of the parts."""
        share, trees = self._loss.scale / len(self._parts[::2]), [tree for trees in self._rounds for tree in trees]
        threshold = cache(lambda feature, code: self._pool.codings[feature].threshold(code, code + 1))
        for node in (node for tree in trees for node in tree.root.nodes()):
            assert node.value
            if (split := node.split) and split.threshold is not None:
                node.split = Split(split.feature, threshold(split.feature, split.threshold), missing=split.missing)
            node.value = (node.value[0] * share,)
        return trees

    def _has_settled(self, losses: Sequence[float]) -> bool:
        if len(losses) > 10 * self._parts[0].node.rows ** 0.4:  # Classes that can be told apart would gain for ever.
            return True
        earlier, least = min(losses[:-_PATIENCE], default=math.inf), min(losses)
        return earlier - least <= _LEAST_GAIN * math.sqrt(max(least * losses[0], 0))

    def _grow(self, width: int, features: Sequence[int], depth: int, totals: Mapping[int, Totals]) -> None:
        settings = self._settings
        count = max(math.ceil(len(features) * settings.feature_share), 2)
        features = sorted(self._chance.sample(features, min(count, len(features))))
        codings = tuple(coarsened(index, self._pool.codings[index], _BINS, self._chance) for index in features)
        layout = Layout(self.criterion, codings, has_weight=True, has_size=True, row_size=ROW_SIZE)
        wanted = [
            (part.id, score, totals[part.id], _sample_rows(part.node.rows))
            for part in self._parts[::2]
            for score in self._loss.scores
        ]
        samples = self._pool.samples(layout, wanted, width, self._chance)
        roots = root_nodes(samples)
        directions = {place: settings.rules.directions[index] for place, index in enumerate(features)}
        stops = replace(settings.stops, max_depth=depth)
        with feedback.on_progress(None):
            Grower(samples, roots, replace(settings.rules, directions=directions), [stops] * len(roots)).grow()
        for root in roots:
            set_values(root.node, directions, self._loss.longest_step, settings.rate)
            scale = settings.rows / root.node.rows
            for node in root.node.nodes():
                node.rows = float(round(node.rows * scale))
                if split := node.split:
                    node.split = Split(features[split.feature], split.threshold, missing=split.missing)
        self._rounds.append([Tree(root.node, *wanted[root.id // width][:2]) for root in roots])

    def _totals(self) -> dict[int, Totals]:
        """Brings the scores up to date. A model of more trees can learn from more rows, so the pool grows with it."""
        per_score = sum(map(len, self._rounds)) / len(self._parts[::2]) / len(self._loss.scores)
        grows = self._most < min(self._parts[0].records, per_score * _POOL_PER_TREE)
        if grows or self._scored > len(self._rounds):
            self._pool.table.free()
            self._most, self._scored = self._most * (1 + grows), 0
            self._pool = draw_pool(self._rows, self._parts, self._loss, self._most, self._settings.seed)
        self._pool = self._pool.after([tree for trees in self._rounds[self._scored :] for tree in trees])
        self._scored = len(self._rounds)
        return self._pool.totals()


def _sample_rows(rows: float) -> float:
    """All of a tiny table and most of a small one. Beyond the limit, more rows would hardly change a shallow tree."""
    return 1e30 if rows <= 100 else min(0.6 * rows, max(rows / 12, 8_000), 36_000)
