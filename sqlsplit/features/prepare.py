"""The steps between a user's columns and the default learners."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sqlsplit.data.dataset import Dataset
from sqlsplit.features.calendars import calendars, find_clock
from sqlsplit.features.clock import by_days, by_days_and_luck
from sqlsplit.features.date_parts import date_parts
from sqlsplit.features.dependence import without_identifier
from sqlsplit.features.many_valued import FEW_VALUES, ordered_out_of_fold
from sqlsplit.sql import commas, sql

_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")


@contextmanager
def prepared(given: Dataset, *, with_luck: bool = False) -> Iterator[Dataset]:
    """The rows with features that generalise. `original` has the same rows as they are, for scoring.

    `with_luck` keeps the columns that tell single days apart too, for a learner that can keep them from later days.
    """
    original = _without_addresses(without_identifier(given))
    with _with_dates(original, with_luck) as dated, ordered_out_of_fold(dated) as encoded:
        yield replace(encoded, original=original)


def _without_addresses(dataset: Dataset) -> Dataset:
    """However often an e-mail address recurs, it singles out a person."""
    if dataset.options.get("features") is not None:
        return dataset
    addresses = [
        field
        for field in dataset.fields
        if field.distinct > FEW_VALUES
        and sum(map(bool, map(_ADDRESS.fullmatch, field.feature.categories))) > FEW_VALUES
    ]
    return dataset.without(addresses, "e-mail addresses; name it in features to use it")


@contextmanager
def _with_dates(dataset: Dataset, with_luck: bool) -> Iterator[Dataset]:
    found = calendars(dataset)
    clock = find_clock(found) if dataset.options.get("time") is not False else None
    divide = by_days_and_luck if with_luck else by_days
    fields, coarse = divide(dataset, clock) if clock else (list(dataset.fields), [])
    dates = {calendar.field.alias: calendar for calendar in found if calendar.field in dataset.fields}
    parts = [part for calendar in dates.values() for part in date_parts(calendar, dataset.backend.dialect)]
    fields += [field for field, _ in parts]
    with ExitStack() as views:
        rows = dataset.rows
        if parts or coarse:
            template = f"SELECT {commas(['*', *coarse, *['$parts'] * bool(parts)])} FROM ({rows}) AS chosen"
            view = dataset.backend.define(sql(template, parts=[column for _, column in parts]), "dated")
            rows = f"SELECT * FROM {views.enter_context(view)}"
        yield replace(dataset, rows=rows, fields=tuple(fields))
