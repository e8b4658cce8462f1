"""Orders the categories of a many-valued column by the target, without letting a row's own label help.

The rows are dealt into folds, and a row gets its category's mean target in the *other* folds, pulled toward the overall
mean the fewer rows there are. A threshold on that is a set of categories. Rare categories count as one, which is also
the one for categories that training never saw, so no model holds a value that only a few rows have.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from sqlsplit.backends import Table
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.folds import carried_columns, with_fold_numbers
from sqlsplit.data.profile import Field
from sqlsplit.features.signals import MOST_CLASSES, main_classes, signals
from sqlsplit.schema.columns import Derivation, Feature
from sqlsplit.sql import commas, named, sql

FEW_VALUES = 12
PLENTY_OF_ROWS = 1_000
"""If every category has this many, there is nothing to learn by heart."""
FEWEST_ROWS = 5
_FOLDS = 10
_JOINS_AT_ONCE = 24  # Planning takes the cube of their number.
_RARE = 0  # The code that rare categories share.
_EVERY_FOLD = -1


@dataclass
class _Sums:
    """Weights, on the scale where the average row weighs 1."""

    rows: float = 0.0
    weight: float = 0.0
    totals: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    """By class, or under 0 that of a numeric target."""

    def add(self, other: "_Sums", sign: int = 1) -> "_Sums":
        self.rows += sign * other.rows
        self.weight += sign * other.weight
        for label, total in other.totals.items():
            self.totals[label] += sign * total
        return self


def is_many_valued(found: Field) -> bool:
    return not found.feature.ordered and found.distinct > FEW_VALUES and found.rarest < PLENTY_OF_ROWS


@contextmanager
def ordered_out_of_fold(dataset: Dataset) -> Iterator[Dataset]:
    """The dataset with an ordered field in place of each many-valued one, or with several for more than two classes."""
    many = [found for found in dataset.fields if is_many_valued(found)]
    if not many:
        yield dataset
        return
    labels = [0] if dataset.is_regression else main_classes(dataset)
    roles = [dataset.aliases[role] for role in (dataset.roles.group, dataset.roles.time) if role]
    columns, ranked = [*carried_columns(dataset), "copies", "fold"], dict[str, list[Field]]()
    with ExitStack() as current:
        with with_fold_numbers(dataset, _FOLDS) as folded:
            rows = f"({folded})"
            for batch in (many[start : start + _JOINS_AT_ONCE] for start in range(0, len(many), _JOINS_AT_ONCE)):
                replaced = {found.alias for found in batch} - set(roles)
                table, new = _with_ranks(dataset, rows, [c for c in columns if c not in replaced], batch, labels)
                current.close()
                rows, ranked = str(current.enter_context(table)), ranked | new
                columns = [c for c in columns if c not in replaced] + [f.alias for own in new.values() for f in own]
        fields = [each for found in dataset.fields for each in ranked.get(found.alias, [found])]
        encoded = dataset.with_rows(f"SELECT {commas(name for name in columns if name != 'fold')} FROM {rows}")
        yield replace(encoded, fields=tuple(fields), is_part=dataset.is_part)


def _with_ranks(
    dataset: Dataset, rows: str, kept: Sequence[str], batch: Sequence[Field], labels: Sequence[int]
) -> tuple[Table, dict[str, list[Field]]]:
    """The `kept` columns of the rows with the batch's ranks, and by alias the fields of those."""
    backend, new, joins = dataset.backend, {}, []
    codes = [named(place_of(found.feature, found.alias, backend.dialect), f"{found.alias}_code") for found in batch]
    with ExitStack() as tables:
        coded, narrow = (
            tables.enter_context(backend.define(sql(query, label=dataset.label, codes=codes), "coded"))
            for query in (
                f"SELECT *, $codes FROM {rows} AS folded",
                f"SELECT weight, copies, fold, label, $label AS number, $codes FROM {rows} AS folded",
            )
        )
        for found in batch:
            new[found.alias], listed = _ranked(dataset, narrow, found, labels)
            types = dict.fromkeys(["code", "fold", *(each.alias for each in new[found.alias])], "INT")
            table, own = tables.enter_context(backend.upload(types, listed, "ranks")), f"{found.alias}_ranks"
            joins.append(f"LEFT JOIN {table} AS {own} ON {own}.code = {found.alias}_code AND {own}.fold = coded.fold")
        columns = [*(f"coded.{name} AS {name}" for name in kept), *(f.alias for own in new.values() for f in own)]
        return backend.materialize(f"SELECT {commas(columns)} FROM {coded} AS coded {' '.join(joins)}", "ranked"), new


def _ranked(dataset: Dataset, rows: Table, found: Field, labels: Sequence[int]) -> tuple[list[Field], list[list[int]]]:
    """The new fields, and for each `(code, fold)` their values."""
    listed, squares = _sums(dataset, rows, found)
    pooled = _pooled(listed, labels, squares)
    by_fold: dict[int, dict[int, _Sums]] = defaultdict(lambda: defaultdict(_Sums))
    for code, folds in listed.items():
        for fold, own in folds.items():
            by_fold[pooled[code]][fold].add(own)
    whole = {code: _total(folds.values()) for code, folds in by_fold.items()}
    sums = {(code, _EVERY_FOLD): own for code, own in whole.items()}
    for code, folds in by_fold.items():
        # A lone category has none to be ordered against, and its folds would differ only by noise.
        sums |= {(code, fold): _Sums().add(whole[code]).add(own, -(len(whole) > 1)) for fold, own in folds.items()}
    sums.setdefault((_RARE, _EVERY_FOLD), _Sums())

    keys: list[Callable[[_Sums], float]] = [
        partial(_pulled_mean, label, *_prior(whole.values(), label, squares)) for label in labels
    ]
    keys += [_commonest_class] * (dataset.classes > MOST_CLASSES)
    fields: list[Field] = []
    values = {pair: list(pair) for pair in [(code, fold) for code, folds in listed.items() for fold in folds]}
    for key in keys:
        # Rounded, as the order of a floating-point sum varies with the threads.
        means = {pair: round(key(own), 9) for pair, own in sums.items()}
        ranks = {mean: rank for rank, mean in enumerate(sorted(set(means.values())))}
        for (code, fold), row in values.items():
            row.append(ranks[means[pooled[code], fold]])
        final = {code: ranks[mean] for (code, fold), mean in means.items() if fold == _EVERY_FOLD}
        name = f"rank({found.feature.name}{f', {len(fields) + 1}' * (len(keys) > 1)})"
        fields.append(_field(found, f"{found.alias}_rank{len(fields)}", name, final, len(ranks)))
    return fields, list(values.values())


def _sums(dataset: Dataset, rows: Table, found: Field) -> tuple[dict[int, dict[int, _Sums]], float | None]:
    """The sums by code and fold, and a numeric target's sum of squares."""
    weight = f"copies * {dataset.totals.importance}"
    label, value = ("0", signals(dataset)[0]) if dataset.is_regression else ("number", "1")
    listed = dataset.backend.fetch(f"""
        SELECT {found.alias}_code, fold, {label}, sum(copies), sum({weight}), sum({weight} * {value}),
            sum({weight} * {value} * {value})
        FROM {rows} WHERE {found.alias}_code IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3""")
    scale = sum(row[3] for row in listed) / (sum(row[4] for row in listed) or 1)
    sums: dict[int, dict[int, _Sums]] = defaultdict(lambda: defaultdict(_Sums))
    for code, fold, class_, copies, own, total, _ in listed:
        sums[code][fold].add(_Sums(copies, own * scale, {class_: total * scale}))
    return sums, sum(row[6] for row in listed) * scale if dataset.is_regression else None


def _pooled(sums: Mapping[int, Mapping[int, _Sums]], labels: Sequence[int], squares: float | None) -> dict[int, int]:
    """Each category's code, or `_RARE`.

    Two rows are enough in the tail of a column whose categories nearly settle the target, as an artist settles the
    medium. Such a column holds no ids or names, since most of its rows are in categories that are not rare.
    """
    whole = {code: _total(folds.values()) for code, folds in sums.items()}
    in_rare = sum(own.rows for own in whole.values() if own.rows < FEWEST_ROWS)
    is_tail = in_rare < _total(whole.values()).rows / 2
    fewest = 2 if is_tail and all(_prior(whole.values(), label, squares)[1] < 1 for label in labels) else FEWEST_ROWS
    return {code: code if own.rows >= fewest else _RARE for code, own in whole.items()}


def _total(parts: Iterable[_Sums]) -> _Sums:
    return reduce(_Sums.add, parts, _Sums())


def _prior(categories: Collection[_Sums], label: int, squares: float | None) -> tuple[float, float]:
    """The overall mean, and how many rows it counts for.

    By empirical Bayes, that is the variance within categories over the variance between them.
    """
    everything = _total(categories)
    rows, total, count = everything.weight or 1, everything.totals[label], len(categories)
    between = sum(own.totals[label] ** 2 / own.weight for own in categories) - total * total / rows
    noise = max((total if squares is None else squares) - total * total / rows - between, 0) / max(rows - count, 1)
    spread = (between - (count - 1) * noise) / max(rows - sum(own.weight**2 for own in categories) / rows, 1)
    return total / rows, max(noise / max(spread, noise / PLENTY_OF_ROWS, 1e-12), 0.5)


def _pulled_mean(label: int, overall: float, pull: float, own: _Sums) -> float:
    return (own.totals[label] + pull * overall) / (own.weight + pull)


def _commonest_class(own: _Sums) -> float:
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
    return Field(stand_in, alias, found.may_be_missing, stands_for=ranked, thresholds=thresholds)
