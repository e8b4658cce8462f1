"""Ranks the features by how much each alone tells about the target."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from sqlsplit import checks, feedback
from sqlsplit.criteria.scores import ALWAYS, FOR_NUMBERS, LOWEST_IS_BEST, ON_REQUEST, SCORES
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.leaks import warn_of_leaks
from sqlsplit.data.opening import open_dataset
from sqlsplit.data.options import DataOptions
from sqlsplit.errors import ParameterError, listing
from sqlsplit.evaluation.groups import group_columns
from sqlsplit.ranking.bins import information_values, positive_place
from sqlsplit.ranking.groups import each_group
from sqlsplit.ranking.partition import Cut, Partition, partition, scoring_steps
from sqlsplit.ranking.relieff import relieff
from sqlsplit.schema.names import Names, names_of
from sqlsplit.sql import chain, commas
from sqlsplit.views.tables import frame

if TYPE_CHECKING:
    import pandas as pd

MEASURES = (*ALWAYS, *ON_REQUEST, "relieff", "information_value")


def rank(
    source: object,
    target: str,
    *,
    by: str = "adjusted_gain",
    measures: str | Iterable[str] | None = None,
    seed: int = 0,
    positive: object = None,
    group_by: Names | None = None,
    **options: Unpack[DataOptions],
) -> pd.DataFrame:
    """How much each feature tells about the target, best first.

    `measures` adds any of mutual_information, deviance, chi2, relieff and information_value. `seed` picks ReliefF's
    sample, and information value sets the `positive` class against the rest.
    A numeric target has only `gain`, the share of its variance that a feature explains, and `adjusted_gain`.
    With `group_by`, each group of rows is ranked as if it were the whole table.
    """
    asked = names_of(measures)
    checks.one_of("by", by, MEASURES)
    checks.whole("seed", seed, 0, 2**63 - 1)
    for measure in asked:
        checks.one_of("Each of measures", measure, MEASURES)

    def with_positive(dataset: Dataset) -> Dataset:
        is_needed = "information_value" in (by, *asked)
        return replace(dataset, positive=positive_place(dataset, positive)) if is_needed else dataset

    if not (keys := names_of(group_by)):
        with open_dataset(source, target, options, counted=True) as dataset:
            return rank_dataset(with_positive(dataset), by, asked, seed)
    with open_dataset(source, target, options, group_by=keys) as dataset:
        columns, records = group_columns([*dataset.aliases], keys), []
        if dataset.roles.target in columns:
            raise ParameterError(f"{dataset.target.name!r} cannot be both the target and in group_by.")
        for values, group in each_group(with_positive(dataset), columns):
            ranked = rank_dataset(group, by, asked, seed)
            records += [(*values, *row) for row in ranked.itertuples(index=False)]
    table = frame(records, [*(column.name for column in columns), *ranked.columns])
    table.attrs["notices"] = list(dataset.notices)
    return table


def rank_dataset(dataset: Dataset, by: str = "adjusted_gain", asked: Iterable[str] = (), seed: int = 0) -> pd.DataFrame:
    wanted = {*(FOR_NUMBERS if dataset.is_regression else ALWAYS), *asked, by}
    if dataset.is_regression and (unfit := wanted - set(FOR_NUMBERS)):
        raise ParameterError(
            f"The target {dataset.target.name!r} is read as numbers, whose measures are {listing(FOR_NUMBERS)}. "
            f"Leave out {listing(sorted(unfit))}, or pass task='classification'."
        )
    shown = [measure for measure in MEASURES if measure in wanted]
    with partition(dataset, by) as parts:
        feedback.progress("Ranking", 0.5)
        scores = _scores(dataset, parts)
        warn_of_leaks(dataset, _leak_counts(parts, scores))
        if "information_value" in shown:
            for row, value in zip(scores, information_values(dataset, parts), strict=True):
                row["information_value"] = value
    if "relieff" in shown:
        for row, weight in zip(scores, relieff(dataset, seed), strict=True):
            row["relieff"] = weight

    sign = 1 if by in LOWEST_IS_BEST else -1
    order = sorted(range(len(scores)), key=lambda index: sign * float(f"{round(scores[index][by], 12):.11g}"))
    thresholds = [_threshold(dataset, index, parts.cuts) for index in order]
    table = frame(([dataset.features[i].name, *(scores[i][m] for m in shown)] for i in order), ["feature", *shown])
    plain = all(isinstance(threshold, float) for threshold in thresholds)
    table.insert(1, "threshold", frame(zip(thresholds), ["threshold"], float if plain else object)["threshold"])
    table.attrs["notices"] = list(dataset.notices)
    return table


def _scores(dataset: Dataset, parts: Partition) -> list[dict[str, float]]:
    measures = FOR_NUMBERS if dataset.is_regression else SCORES
    tried = [(index, cut.tried) for index, cut in parts.cuts.items()]
    with dataset.backend.local.upload({"feature": "INT", "cuts": "BIGINT"}, tried, "searched") as searched:
        counts = f"SELECT * FROM ({parts.counts}) AS parts WHERE weight + copies > 0"
        steps = {"counts": counts, "searched": f"SELECT * FROM {searched}"} | scoring_steps(dataset)
        rows = dataset.backend.local.fetch(chain(steps, f"SELECT {commas(measures)} FROM scores ORDER BY feature"))
    return [dict(zip(measures, row, strict=True)) for row in rows]


def _leak_counts(parts: Partition, scores: list[dict[str, float]]) -> str:
    """The counts in which to look for leaks: each feature's values, or its bands where those will do.

    An ordered feature that explains under a quarter of the target can leak only by being missing, which bands show.
    """
    weak = [index for index in parts.cuts if scores[index]["adjusted_gain"] < scores[index].get("entropy", 1) / 4]
    is_weak = f"feature IN ({commas([-1, *weak])})"
    return f"""
        SELECT *, part AS position FROM ({parts.histogram}) AS fine WHERE NOT {is_weak}
        UNION ALL SELECT *, part FROM ({parts.counts}) AS coarse WHERE banded AND {is_weak}"""


def _threshold(dataset: Dataset, index: int, cuts: Mapping[int, Cut]) -> Any:
    threshold = cuts[index].threshold if index in cuts else None
    if threshold is None:
        return math.nan
    return dataset.features[index].parse(threshold) if isinstance(threshold, str) else threshold
