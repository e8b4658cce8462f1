"""ReliefF: a feature matters if it differs less from a row's nearest neighbours of its class than of the others."""

import math

from sqlsplit.backends import Table
from sqlsplit.criteria.formula import Formula, total
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.line import line_up
from sqlsplit.sql import chain, commas, double

NEIGHBOURS = 10
ALL_ROWS_UP_TO = 2_000
_PROBES = 1_000
_POOL = 10_000


def relieff(dataset: Dataset, seed: int) -> list[float]:
    """Each feature's weight. In a large table, a sample of rows looks for neighbours in a larger sample."""
    rows = dataset.totals.rows
    pool, probe = (1, 1) if rows <= ALL_ROWS_UP_TO else (math.ceil(rows / _POOL), math.ceil(min(rows, _POOL) / _PROBES))
    with _every_nth(dataset, pool, seed) as sample:
        [weights] = dataset.backend.fetch(_weights_query(dataset, sample, probe))
    return [weight or 0.0 for weight in weights]


def _every_nth(dataset: Dataset, stride: int, seed: int) -> Table:
    """A sample with the classes' own shares, and with ordered values scaled."""
    features, backend = range(len(dataset.fields)), dataset.backend
    ids = [(place,) for place in range(1, int(dataset.totals.rows) // stride + 1)]
    with (
        line_up(dataset.without_groups(), seed) as line,
        dataset.with_rows(f"SELECT * FROM {line}").in_numbers("upto") as numbers,
        backend.upload({"id": "BIGINT"}, ids, "places") as places,
    ):
        ends = commas(f"min({_finite(i)}) AS low{i}, max({_finite(i)}) AS high{i}" for i in features)
        steps = {
            "ranges": f"SELECT {ends} FROM {numbers}",
            "taken": f"SELECT * FROM {numbers} WHERE floor(upto / {stride}) > floor((upto - copies) / {stride})",
        }
        scaled = commas(f"{_scaled(dataset, i)} AS x{i}" for i in features)
        result = f"""
            SELECT id, label, {dataset.totals.importance} AS weight, {scaled}
            FROM taken JOIN {places} ON id * {stride} > upto - copies AND id * {stride} <= upto CROSS JOIN ranges"""
        return backend.materialize(chain(steps, result), "pool")


def _weights_query(dataset: Dataset, pool: Table, probe: int) -> str:
    features = range(len(dataset.fields))
    differences = [_difference(dataset, i) for i in features]
    steps = {
        "probes": f"SELECT * FROM {pool} WHERE id % {probe} = 0",
        "priors": f"SELECT label, sum(weight) / sum(sum(weight)) OVER () AS prior FROM {pool} GROUP BY label",
        "pairs": f"""
            SELECT a.id AS probe, b.id AS neighbour, b.label, {total(differences)} AS distance
            FROM probes AS a JOIN {pool} AS b ON a.id <> b.id""",
        "nearest": f"""
            SELECT probe, neighbour, label FROM pairs
            QUALIFY row_number() OVER (PARTITION BY probe, label ORDER BY distance, neighbour) <= {NEIGHBOURS}""",
        "shared": "SELECT probe, neighbour, count(*) OVER (PARTITION BY probe, label) AS found FROM nearest",
    }
    vote = "a.weight / found * CASE WHEN a.label = b.label THEN -1 ELSE other.prior / (1 - own.prior) END"
    result = f"""
        SELECT {commas(f"sum({difference} * {vote}) / (SELECT sum(weight) FROM probes)" for difference in differences)}
        FROM shared JOIN probes AS a ON a.id = probe JOIN {pool} AS b ON b.id = neighbour
        JOIN priors AS own ON own.label = a.label JOIN priors AS other ON other.label = b.label"""
    return chain(steps, result)


def _finite(index: int) -> str:
    return f"CASE WHEN abs(CAST(x{index} AS DOUBLE)) < 1e308 THEN CAST(x{index} AS DOUBLE) END"


def _scaled(dataset: Dataset, index: int) -> str:
    """An ordered value on a scale from 0 to 1, with infinities at its ends."""
    if not dataset.features[index].ordered:
        return f"x{index}"
    x, low, high = f"x{index}", f"low{index}", f"high{index}"
    return f"CASE WHEN {x} <= {low} THEN 0e0 WHEN {x} >= {high} THEN 1e0 ELSE ({x} - {low}) / ({high} - {low}) END"


def _difference(dataset: Dataset, index: int) -> Formula:
    """Where a value is missing: the chance that two categories differ, or the most that two numbers could."""
    field, a, b = dataset.fields[index], f"a.x{index}", f"b.x{index}"
    if field.feature.ordered:
        known, unknown = f"abs({a} - {b})", f"0.5e0 + abs(coalesce({a}, {b}, 1e0) - 0.5e0)"
    else:
        known, unknown = f"CAST({a} <> {b} AS INT)", double(1 - 1 / max(len(field.feature.categories), 1))
    return Formula(f"coalesce({known}, {unknown})" if field.may_be_missing else known)
