"""Quantiles of ordered features, from a sample that is the same in any row order."""

import math
from collections import defaultdict

from sqlsplit.backends import Backend, Table
from sqlsplit.data.dataset import Dataset
from sqlsplit.sql import bisect_case, chain, commas, union

Quantiles = list[tuple[float, int, float]]
"""Values in order, each with how many quantiles it stands for and its share of the rows."""

_QUANTILES_PER_BIN = 4
_SAMPLE_PER_BIN = 16
_LEAST_SAMPLE = 4096


def quantiles_of(dataset: Dataset, numbers: Table, features: list[int], bins: int) -> dict[int, Quantiles]:
    """A value weighs at most one bin, so that a common one leaves bins for the rest. Few values are all listed."""
    step = int(dataset.totals.rows) // max(bins * _SAMPLE_PER_BIN, _LEAST_SAMPLE)
    if step <= 1:
        return _quantiles(dataset, features, numbers, bins)
    with _sample(dataset, numbers, features, step) as sample:
        found = _quantiles(dataset, features, sample, bins)
    # Where values are few, none must be missed, and they are cheap to count.
    few = [index for index in features if len(found[index]) < 2 * bins]
    return found | _quantiles(dataset, few, numbers, bins)


def _sample(dataset: Dataset, numbers: Table, features: list[int], step: int) -> Table:
    """About one row in `step`, picked by a hash of its values."""
    backend, values = dataset.backend, commas(f"x{index}" for index in features)
    hashed = f"(SELECT copies, {values}, hash(hash({values})) AS row_hash FROM {numbers}) AS hashed"
    sample = backend.materialize(f"SELECT copies, {values} FROM {hashed} WHERE row_hash % {step} = 0", "sample")
    [(size,)] = backend.fetch(f"SELECT coalesce(sum(copies), 0) FROM {sample}")
    expected = dataset.totals.rows / step
    if abs(size - expected) <= 4 * math.sqrt(expected):
        return sample
    sample.free()
    # Equal rows are picked all or none, so many rows must be equal. Take those in full, and weigh up the rest.
    bucket = f"row_hash % {1024 * step}"
    crowded = f"SELECT {bucket} AS bucket FROM {hashed} GROUP BY 1 HAVING sum(copies) > {expected / 64}"
    query = f"""
        SELECT copies * CASE WHEN bucket IS NULL THEN {step} ELSE 1 END AS copies, {values}
        FROM {hashed} LEFT JOIN ({crowded}) AS crowded ON bucket = {bucket}
        WHERE row_hash % {step} = 0 OR bucket IS NOT NULL"""
    return backend.materialize(query, "sample")


def _quantiles(dataset: Dataset, features: list[int], table: Table, bins: int) -> dict[int, Quantiles]:
    found: dict[int, Quantiles] = defaultdict(list)
    for start in range(0, len(features), 64):
        batch = features[start : start + 64]
        types = {"feature": "INT", "value": "DOUBLE", "weight": "DOUBLE"}
        counts = dataset.backend.collect(_value_counts(dataset.backend, batch, table), types)
        steps = {
            "counts": f"SELECT * FROM {counts}",
            "capped": f"""
                SELECT feature, value, weight / whole AS share, least(weight, ceil(whole / {bins})) AS weight, kinds
                FROM counts JOIN (
                    SELECT feature, sum(weight) AS whole, count(*) AS kinds FROM counts GROUP BY feature
                ) AS totals USING (feature)""",
            "running": f"""
                SELECT *, sum(weight) OVER (PARTITION BY feature ORDER BY value ROWS UNBOUNDED PRECEDING) AS upto,
                    sum(weight) OVER (PARTITION BY feature) / {bins * _QUANTILES_PER_BIN} AS stride
                FROM capped""",
            "marked": "SELECT *, floor(upto / stride) - floor((upto - weight) / stride) AS marks FROM running",
        }
        result = (
            f"SELECT feature, value, marks, share FROM marked WHERE marks > 0 OR kinds <= {2 * bins} ORDER BY value"
        )
        with counts:
            for index, value, marks, share in dataset.backend.local.fetch(chain(steps, result)):
                found[index].append((value, int(marks), share))
    return {index: found[index] for index in features}


def _value_counts(backend: Backend, features: list[int], table: Table) -> str:
    """A query for each `(feature, value, weight)` that plans and reads the table once."""
    if backend.is_embedded:
        each = union(
            f"SELECT {index} AS feature, CAST(x{index} AS DOUBLE) AS value, sum(copies) AS weight "
            f"FROM chosen WHERE x{index} IS NOT NULL GROUP BY 2"
            for index in features
        )
        return chain({"chosen": f"SELECT copies, {commas(f'x{index}' for index in features)} FROM {table}"}, each)
    # A server may run a common table again for each of its readers.
    value = bisect_case("feature", list(map(str, features)), [f"CAST(x{index} AS DOUBLE)" for index in features])
    return f"""
        SELECT feature, value, sum(copies) AS weight FROM (
            SELECT feature, {value} AS value, copies
            FROM {table} CROSS JOIN (VALUES {commas(f"({index})" for index in features)}) AS features (feature)
        ) AS pairs WHERE value IS NOT NULL GROUP BY feature, value"""
