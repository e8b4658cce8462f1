"""Ranks features, and gives the pieces that the scores are made of."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from sqlsplit import checks, feedback
from sqlsplit.backends import Table, connect
from sqlsplit.criteria.impurity import ENTROPY, GINI, Impurity
from sqlsplit.criteria.scores import ALWAYS, LOWEST_IS_BEST, ON_REQUEST, SCORES, impurity_sql, score_steps
from sqlsplit.data.dataset import Dataset, open_dataset
from sqlsplit.data.labelled import labelled_rows
from sqlsplit.data.leaks import warn_of_leaks
from sqlsplit.data.options import DataOptions, RowOptions, assign_roles, check_names
from sqlsplit.io.sources import kept, open_source
from sqlsplit.ranking.partition import Cut, best_cuts, count_parts
from sqlsplit.ranking.relieff import relieff
from sqlsplit.sql import chain, commas
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

MEASURES = (*ALWAYS, *ON_REQUEST, "relieff")


def rank(
    source: object,
    target: str,
    *,
    by: str = "adjusted_gain",
    measures: str | Iterable[str] | None = None,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> pd.DataFrame:
    """How much each feature tells about the target, best first.

    `measures` adds any of mutual_information, deviance, chi2 and relieff. `seed` picks ReliefF's sample.
    """
    asked = [measures] if isinstance(measures, str) else list(measures or ())
    checks.one_of("by", by, MEASURES)
    checks.whole("seed", seed, 0, 2**63 - 1)
    for measure in asked:
        checks.one_of("Each of measures", measure, MEASURES)
    with open_dataset(source, target, options, counted=True) as dataset:
        return rank_dataset(dataset, by, asked, seed)


def rank_dataset(dataset: Dataset, by: str = "adjusted_gain", asked: Iterable[str] = (), seed: int = 0) -> pd.DataFrame:
    shown = [measure for measure in MEASURES if measure in (*ALWAYS, *asked, by)]
    cuts = best_cuts(dataset, by)
    feedback.progress("Ranking", 0.5)
    with count_parts(dataset, cuts) as counts:
        warn_of_leaks(dataset, f"SELECT feature, part AS position, label, weight FROM {counts}")
        scores = _scores(dataset, counts, cuts)
    if "relieff" in shown:
        for row, weight in zip(scores, relieff(dataset, seed), strict=True):
            row["relieff"] = weight

    sign = 1 if by in LOWEST_IS_BEST else -1
    order = sorted(range(len(scores)), key=lambda index: sign * float(f"{round(scores[index][by], 12):.11g}"))
    thresholds = [_threshold(dataset, index, cuts) for index in order]
    table = frame(([dataset.features[i].name, *(scores[i][m] for m in shown)] for i in order), ["feature", *shown])
    plain = all(isinstance(threshold, float) for threshold in thresholds)
    table.insert(1, "threshold", frame(zip(thresholds), ["threshold"], float if plain else object)["threshold"])
    table.attrs["notices"] = list(dataset.notices)
    return table


def _scores(dataset: Dataset, counts: Table, cuts: Mapping[int, Cut]) -> list[dict[str, float]]:
    tried = [(index, cut.tried) for index, cut in cuts.items()]
    with dataset.backend.upload({"feature": "INT", "cuts": "BIGINT"}, tried, "searched") as searched:
        steps = {"counts": f"SELECT * FROM {counts}", "searched": f"SELECT * FROM {searched}"}
        steps |= score_steps(evenness=dataset.totals.evenness)
        rows = dataset.backend.fetch(chain(steps, f"SELECT {commas(SCORES)} FROM scores ORDER BY feature"))
    return [dict(zip(SCORES, row, strict=True)) for row in rows]


def _threshold(dataset: Dataset, index: int, cuts: Mapping[int, Cut]) -> Any:
    threshold = cuts[index].threshold if index in cuts else None
    return (
        dataset.features[index].parse(threshold)
        if isinstance(threshold, str)
        else math.nan
        if threshold is None
        else threshold
    )


def entropy(source: object, column: str, **options: Unpack[RowOptions]) -> float:
    """The entropy of a column's values, in bits. Rows where it is missing are skipped."""
    return _impurity(ENTROPY, source, column, options)


def gini(source: object, column: str, **options: Unpack[RowOptions]) -> float:
    """The Gini impurity of a column's values. Rows where it is missing are skipped."""
    return _impurity(GINI, source, column, options)


def _impurity(impurity: Impurity, given: object, column: str, options: RowOptions) -> float:
    check_names(options, RowOptions)
    with connect(options.get("con"), given) as backend:
        source = kept(backend, open_source(backend, given, keep=True))
        roles = assign_roles(source.columns, column, options)
        labelled, totals = labelled_rows(backend, source, roles, {})
        classes = f"SELECT sum(copies * {totals.importance}) AS weight FROM {labelled} GROUP BY label"
        [(value,)] = backend.fetch(
            chain({"classes": classes}, f"SELECT {impurity_sql(impurity, 'weight')} FROM classes")
        )
        return float(value)
