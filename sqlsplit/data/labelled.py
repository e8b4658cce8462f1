"""The view that all learning reads: the rows that count, under plain generated names."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlsplit import limits
from sqlsplit.backends import Backend, Dialect, Table
from sqlsplit.data.options import Roles
from sqlsplit.errors import DataError
from sqlsplit.io.sources import Source
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, cast, column, double, named, sql

_ROWS_PER_COLUMN = 100


@dataclass(frozen=True)
class Totals:
    records: int
    rows: float
    """The records, each counted as often as its frequency says."""
    skipped: int
    heaviest: float
    evenness: float
    """Kish's effective sample size over `rows`: 1 for equal weights, less for unequal ones."""

    @property
    def importance(self) -> str:
        """SQL for a row's weight as a share of the greatest, which neither overflows nor depends on the scale."""
        return _importance(self.heaviest)

    def amounts(self, roles: Roles) -> str:
        """SQL aggregates for a set of rows' `weight` and `copies`."""
        copies = "sum(copies)" if roles.frequency else "count(*)"
        return f"{f'sum(copies * {self.importance})' if roles.is_weighted else copies} AS weight, {copies} AS copies"

    def skipped_notice(self, roles: Roles) -> str:
        weighed = " or a weight of zero" if roles.is_weighted or roles.frequency else ""
        return f"Skipped {self.skipped:,} of the rows for having no {roles.target.name!r}{weighed}."


def _importance(heaviest: float) -> str:
    # PostgreSQL fails where the square of a share would round to zero.
    return f"(greatest(weight, {double(heaviest * 1e-100)}) / {double(heaviest)})"


def aliases(source: Source) -> dict[Column, str]:
    return {found: f"c{place}" for place, found in enumerate(source.columns) if found.family}


def clean_value(source: Column, dialect: Dialect) -> Expr:
    """The column with NaN as NULL, and text that compares exactly."""
    value = column(source.name)
    if source.family == "float":
        return cast(dialect.without_nan(value), source.type)
    if source.family == "decimal":
        return dialect.decimal_without_nan(value)
    return dialect.exact_text(value) if source.family == "text" else value


def labelled_rows(
    backend: Backend, source: Source, roles: Roles, names: Mapping[Column, str], used: Collection[Column] = ()
) -> tuple[Table, Totals]:
    """A view with `label`, `weight`, `copies`, and each column under its given name.

    With an exposure, the label is a rate and the weight is multiplied by the `exposure`, which is a column too.
    If only some of the columns are `used`, the others may change while the rows are read.
    """
    weight, copies = (
        cast(column(role.name), "DOUBLE") if role else sql("1e0") for role in (roles.weight, roles.frequency)
    )
    columns = {"label": clean_value(roles.target, backend.dialect), "weight": weight, "copies": copies}
    if roles.exposure:
        exposure = cast(column(roles.exposure.name), "DOUBLE")
        columns |= {
            # A bad exposure leaves its row in, to be found and named.
            "label": sql("$label / CASE WHEN $exposure > 0 THEN $exposure ELSE 1 END", **columns, exposure=exposure),
            "weight": sql("$weight * $exposure", weight=weight, exposure=exposure),
            "exposure": exposure,
        }
    columns |= {name: clean_value(found, backend.dialect) for found, name in names.items()}
    view = sql(
        """
        SELECT * FROM (SELECT $columns FROM $source) AS named
        WHERE label IS NOT NULL AND weight IS DISTINCT FROM 0 AND copies IS DISTINCT FROM 0
        """,
        columns=[named(value, name) for name, value in columns.items()],
        source=source.table,
    )
    labelled = backend.define(view, "labelled")
    watched = [name for found, name in names.items() if found in used or not used]
    backend.watch_rows(labelled, ["weight", "copies", *watched])
    totals = _totals(backend, source, labelled, roles)
    # Every statement plans all of the view's columns. With few rows, that takes longer than a copy.
    if backend.is_embedded and totals.records <= _ROWS_PER_COLUMN * len(names):
        with labelled:
            return backend.materialize(f"SELECT * FROM {labelled}", "labelled_copy"), totals
    return labelled, totals


def _totals(backend: Backend, source: Source, labelled: Table, roles: Roles) -> Totals:
    query = sql(
        f"""
        SELECT (SELECT count(*) FROM $source), count(*), sum(copies), max(weight),
            count(CASE WHEN {"exposure" if roles.exposure else "1"} BETWEEN 0 AND 1e300 THEN 1 END),
            count(CASE WHEN weight BETWEEN 0 AND 1e300 THEN 1 END),
            count(CASE WHEN copies BETWEEN 0 AND 1e300 AND copies = floor(copies) THEN 1 END)
        FROM {labelled}
        """,
        source=source.table,
    )
    [(everything, records, rows, heaviest, good_exposures, good_weights, good_copies)] = backend.fetch(query)
    if not everything:
        raise DataError("The source has no rows.")
    if not records:
        weighed = " and a weight above zero" if roles.weight or roles.frequency else ""
        raise DataError(f"No row has a value in the target {roles.target.name!r}{weighed}.")
    for role, good, wanted in (
        (roles.exposure, good_exposures, "finite"),
        (roles.weight, good_weights, "finite"),
        (roles.frequency, good_copies, "whole"),
    ):
        if role and good < records:
            raise DataError(
                f"{role.name!r} must be a {wanted} number of at least 0 in every row, but is not in "
                f"{records - good:,}. Mend those rows or filter them out."
            )
    if rows > limits.ROWS:
        raise DataError(f"The frequencies add up to more than {limits.ROWS:,} rows. Pass them as weight instead.")
    evenness = 1.0
    if roles.is_weighted:
        scaled = _importance(heaviest)
        moments = f"SELECT sum(copies * {scaled}), sum(copies * {scaled} * {scaled}) FROM {labelled}"
        [(total, squares)] = backend.fetch(moments)
        # Rounded, as the order of a floating-point sum varies with the threads.
        evenness = float(f"{total * total / squares / rows:.6g}")
    return Totals(records, rows, everything - records, heaviest, evenness)
