"""Sums the scored rows into figures and curves."""

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlsplit import feedback
from sqlsplit.backends import Row
from sqlsplit.criteria.formula import names, total
from sqlsplit.errors import listing
from sqlsplit.evaluation import curves, residuals
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.figures import Figures
from sqlsplit.evaluation.scored import Scored
from sqlsplit.model.positive import focus_of
from sqlsplit.sql import Steps, bisect_case, chain, commas, double


def all_labels(scored: Scored) -> list[str]:
    """The model's classes, and then any others that the rows have."""
    if scored.target.ordered:
        return []
    others = scored.backend.fetch(f"SELECT DISTINCT actual FROM {scored.table()} WHERE label IS NULL")
    return [*scored.target.categories, *sorted(label for (label,) in others)]


def _point_steps(scored: Scored, focus: int | None, part: str) -> Steps:
    """The steps up to `curve`, keyed by part and class."""
    classes = range(len(scored.target.categories)) if focus is None else [focus]
    score = bisect_case("class", list(map(str, classes)), [f"p{label}" for label in classes])
    points = f"""
        SELECT {part} AS part, class, {score} AS score,
            sum(CASE WHEN label = class THEN weight ELSE 0e0 END) AS positives,
            sum(CASE WHEN label = class THEN 0e0 ELSE weight END) AS negatives
        FROM {scored.table()} CROSS JOIN (VALUES {commas(f"({label})" for label in classes)}) AS classes (class)
        GROUP BY 1, 2, 3"""
    return {"points": points} | curves.curve_steps("part, class")


def figures_by(
    scored: Scored, labels: Sequence[str], focus: int | None, part: str, *, ranked: bool = True
) -> dict[int, Figures]:
    """The figures for each value of the expression `part`. Without `ranked`, AUC and its like are NaN."""
    if scored.target.ordered:
        return _of_numbers(scored, part)
    probabilities = names("p", len(scored.target.categories))
    chosen = bisect_case("label", list(map(str, range(len(probabilities)))), list(map(str, probabilities)))
    least = sys.float_info.epsilon  # As in scikit-learn, so that one confident mistake has a finite cost.
    query = f"""
        SELECT part, coalesce(label, -1), actual, predicted, sum(weight), sum(copies),
            sum(-weight * ln(least(greatest(own, {double(least)}), {double(1 - least)}))),
            sum(weight * (1 - 2 * own + {total([p * p for p in probabilities])}))
        FROM (
            SELECT {part} AS part, label, actual, predicted, weight, copies, {commas(probabilities)},
                CASE WHEN label IS NULL THEN 0e0 ELSE {chosen} END AS own
            FROM {scored.table()}
        ) AS judged
        GROUP BY 1, 2, 3, 4"""
    cells = defaultdict(list)
    for number, label, actual, *rest in sorted(scored.backend.fetch(query)):
        cells[number].append((labels.index(actual) if label < 0 else label, *rest))
    found = {}
    for number, listed in cells.items():
        weight, rows, log_loss, brier = (math.fsum(column) for column in list(zip(*listed, strict=True))[2:])
        matrix = [[0.0] * len(labels) for _ in labels]
        for label, predicted, amount, *_ in listed:
            matrix[label][predicted] += amount * (rows / weight)
        halved = 2 if len(probabilities) <= 2 else 1  # The usual two-class score counts one class, not both.
        found[number] = Figures(rows, matrix, focus, log_loss / weight, max(brier / weight / halved, 0.0))
    if ranked:
        areas = chain(_point_steps(scored, focus, part), curves.areas("part, class"))
        for number, label, *values in scored.backend.fetch(areas):
            found[number].areas[label] = tuple(math.nan if value is None else value for value in values)
    return found


def _of_numbers(scored: Scored, part: str) -> dict[int, Figures]:
    query = residuals.means(scored.table(), part, poisson=scored.poisson)
    return {
        number: Figures(
            rows,
            mean=mean,
            baseline_rmse=math.sqrt(variance),
            rmse=math.sqrt(squared),
            mae=absolute,
            deviance=math.nan if scored.poisson and least < 0 else deviance,
            is_poisson=scored.poisson,
        )
        for number, rows, least, mean, variance, squared, absolute, deviance in scored.backend.fetch(query)
    }


def evaluate_scored(scored: Scored, positive: object, method: str, folds: Sequence[Any] = ()) -> Evaluation:
    """Judge all the parts together. `folds` names them, if their own figures are wanted too."""
    labels, focus = all_labels(scored), focus_of(scored.target.values, positive)
    pooled = figures_by(scored, labels, focus, "0")[0]
    if math.isnan(pooled.auc) and not pooled.is_regression:
        feedback.notice("AUC is undefined, as the rows do not have both the positive class and another.")
    if unknown := labels[len(scored.target.categories) :]:
        feedback.notice(f"The model never predicts {listing(unknown)}: those rows count as errors.")
    by_fold = figures_by(scored, labels, focus, "part") if len(folds) > 1 else dict.fromkeys(range(len(folds)), pooled)
    roles = {role: getattr(scored.roles, role, None) for role in ("weight", "frequency", "exposure")}
    return Evaluation(
        **vars(pooled),
        target=scored.target.name,
        classes=[scored.target.parse(label) for label in labels],
        method=method,
        cutoff=scored.cutoff.probability if scored.cutoff else None,
        points=_number_points(scored, pooled) if pooled.is_regression else _class_points(scored, focus),
        by_fold={folds[part]: figures for part, figures in sorted(by_fold.items())},
        roles={role: column.name for role, column in roles.items() if column},
    )


def _number_points(scored: Scored, pooled: Figures) -> dict[str, list[Row]]:
    return {
        "ranking": scored.backend.fetch(residuals.ranking(scored.table(), pooled.mean)),
        "residuals": scored.backend.fetch(residuals.histogram(scored.table(), pooled.rmse)),
    }


def _class_points(scored: Scored, focus: int | None) -> dict[str, list[Row]]:
    backend = scored.backend
    # On the scale where the average row weighs 1.
    [(scale,)] = backend.fetch(f"SELECT sum(copies) / sum(weight) FROM {scored.table()}")
    with backend.materialize(chain(_point_steps(scored, focus, "0"), "SELECT * FROM curve"), "curve") as table:
        steps = dict.fromkeys(["points", "curve"], f"SELECT * FROM {table}")
        curve, bands, tenths = (
            backend.fetch(chain(steps, query("class"))) for query in (curves.thinned, curves.calibration, curves.lift)
        )
    return {
        "curve": curve,
        "calibration": [(label, upto, weight * scale, *rest) for label, upto, weight, *rest in bands],
        "lift": [(label, decile, weight * scale, hits * scale) for label, decile, weight, hits in tenths],
    }
