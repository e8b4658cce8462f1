"""A feature's best few ranges or groups, as credit analysts use them. They are made of the parts that `rank` counts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context, Decimal
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, Unpack

from sqlsplit import checks
from sqlsplit.backends import Backend
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.opening import open_dataset
from sqlsplit.data.options import DataOptions
from sqlsplit.errors import DataError, ParameterError, listing
from sqlsplit.model.positive import positive_class
from sqlsplit.ranking.partition import Partition, partition
from sqlsplit.ranking.weight_of_evidence import MAX_BINS, MIN_SHARE, Bin, Binning, evidence, merged
from sqlsplit.sql import Query, chain, commas, double, sql
from sqlsplit.views.conditions import Condition
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

_NAMED_CATEGORIES = 5


def bins(
    source: object,
    target: str,
    *,
    feature: str,
    monotone: bool = False,
    positive: object = None,
    max_bins: int = MAX_BINS,
    min_share: float = MIN_SHARE,
    **options: Unpack[DataOptions],
) -> pd.DataFrame:
    """The ranges or groups of a feature that tell the most about the `positive` class, and one for missing values.

    `weight_of_evidence` is ln(share of the negatives / share of the positives), so it is high where the rate is low.
    Each bin of known values has at least `min_share` of the rows. With `monotone`, rates only rise or only fall.
    """
    checks.one_of("monotone", monotone, (False, True))
    checks.whole("max_bins", max_bins, 2)
    checks.number("min_share", min_share, 0, 0.5)
    with open_dataset(source, target, {**options, "features": [feature]}, counted=True) as dataset:
        [field], place = dataset.fields, positive_place(dataset, positive)
        label = dataset.target.values[place]
        if positive is None and dataset.target.family == "text":
            dataset.notice(f"The rates are those of the class {label!r}. Pass positive to choose another.")
        if field.feature.ordered:
            with partition(dataset, "gain") as divided:
                [parts] = _fetch_parts(dataset, dataset.backend.local, _counts(divided), place)
        else:
            counts = f"""
                SELECT 0 AS feature, category AS part, $label AS label, weight, copies
                FROM {dataset.category_counts} WHERE alias = '{field.alias}'"""
            [parts] = _fetch_parts(dataset, dataset.backend, sql(counts, label=dataset.label), place)
        whole = merged(parts.values())
        binning = Binning(whole, dataset.totals.evenness, max_bins, min_share, monotone)
        chosen = binning.choose(parts, ordered=field.feature.ordered)
        known = [each for each in chosen if each.parts != (None,)]
        named = _ranges(dataset, known) if field.feature.ordered else _groups(dataset, known, parts)
    bounds = ["above", "upto"] if field.feature.ordered else ["categories"]
    named += [(Condition(field.feature, known=False).text(), *[None] * len(bounds))] * (None in parts)
    table = frame(named, ["bin", *bounds], object)
    figures = frame(
        ((round(b.rows), b.rows / whole.rows, b.rate, *evidence(b.positives, b.negatives, whole)) for b in chosen),
        ["rows", "share", "rate", "weight_of_evidence", "information_value"],
    )
    table = table[["bin"]].astype(str).join([figures, table[bounds]])
    table.attrs = {"positive": label, "notices": list(dataset.notices)}
    return table


def information_values(dataset: Dataset, divided: Partition) -> list[float]:
    """For each feature, the sum over the bins that `bins` gives by default. Without a positive class it is 0."""
    values, place = [], -1 if dataset.positive is None else dataset.positive
    found = _fetch_parts(dataset, dataset.backend.local, _counts(divided), place)
    for feature, parts in zip(dataset.features, found, strict=True):
        whole = merged(parts.values())
        chosen = Binning(whole, dataset.totals.evenness).choose(parts, ordered=feature.ordered)
        values.append(sum(evidence(each.positives, each.negatives, whole)[1] for each in chosen))
    return values


def positive_place(dataset: Dataset, positive: object) -> int:
    target = dataset.target
    if dataset.is_regression:
        raise DataError(
            f"Weight of evidence is for classes, and {target.name!r} is read as a number. "
            "Use a target that says yes or no, or pass task='classification'."
        )
    if positive is None and dataset.classes > 2:
        raise ParameterError(
            f"Weight of evidence sets one class against the rest. Pass one of {listing(target.values)} as positive."
        )
    return positive_class(target.values, positive)


def _counts(divided: Partition) -> str:
    """The bands of the ordered features, and the categories of the others."""
    return f"SELECT * FROM ({divided.counts}) AS parts WHERE banded OR feature NOT IN ({commas([-1, *divided.cuts])})"


def _fetch_parts(dataset: Dataset, backend: Backend, counts: Query, positive: int) -> list[dict[Any, Bin]]:
    """Each feature's parts by name, from a query for `(feature, part, label, weight, copies)`."""
    scale = "sum(sum(copies)) OVER (PARTITION BY feature) / sum(sum(weight)) OVER (PARTITION BY feature)"
    weights = commas(f"sum(CASE WHEN label {test} {positive} THEN weight ELSE 0 END)" for test in ("=", "<>"))
    query = f"SELECT feature, part, {scale}, sum(copies), {weights} FROM $counts AS counts GROUP BY feature, part"
    found: dict[int, dict[Any, Bin]] = defaultdict(dict)
    for index, part, *sums in backend.fetch(sql(query, counts=sql(counts) if isinstance(counts, str) else counts)):
        factor, rows, positives, negatives = map(float, sums)
        found[index][part] = Bin((part,), rows, positives * factor, negatives * factor)
    return [found[index] for index in range(len(dataset.fields))]


def _groups(dataset: Dataset, chosen: Sequence[Bin], parts: dict[Any, Bin]) -> list[tuple[Any, ...]]:
    """Each bin's label and categories, the commonest first."""
    [feature], records = dataset.features, []
    for each in chosen:
        names = tuple(map(feature.printed, sorted(each.parts, key=lambda name: (-parts[name].rows, name))))
        records.append((Condition(feature, among=names).text(_NAMED_CATEGORIES), list(map(feature.parse, names))))
    return records


def _ranges(dataset: Dataset, chosen: Sequence[Bin]) -> list[tuple[Any, ...]]:
    """Each bin's label and bounds. A bin ends at the value where the running count of rows reaches its own."""
    [field] = dataset.fields
    feature, ends = field.feature, accumulate(each.rows for each in chosen[:-1])
    steps = {
        "running": f"""
            SELECT {field.alias} AS value, lead({field.alias}) OVER (ORDER BY {field.alias}) AS next_value,
                sum(sum(copies)) OVER (ORDER BY {field.alias} ROWS UNBOUNDED PRECEDING) AS upto
            FROM ({dataset.rows}) AS chosen WHERE {field.alias} IS NOT NULL GROUP BY {field.alias}"""
    }
    result = f"""
        SELECT CAST(value AS TEXT), CAST(next_value AS TEXT) FROM running
        WHERE upto IN ({commas(double(round(end)) for end in [-1, *ends])}) ORDER BY upto"""
    gaps = dataset.backend.fetch(chain(steps, result))
    cuts = [_rounded_up(Decimal(low), Decimal(high)) if feature.is_number else low for low, high in gaps]
    return [
        (Condition(feature, above, upto).text(), above and feature.parse(above), upto and feature.parse(upto))
        for above, upto in pairwise([None, *cuts, None] if chosen else [])
    ]


def _rounded_up(low: Decimal, high: Decimal) -> str:
    """`low` to three digits, or as many more as it takes to stay below `high`."""
    contexts = (Context(digits, ROUND_CEILING) for digits in range(3, 40))
    bound = next((bound for context in contexts if (bound := context.normalize(low)) < high), low)
    return f"{bound:f}" if -10 < bound.adjusted() < 40 else str(bound)
