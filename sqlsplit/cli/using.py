"""The commands that use a saved model, and the one that prints the macros."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

import sqlsplit
from sqlsplit.api import exports
from sqlsplit.backends import DIALECTS, connect
from sqlsplit.cli import options
from sqlsplit.cli.answers import segments_text
from sqlsplit.cli.printing import print_json, print_table
from sqlsplit.cli.scored_rows import downloaded, print_rows, write_rows
from sqlsplit.cli.session import check_output, session
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.new_categories import notice_new_categories
from sqlsplit.evaluation.segments import segments
from sqlsplit.io.output import write_text
from sqlsplit.macros.script import script
from sqlsplit.model.positive import positive_class
from sqlsplit.scoring.inputs import open_inputs
from sqlsplit.views.tables import frame

_model = click.argument("model")
_prefix = click.option("--prefix", default="", help="Put this before the names of the new columns.")
_output = click.option("--output", "-o", metavar="FILE", help="Default: standard output.")
_leaf = click.option("--leaf", is_flag=True, help="Add each row's leaf and its rule.")
_reasons = click.option(
    "--reasons", type=int, default=0, metavar="N", help="Add the N features that raised each row's score most."
)


@click.command()
@_model
@options.source
@click.option(
    "--output", "-o", metavar="FILE", help="A .parquet, .csv, .tsv or .jsonl file. Default: CSV on standard output."
)
@click.option("--into", metavar="TABLE", help="Replace this table in --db with the result.")
@_prefix
@options.cutoff
@options.positive
@_leaf
@_reasons
@options.file_reading
def predict(model: str, output: str | None, into: str | None, **given: Any) -> None:
    """Add a prediction to each row, and for classes their probabilities."""
    check_output(output, model, given["source"], given["db"])
    if into and (output or not given["db"]):
        raise ParameterError("--into needs --db, and takes the place of --output.")
    fitted = sqlsplit.load(model)
    with session(given, writes=bool(into)) as (source, data):
        if into:
            fitted.predict(source, into=into, **data)
            return
        with connect(data["con"], source) as backend:
            notice_new_categories(backend, *open_inputs(backend, fitted._ensemble, source))
        with downloaded(fitted.predict(source, **data)) as rows:
            if output:
                write_rows(rows, output)
            else:
                print_rows(rows)


@click.command()
@_model
@options.source
@options.weights
@options.positive
@options.cutoff
@options.group_by
@options.output_format
@options.file_reading
def evaluate(model: str, format_: str, group_by: tuple[str, ...], **given: Any) -> None:
    """Measure a model's quality on labelled rows that it did not learn from.

    The model's own positive class, frequency and exposure apply by default.
    `--frequency none` counts each row once.
    """
    fitted = sqlsplit.load(model)
    with session(given) as (source, data):
        if data.get("frequency") == "none":
            data["frequency"] = None
        if group_by:
            print_table(fitted.evaluate(source, group_by=list(group_by), **data), format_)
            return
        quality = fitted.evaluate(source, **data)
    has_classes = bool(fitted.classes)
    summary = ({"positive": quality.positive} if has_classes else {}) | quality.summary()
    if format_ == "table":
        click.echo(quality)
    elif format_ == "json":
        print_json(summary | ({"classes": quality.classes, "confusion": quality.matrix} if has_classes else {}))
    else:
        print_table(frame([list(summary.values())], list(summary)), format_)


@click.command()
@_model
@click.option("--full", "view", flag_value="full", help="The whole tree, however large.")
@click.option("--segments", "view", flag_value="segments", help="The leaves by their rate or mean, best first.")
@click.option("--rules", "view", flag_value="rules", help="A rule for each leaf.")
@click.option("--nodes", "view", flag_value="nodes", help="A table of the nodes.")
@click.option("--importance", "view", flag_value="importance", help="How much each feature contributes.")
@options.positive
@options.output_format
def show(model: str, view: str | None, positive: str | None, format_: str) -> None:
    """Print a saved model."""
    fitted = sqlsplit.load(model)
    if positive is not None:
        fitted = sqlsplit.Model(replace(fitted._ensemble, positive=positive_class(fitted.classes, positive)))
    if view == "segments" and format_ == "table":
        fitted._ensemble.one_tree("--segments")
        click.echo(segments_text(segments(fitted._ensemble)))
    elif view in (None, "full") and format_ == "table":
        click.echo(fitted.to_text(None) if view else fitted)
    else:
        tables: dict[str, Callable[[], Any]] = {
            "segments": fitted.segments,
            "rules": fitted.rules,
            "importance": fitted.importance,
        }
        print_table(tables.get(view or "", fitted.nodes)(), format_)


@click.command()
@_model
@click.option(
    "--format", "format_", type=click.Choice(["sql", "view", "macro", "dbt", "dot"]), default="sql", show_default=True
)
@click.option("--table", default="input", show_default=True, help="The table, or the dbt model, that the SQL scores.")
@click.option("--name", default="scored", show_default=True, help="The name of the view or macro.")
@click.option("--dialect", type=click.Choice(list(DIALECTS)), default="duckdb", show_default=True)
@click.option("--model-table", metavar="TABLE", help="Keep a large model's nodes in this new table, not in the query.")
@_output
@_prefix
@options.cutoff
@options.positive
@_leaf
@_reasons
def export(model: str, format_: str, table: str, name: str, dialect: str, output: str | None, **scoring: Any) -> None:
    """Write a model as a query, a view, a DuckDB macro, a dbt model or a Graphviz drawing."""
    check_output(output, model)
    fitted = sqlsplit.load(model)
    writers: dict[str, Callable[[], str]] = {
        "sql": lambda: exports.as_query(fitted, table, DIALECTS[dialect], **scoring),
        "view": lambda: exports.as_view(fitted, name, table, DIALECTS[dialect], **scoring),
        "macro": lambda: exports.as_macro(fitted, name, DIALECTS[dialect], **scoring),
        "dbt": lambda: exports.as_dbt_model(fitted, table, DIALECTS[dialect], **scoring),
        "dot": fitted.to_dot,
    }
    _write(writers[format_](), output)


@click.command()
@click.option("--persistent", is_flag=True, help="Define macros that stay in the database.")
@_output
def macros(persistent: bool, output: str | None) -> None:
    """Write the SQL that defines sqlsplit_rank and its family in DuckDB."""
    _write(script(persistent=persistent), output)


def _write(text: str, output: str | None) -> None:
    text = text.removesuffix("\n") + "\n"
    if output:
        write_text(output, text)
    else:
        click.echo(text, nl=False)
