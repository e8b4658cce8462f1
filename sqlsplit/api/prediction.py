"""What `Model.predict` and `Model.to_sql` do."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlsplit import checks, limits
from sqlsplit.backends import Dialect, connect
from sqlsplit.errors import SourceError
from sqlsplit.evaluation.new_categories import notice_new_categories
from sqlsplit.io.table_names import stored_name
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.positive import chosen_positive, cutoff_of, focus_of
from sqlsplit.scoring.assumed import assumed_source
from sqlsplit.scoring.engine_limits import check_length, check_model
from sqlsplit.scoring.inputs import check_free, open_inputs, with_exposure
from sqlsplit.scoring.model_table import ModelTable
from sqlsplit.scoring.predict import leaf_outputs, output_names, predict_query
from sqlsplit.scoring.reasons import reasons_of
from sqlsplit.scoring.scorer import Output, lookup_query
from sqlsplit.sql import Expr, column
from sqlsplit.views.conditions import paths, rule_text
from sqlsplit.views.readable_sql import fits_a_page, segment_query, types_comment


@dataclass(frozen=True)
class Request:
    """The columns that are to be added to the rows."""

    prefix: str
    cutoff: float | None
    positive: object
    leaf: bool
    reasons: int

    def __post_init__(self) -> None:
        checks.whole("reasons", self.reasons, 0, limits.REASONS)

    @property
    def reason_names(self) -> list[str]:
        return [f"{self.prefix}reason_{number + 1}" for number in range(self.reasons)]

    @property
    def leaf_names(self) -> list[str]:
        return [f"{self.prefix}leaf", f"{self.prefix}rule"] if self.leaf else []


def predict(model: Ensemble, source: object, con: Any, request: Request, into: str | None) -> Any:
    with connect(con, source) as backend:
        opened, reading = open_inputs(backend, model, source)
        names = output_names(model, request.prefix)
        check_free(opened, [*names, *request.reason_names, *request.leaf_names])
        query = _query(with_exposure(reading, opened), opened.table, backend.dialect, request)
        if math.isfinite(backend.dialect.most_bytes):
            check_length(backend.dialect.render(query), backend.dialect)
        if into is None:
            return backend.lazy(query)
        backend.writer().write(into, stored_name(into), query, names[:1])
    # The written rows are counted, as the source may be a stream. They are safe even if they cannot be read back.
    with suppress(SourceError), connect(con, source) as backend:
        notice_new_categories(backend, *open_inputs(backend, model, into))
    return None


def to_sql(model: Ensemble, table: str, dialect: Dialect, request: Request, model_table: str | None) -> str | list[str]:
    check_model(model, dialect)
    source = assumed_source(model, table, dialect)
    stored = None if model_table is None else ModelTable(model_table, dialect)
    query = _query(model, source, stored.dialect if stored else dialect, request, for_people=True)
    statement = types_comment(model) + dialect.render(query, pretty=True)
    check_length(statement, dialect)
    return [*stored.statements(), statement] if stored else statement


def _query(model: Ensemble, table: Expr, dialect: Dialect, request: Request, *, for_people: bool = False) -> Expr:
    positive = chosen_positive(model, request.positive)
    cutoff = cutoff_of(model.labels, request.cutoff, positive)
    exposure = column(model.roles["exposure"]) if "exposure" in model.roles else None
    names = output_names(model, request.prefix, dialect.column_name)
    reasons = reasons_of(model, focus_of(model.labels, positive)) if request.reasons else None
    about_leaf = _leaf_and_rule(model, *request.leaf_names) if request.leaf else []
    if reasons and model.is_plain:
        about_leaf[:0] = reasons.of_leaves(request.reason_names)
    if for_people and fits_a_page(model, dialect):
        return segment_query(model, table, [*leaf_outputs(model, names, cutoff), *about_leaf], dialect, exposure)
    explained = (reasons, request.reason_names) if reasons and not model.is_plain else None
    query = predict_query(model, table, names, dialect, cutoff, exposure=exposure, reasons=explained)
    return lookup_query(model, query, about_leaf, dialect) if about_leaf else query


def _leaf_and_rule(model: Ensemble, leaf: str, rule: str) -> list[Output]:
    routes = paths(model, model.one_tree("leaf=True"), exact=True)
    found = {node: (number, conditions) for number, (node, conditions) in enumerate(routes)}
    return [
        Output(leaf, lambda node: found[node][0], "INTEGER"),
        Output(rule, lambda node: rule_text(found[node][1]), "VARCHAR"),
    ]
