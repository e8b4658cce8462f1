"""Puts the categories of the remaining columns in order of their mean target, so that every test is a threshold.

A search of thresholds is cheaper than one of subsets, and finds far less in noise. The categories here are few or
large, so a row's own label hardly moves them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from sqlsplit.data.categories import list_categories
from sqlsplit.data.dataset import Dataset, place_of
from sqlsplit.data.profile import Field
from sqlsplit.features.signals import signals
from sqlsplit.schema.columns import Derivation, Feature
from sqlsplit.sql import Expr, commas, named, sql

_STEPS = 2**12  # Whole numbers add up alike in any order.

Sums = dict[str, Sequence[float]]
"""By category: its weight, and then its total of each signal."""


@contextmanager
def all_ordered(dataset: Dataset) -> Iterator[Dataset]:
    """Each categorical field gives way to its rank, or with several classes to a rank for each of the commonest."""
    sums = _sums(dataset, [field for field in dataset.fields if field.distinct > 2 and _needs_order(field)])
    fields, dialect = [], dataset.backend.dialect
    columns: list[Expr] = []
    for field in dataset.fields:
        if not _needs_order(field):
            fields.append(field if field.feature.ordered else _as_number(field))
            continue
        orders = _orders(field.feature, sums.get(field.alias))
        for number, (order, unlisted) in enumerate(orders.items(), 1):
            base, alias = replace(field.feature, categories=order), f"{field.alias}_order{number}"
            name = f"rank({base.name}{f', {number}' * (len(orders) > 1)})"
            rank = Feature(name, "INTEGER", ordered=True, derived=Derivation("rank", base, unlisted))
            fields.append(Field(rank, alias, field.may_be_missing, span=(1, max(len(order), 1))))
            columns.append(named(place_of(base, field.alias, dialect), alias))
    template = f"SELECT {commas(['*', *['$ranks'] * bool(columns)])} FROM ({dataset.rows}) AS chosen"
    with dataset.backend.define(sql(template, ranks=columns), "ordered") as view:
        yield replace(dataset, rows=f"SELECT * FROM {view}", fields=tuple(fields))


def _needs_order(field: Field) -> bool:
    return not field.feature.ordered and not field.feature.derived


def _as_number(field: Field) -> Field:
    """Weekdays and months have an order of their own."""
    feature = replace(field.feature, ordered=True, categories=())
    return replace(field, feature=feature, span=(1, field.distinct))


def _sums(dataset: Dataset, fields: Sequence[Field]) -> dict[str, Sums]:
    if not fields:
        return {}
    backend, aliases = dataset.backend, [field.alias for field in fields]
    weight = f"copies * ceil({dataset.totals.importance} * {_STEPS})" if dataset.roles.is_weighted else "copies"
    values = ["1", *(f"floor({signal} * {_STEPS})" for signal in signals(dataset))]
    amounts = commas(f"sum({weight} * {value}) AS sum{place}" for place, value in enumerate(values))
    query = f"SELECT $label AS label, weight, copies, {commas(aliases)} FROM ({dataset.rows}) AS chosen"
    found: dict[str, Sums] = defaultdict(dict)
    with (
        backend.define(sql(query, label=dataset.label), "signals") as rows,
        list_categories(backend, rows, aliases, amounts, by_label=False) as listed,
    ):
        for alias, category, *sums in backend.fetch(f"SELECT * FROM {listed} WHERE category IS NOT NULL"):
            found[alias][category] = sums
    return found


def _orders(feature: Feature, sums: Sums | None) -> dict[tuple[str, ...], float]:
    """The different orders, each with the place of the overall mean, where a new category is to go."""
    categories = feature.categories
    if not sums:
        return {categories: len(categories) // 2 + 0.5}
    weight, *totals = map(sum, zip(*sums.values(), strict=True))
    orders: dict[tuple[str, ...], float] = {}
    for place, total in enumerate(totals, 1):
        excess = {feature.printed(name): own[place] / own[0] - total / weight for name, own in sums.items()}
        order = tuple(sorted((name for name in categories if name in excess), key=excess.__getitem__))
        if order[::-1] not in orders:
            orders.setdefault(order, sum(each < 0 for each in excess.values()) + 0.5)
    return orders
