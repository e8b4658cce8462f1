"""Judges a fitted model on a source of labelled rows."""

from dataclasses import replace

from sqlsplit import feedback, limits
from sqlsplit.data.labelled import define_labelled
from sqlsplit.data.options import RowOptions, assign_roles, check_names
from sqlsplit.engine import connect
from sqlsplit.engine.sql import cast, sql
from sqlsplit.errors import DataError
from sqlsplit.evaluation.evaluation import Evaluation, evaluate_scored
from sqlsplit.evaluation.scored import Scored
from sqlsplit.scoring.inputs import match, open_inputs
from sqlsplit.scoring.predict import cutoff_of
from sqlsplit.trees.classifier import Classifier


def evaluate(
    model: Classifier, given: object, positive: object, cutoff: float | None, options: RowOptions
) -> Evaluation:
    check_names(options, RowOptions)
    chosen = cutoff_of(model.labels, cutoff, positive)
    with connect(options.get("con"), given) as engine:
        source, model = open_inputs(engine, model, given, labelled=True)
        roles = assign_roles(source.columns, match(engine, source, model.target, "target").name, options)
        by_name = {column.name: column for column in source.columns}
        tested = {by_name[model.features[index].name]: f"c{index}" for index in model.tested}
        tally = define_labelled(engine, source, roles, tested)
        if tally.skipped:
            feedback.notice(tally.skipped_notice(roles))
        rows = sql(
            "SELECT * REPLACE ($label AS label) FROM scratch.labelled",
            label=cast(sql("label"), model.target.type),
        )
        [(labels,)] = engine.fetch(sql("SELECT count(DISTINCT label) FROM scratch.labelled"))
        if labels > limits.CLASSES:
            raise DataError(f"{roles.target.name!r} has {labels:,} different values here. Is it the right column?")
        renamed = tuple(replace(feature, name=f"c{index}") for index, feature in enumerate(model.features))
        scored = Scored(engine, model.target, chosen)
        scored.add_query(0, replace(model, features=renamed), rows, tally)
        return evaluate_scored(scored, positive, "as given")
