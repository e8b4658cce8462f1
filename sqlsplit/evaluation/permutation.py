"""How much worse a model gets when one column's values are shuffled among the rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlsplit import checks
from sqlsplit.data.options import RowOptions
from sqlsplit.evaluation.figures import METRICS, chosen_metric
from sqlsplit.evaluation.measuring import all_labels, figures_by
from sqlsplit.evaluation.of_model import open_labelled
from sqlsplit.evaluation.scored import Scored
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive, focus_of
from sqlsplit.sql import chain, commas, sql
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
        backend, columns = labelled.backend, list(labelled.tested.values())
        kept = ["label", "weight", "copies", *["exposure"] * bool(labelled.roles.exposure)]
        # The sample takes every nth row in the order of a hash. Each row gets its shuffled value from a donor row.
        contents = commas(["label", *columns])
        order = f"hash(hash(hash({contents}), {seed})), {contents}, weight, copies"
        stride = -(-labelled.totals.records // _SAMPLE_ROWS)
        steps = {
            "lined_up": f"SELECT *, row_number() OVER (ORDER BY {order}) AS place FROM $rows AS given",
            "sampled": f"""
                SELECT *, row_number() OVER (ORDER BY place) AS id,
                    row_number() OVER (ORDER BY hash(hash(place), {seed})) AS donor
                FROM lined_up WHERE place % {stride} = 0""",
        }
        sample = backend.materialize(sql(chain(steps, "SELECT * FROM sampled"), rows=labelled.rows), "sample")
        picked = [
            f"CASE WHEN part = {part} THEN other.{c} ELSE own.{c} END AS {c}" for part, c in enumerate(columns, 1)
        ]
        shuffled = f"""
            SELECT {commas(["part", *(f"own.{name}" for name in kept), *picked])}
            FROM {sample} AS own JOIN {sample} AS other ON other.id = own.donor
            CROSS JOIN (VALUES {commas(f"({part})" for part in range(len(columns) + 1))}) AS parts (part)"""
        scored = Scored(backend, model.target)
        scored.roles = labelled.roles
        scored.add_query("part", labelled.model, sql(shuffled), labelled.totals)
        focus = focus_of(scored.target.values, chosen_positive(model))
        found = figures_by(scored, all_labels(scored), focus, "part", ranked=metric == "auc")
    merits = [METRICS[metric] * getattr(found[part], metric) for part in range(len(columns) + 1)]
    losses = {name: merits[0] - merit for name, merit in zip(labelled.tested, merits[1:], strict=True)}
    records = [(name, losses.get(name, 0.0)) for name in dict.fromkeys(f.base.name for f in model.features)]
    return frame(sorted(records, key=lambda record: -float(f"{record[1]:.9g}")), ["feature", "importance"])
