"""Orders the categories of one column by the target, without letting a row's own label help.

A row gets its category's mean target in the *other* folds, pulled toward the overall mean the fewer rows there are.
Rare categories count as one, which is also the one for categories that training never saw, so no model holds a value
that only a few rows have.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from sqlsplit.data.profile import Field
from sqlsplit.features.signals import MOST_CLASSES
from sqlsplit.schema.columns import Derivation, Feature

PLENTY_OF_ROWS = 1_000
"""If every category has this many, there is nothing to learn by heart."""
FEWEST_ROWS = 5
_RARE = 0  # The code that rare categories share.
_EVERY_FOLD = -1

Ranks = dict[tuple[int, int], int]
"""By a category's code and a fold, the rank that such rows get."""


@dataclass
class Sums:
    """Weights, on the scale where the average row weighs 1."""

    rows: float = 0.0
    weight: float = 0.0
    totals: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By class, or under 0 that of a numeric target."""

    def add(self, other: "Sums", sign: int = 1) -> "Sums":
        self.rows += sign * other.rows
        self.weight += sign * other.weight
        for label, total in other.totals.items():
            self.totals[label] += sign * total
        return self


def ranked_fields(
    found: Field, listed: Mapping[int, Mapping[int, Sums]], squares: float | None, labels: Sequence[int], classes: int
) -> list[tuple[Field, Ranks]]:
    """An ordered field for each of the `labels`, from the sums by code and fold, and a numeric target's `squares`."""
    pooled = _pooled(listed, labels, squares)
    by_fold: dict[int, dict[int, Sums]] = defaultdict(lambda: defaultdict(Sums))
    for code, folds in listed.items():
        for fold, own in folds.items():
            by_fold[pooled[code]][fold].add(own)
    whole = {code: _total(folds.values()) for code, folds in by_fold.items()}
    sums = {(code, _EVERY_FOLD): own for code, own in whole.items()}
    for code, folds in by_fold.items():
        # A lone category has none to be ordered against, and its folds would differ only by noise.
        sums |= {(code, fold): Sums().add(whole[code]).add(own, -(len(whole) > 1)) for fold, own in folds.items()}
    sums.setdefault((_RARE, _EVERY_FOLD), Sums())

    keys: list[Callable[[Sums], float]] = [
        partial(_pulled_mean, label, *_prior(whole.values(), label, squares)) for label in labels
    ]
    keys += [_commonest_class] * (classes > MOST_CLASSES)
    fields: list[tuple[Field, Ranks]] = []
    for key in keys:
        # Rounded, as the order of a floating-point sum varies with the threads.
        means = {pair: round(key(own), 9) for pair, own in sums.items()}
        ranks = {mean: rank for rank, mean in enumerate(sorted(set(means.values())))}
        of_rows = {(code, fold): ranks[means[pooled[code], fold]] for code, folds in listed.items() for fold in folds}
        final = {code: ranks[mean] for (code, fold), mean in means.items() if fold == _EVERY_FOLD}
        name = f"rank({found.feature.name}{f', {len(fields) + 1}' * (len(keys) > 1)})"
        fields.append((_field(found, f"{found.alias}_rank{len(fields)}", name, final, len(ranks)), of_rows))
    return fields


def _pooled(sums: Mapping[int, Mapping[int, Sums]], labels: Sequence[int], squares: float | None) -> dict[int, int]:
    """Each category's code, or `_RARE`.

    Two rows are enough in the tail of a column whose categories nearly settle the target, as an artist settles the
    medium. Such a column holds no ids or names, since most of its rows are in categories that are not rare.
    """
    whole = {code: _total(folds.values()) for code, folds in sums.items()}
    in_rare = sum(own.rows for own in whole.values() if own.rows < FEWEST_ROWS)
    is_tail = in_rare < _total(whole.values()).rows / 2
    fewest = 2 if is_tail and all(_prior(whole.values(), label, squares)[1] < 1 for label in labels) else FEWEST_ROWS
    return {code: code if own.rows >= fewest else _RARE for code, own in whole.items()}


def _total(parts: Iterable[Sums]) -> Sums:
    return reduce(Sums.add, parts, Sums())


def _prior(categories: Collection[Sums], label: int, squares: float | None) -> tuple[float, float]:
    """The overall mean, and how many rows it counts for.

    By empirical Bayes, that is the variance within categories over the variance between them.
    """
    everything = _total(categories)
    rows, total, count = everything.weight or 1, everything.totals[label], len(categories)
    between = sum(own.totals[label] ** 2 / own.weight for own in categories) - total * total / rows
    noise = max((total if squares is None else squares) - total * total / rows - between, 0) / max(rows - count, 1)
    spread = (between - (count - 1) * noise) / max(rows - sum(own.weight**2 for own in categories) / rows, 1)
    return total / rows, max(noise / max(spread, noise / PLENTY_OF_ROWS, 1e-12), 0.5)


def _pulled_mean(label: int, overall: float, pull: float, own: Sums) -> float:
    return (own.totals[label] + pull * overall) / (own.weight + pull)


def _commonest_class(own: Sums) -> float:
    """With many classes, this puts the categories of each side by side."""
    label, total = min(own.totals.items(), key=lambda pair: (-round(pair[1], 9), pair[0]), default=(-1, 0))
    return label + total / (own.weight + 1) if total > 1e-9 else -1


def _field(found: Field, alias: str, name: str, ranks: Mapping[int, int], count: int) -> Field:
    """`ranks` has each code's rank by all the folds, and `count` is the number of ranks that rows can have."""
    order = sorted(ranks, key=lambda code: (ranks[code], code))
    rare = order.index(_RARE)
    base = replace(
        found.feature, categories=tuple(found.feature.categories[code - 1] for code in order if code != _RARE)
    )
    # In the model, a category's rank is its place in that order, and the rare ones lie between two places.
    places = [*range(rare + 1), rare + 0.5, *range(rare + 1, len(order))]
    in_order = [ranks[code] for code in order]
    thresholds = tuple(float(places[bisect_right(in_order, rank)]) for rank in range(count))
    ranked = Feature(name, "INTEGER", ordered=True, derived=Derivation("rank", base, rare + 0.5))
    stand_in = Feature(found.feature.name, "INTEGER", ordered=True)
    return Field(stand_in, alias, found.may_be_missing, span=(0, count - 1), stands_for=ranked, thresholds=thresholds)
