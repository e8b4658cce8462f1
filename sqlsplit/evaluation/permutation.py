"""How much worse a model gets when one column's values are shuffled among the rows."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from sqlsplit import checks
from sqlsplit.backends import Table
from sqlsplit.data.options import RowOptions
from sqlsplit.evaluation.figures import METRICS, chosen_metric
from sqlsplit.evaluation.labelled import Labelled, open_labelled
from sqlsplit.evaluation.measuring import all_labels, figures_by
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive, focus_of
from sqlsplit.sql import Expr, chain, commas, sql
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

_SAMPLE_ROWS = 5_000


def permutation_importance(
    model: Ensemble, source: object, metric: str | None, seed: int, options: RowOptions
) -> pd.DataFrame:
    metric = chosen_metric(metric, is_regression=model.is_regression, has_exposure="exposure" in model.roles)
    checks.whole("seed", seed, 0, 2**63 - 1)
    with open_labelled(model, source, options) as labelled:
        scored = labelled.scored(parts=_shuffled(labelled, _sample(labelled, seed)))
        focus = focus_of(scored.target.values, chosen_positive(model))
        found = figures_by(scored, all_labels(scored), focus, "part", ranked=metric == "auc")
    merits = [METRICS[metric] * getattr(found[part], metric) for part in range(len(labelled.tested) + 1)]
    losses = {name: merits[0] - merit for name, merit in zip(labelled.tested, merits[1:], strict=True)}
    records = [(name, losses.get(name, 0.0)) for name in model.columns]
    return frame(sorted(records, key=lambda record: -float(f"{record[1]:.9g}")), ["feature", "importance"])


def _sample(labelled: Labelled, seed: int) -> Table:
    """Every nth row in the order of a hash, each with an `id` and the id of the `donor` of its shuffled values.

    A record takes as many places in that order as it has copies, so a common one is also a common donor.
    """
    backend, rows = labelled.backend, int(labelled.totals.rows)
    stride, contents = math.ceil(rows / _SAMPLE_ROWS), commas(["label", *labelled.tested.values()])
    order = f"hash(hash(hash({contents}), {seed})), {contents}, weight, copies"
    placed = "SELECT *, CAST(upto AS BIGINT) AS place FROM taken"
    if labelled.roles.frequency:
        places = backend.upload({"place": "BIGINT"}, [(place,) for place in range(stride, rows + 1, stride)], "places")
        placed = f"SELECT * FROM taken JOIN {places} ON place > upto - copies AND place <= upto"
    steps = {
        "lined_up": f"""
            SELECT *, sum(copies) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) AS upto FROM $rows AS given""",
        "taken": f"SELECT * FROM lined_up WHERE floor(upto / {stride}) > floor((upto - copies) / {stride})",
        "placed": placed,
    }
    result = f"""
        SELECT *, row_number() OVER (ORDER BY place) AS id,
            row_number() OVER (ORDER BY hash(hash(place), {seed})) AS donor
        FROM placed"""
    return backend.materialize(sql(chain(steps, result), rows=labelled.rows), "sample")


def _shuffled(labelled: Labelled, sample: Table) -> Expr:
    """Part 0 is the sample as it is. In part n, the nth tested column has the donors' values."""
    columns = list(labelled.tested.values())
    kept = ["own.label", "own.weight", "1e0 AS copies", *["own.exposure"] * bool(labelled.roles.exposure)]
    picked = [f"CASE WHEN part = {part} THEN other.{c} ELSE own.{c} END AS {c}" for part, c in enumerate(columns, 1)]
    return sql(f"""
        SELECT {commas(["part", *kept, *picked])}
        FROM {sample} AS own JOIN {sample} AS other ON other.id = own.donor
        CROSS JOIN (VALUES {commas(f"({part})" for part in range(len(columns) + 1))}) AS parts (part)""")
