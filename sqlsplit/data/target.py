"""Settles whether the target holds classes or numbers, and checks it."""

import math
from dataclasses import dataclass

from sqlsplit import checks, limits
from sqlsplit.backends import Backend, Table
from sqlsplit.data.options import DataOptions
from sqlsplit.errors import DataError, ParameterError
from sqlsplit.schema.columns import Column
from sqlsplit.sql import double

TASKS = ("classification", "regression")
MOST_CLASSES_UNASKED = 20
"""Numbers or dates with more values than this are classes only if the user says so."""
_GLANCE = 20_000


@dataclass(frozen=True)
class Scale:
    """Where the values of a numeric target lie."""

    least: float
    median: float
    greatest: float
    typical: float
    """A usual distance from the median, which a few outliers do not change."""


def stated_task(target: Column, options: DataOptions, *, declared_categorical: bool) -> str | None:
    """The task, if the options or the target's type settle it."""
    task = options.get("task")
    checks.one_of("task", task, (*TASKS, None))
    for given, name, implied in (
        (options.get("exposure"), "exposure", "regression"),
        (declared_categorical, "naming the target in categorical", "classification"),
    ):
        if given and task not in (None, implied):
            raise ParameterError(f"The task is {task}, but {name} is for {implied}.")
        task = implied if given else task
    if task == "regression" and not target.is_number:
        raise DataError(f"Regression needs numbers, but the target {target.name!r} is {target.type}.")
    return task or (None if target.has_order else "classification")


def task_by_values(backend: Backend, labelled: Table, target: Column) -> str:
    """For an ordered target. Fractions or very many values are a quantity, and few values are classes."""
    fractions = "bool_or(label <> floor(label))" if target.is_number else "false"
    # The first rows often settle it, which spares a count of every value.
    for rows in (f"(SELECT label FROM {labelled} LIMIT {_GLANCE}) AS glance", labelled):
        [(values, has_fractions)] = backend.fetch(
            f"SELECT count(*), {fractions} FROM (SELECT DISTINCT label FROM {rows}) AS labels"
        )
        if target.is_number and values > (MOST_CLASSES_UNASKED if has_fractions else limits.CLASSES):
            return "regression"
    if values <= MOST_CLASSES_UNASKED:
        return "classification"
    as_number = "task='regression' to predict it as a number, or " if target.is_number else ""
    raise DataError(
        f"The target {target.name!r} has {values:,} different values, which may be a quantity or classes. "
        f"Say which with {as_number}task='classification' if each value is a class (--task on the command line)."
    )


def check_classes(name: str, classes: int) -> None:
    if classes > limits.CLASSES:
        raise DataError(
            f"The target {name!r} has {classes:,} different values, and the limit is {limits.CLASSES:,} classes. "
            "Merge the rare ones, or check that it is the right column."
        )


def measure_scale(backend: Backend, labelled: Table, name: str) -> Scale:
    middle, rows = "percentile_disc(0.5) WITHIN GROUP (ORDER BY label)", str(labelled)
    if not backend.dialect.has_median:
        middle = "min(CASE WHEN 2 * upto >= size THEN label END)"
        rows = f"""(
            SELECT label, sum(own) OVER (ORDER BY label ROWS UNBOUNDED PRECEDING) AS upto, sum(own) OVER () AS size
            FROM (SELECT label, count(*) AS own FROM {labelled} GROUP BY label) AS labels
        ) AS placed"""
    [(least, median, greatest)] = backend.fetch(f"SELECT min(label), {middle}, max(label) FROM {rows}")
    if max(-least, greatest) > limits.TARGET:
        raise DataError(
            f"The target {name!r} holds {max(least, greatest, key=abs):g}, and must be finite and within "
            f"±{limits.TARGET:g}. Mend those rows or filter them out."
        )
    # The geometric mean, from whole logarithms so that their sum is the same in any order.
    distance = f"abs(label - {double(median)})"
    [(log,)] = backend.fetch(f"SELECT avg(floor(ln({distance}) + 0.5e0)) FROM {labelled} WHERE {distance} > 0")
    return Scale(least, median, greatest, math.exp(round(log or 0)))
