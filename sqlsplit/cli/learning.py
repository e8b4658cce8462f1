"""The commands that learn from labelled rows."""

import os
from dataclasses import replace
from typing import Any

import click

import sqlsplit
from sqlsplit import feedback
from sqlsplit.api.model import Model
from sqlsplit.cli import options
from sqlsplit.cli.answers import answer
from sqlsplit.cli.printing import print_table
from sqlsplit.cli.session import check_output, session
from sqlsplit.errors import ParameterError
from sqlsplit.evaluation.evaluation import Evaluation
from sqlsplit.evaluation.figures import METRICS
from sqlsplit.learners.forest import RandomForest
from sqlsplit.ranking.rank import MEASURES
from sqlsplit.report.files import check_path, write_report
from sqlsplit.report.findings import TOO_FEW_ROWS, Findings, study
from sqlsplit.selection.tune import choose_learner
from sqlsplit.selection.validation import Plan, cheapest_quality, fit_and_validate, validate
from sqlsplit.views.console import for_console

_TUNED = "The settings were chosen on the held-out rows that judge them, so the figures may be a little optimistic."

_TOP_OF_A_TREE = 6

_report_output = click.option("--report", metavar="FILE", help="Write a report here, as one offline HTML file.")


@click.command()
@options.source
@options.data
@click.option("--by", type=click.Choice(MEASURES), default="adjusted_gain", show_default=True)
@click.option("--measures", multiple=True, help="Add mutual_information, deviance, chi2, relieff or information_value.")
@options.positive
@options.group_by
@options.output_format
@options.file_reading
def rank(
    target: str,
    by: str,
    measures: tuple[str, ...],
    positive: str | None,
    group_by: tuple[str, ...],
    format_: str,
    **given: Any,
) -> None:
    """Rank the columns by how much they tell about the target."""
    asked = [name.strip() for text in measures for name in text.split(",")]
    with session(given) as (source, data):
        table = sqlsplit.rank(source, target, by=by, measures=asked, positive=positive, group_by=group_by, **data)
    print_table(table, format_)


@click.command()
@options.source
@options.data
@click.option("--feature", required=True, metavar="COLUMN", help="The feature to work through.")
@click.option("--model", metavar="FILE", help="Follow this model's rules.")
@click.option("--node", type=int, default=0, help="Within this node of the model, as `show --nodes` numbers them.")
@options.file_reading
def explain(target: str, feature: str, model: str | None, node: int, **given: Any) -> None:
    """Work out one feature's scores step by step, with their SQL."""
    tree = sqlsplit.load(model) if model else None
    with session(given) as (source, data):
        explanation = sqlsplit.explain(source, target, feature=feature, model=tree, node=node, **data)
    click.echo(for_console(str(explanation)))


@click.command()
@options.source
@options.data
@click.option("--algorithm", "-a", type=options.algorithms, default="cart", show_default=True)
@options.model_output
@_report_output
@options.parameters
@options.holding_out
@options.positive
@options.cutoff
@click.option("--evaluate/--no-evaluate", default=True, help="Whether to measure quality on held-out rows.")
@options.file_reading
def fit(
    target: str,
    algorithm: str,
    output: str | None,
    report: str | None,
    positive: str | None,
    cutoff: float | None,
    evaluate: bool,
    **given: Any,
) -> None:
    """Grow a model on all the rows, print it, and say how well it does on held-out ones."""
    _check_outputs(output, report, given)
    if cutoff is not None and not evaluate:
        raise ParameterError("--cutoff applies to the held-out figures, which --no-evaluate skips. Leave one out.")
    learner = options.take_learner(algorithm, given)
    is_stated = given["folds"] is not None or given["holdout"] is not None
    asked = _take_plan(given)
    with session(given) as (source, data), asked.open([learner], source, target, data, positive) as dataset:
        plan = None
        if evaluate:
            plan = asked.cautious(dataset) if is_stated else Plan.suited_to(dataset, asked.seed)
        by_out_of_bag = isinstance(learner, RandomForest) and not is_stated and cutoff is None
        quality: Evaluation | None
        if plan and not by_out_of_bag:
            ensemble, quality = fit_and_validate(learner, dataset, plan, cutoff)
        else:
            with feedback.stage("Fitting", 0, 1):
                fitted = learner._fit(dataset)
            ensemble, quality = fitted.ensemble, cheapest_quality(learner, fitted, dataset, plan)
        if evaluate and not quality:
            feedback.notice(f"{TOO_FEW_ROWS} Use --folds to try anyway.")
        findings = study(ensemble, dataset, plan, quality) if report else Findings()
    model = Model(ensemble)
    # The first of many trees tells little, and would push the quality off the screen.
    shown = model if ensemble.kind in ("tree", "rules") else model.to_text(_TOP_OF_A_TREE)
    click.echo("\n\n".join(str(part) for part in (answer(ensemble, quality), shown, quality) if part))
    _save(model, output)
    _report(model, report, replace(findings, why_no_quality=TOO_FEW_ROWS) if evaluate else findings)


@click.command()
@options.source
@options.data
@click.option(
    "--algorithm", "-a", type=options.algorithms, multiple=True, default=["cart"], help="Repeat it to compare."
)
@click.option("--grid", multiple=True, metavar="NAME=A,B,...", help="Values to try for a parameter. Default: sizes.")
@click.option("--metric", type=click.Choice(list(METRICS)), help="Default: brier, rmse, or deviance for a rate.")
@click.option("--required", type=float, help="Pick the smallest model that reaches this, not one near the best.")
@options.model_output
@_report_output
@options.holding_out
@options.positive
@options.output_format
@options.file_reading
def tune(
    target: str,
    algorithm: tuple[str, ...],
    grid: tuple[str, ...],
    metric: str | None,
    required: float | None,
    output: str | None,
    report: str | None,
    positive: str | None,
    format_: str,
    **given: Any,
) -> None:
    """Try configurations on held-out rows, and keep the smallest that is good enough."""
    _check_outputs(output, report, given)
    lists = {name.replace("-", "_"): values for name, _, values in (text.partition("=") for text in grid)}
    tried = {
        name: [options.parse_value(value) for value in values.split(",") if value] for name, values in lists.items()
    }
    plan, findings = _take_plan(given), Findings()
    learners = [options.new_learner(name, plan.seed) for name in algorithm]
    with session(given) as (source, data), plan.open(learners, source, target, data, positive) as dataset:
        plan = plan.cautious(dataset)
        learner, results = choose_learner(learners, dataset, plan, tried or None, metric, required)
        model = Model(learner._fit(dataset).ensemble)
        if report:
            quality = validate(learner, dataset, plan)
            findings = study(model._ensemble, dataset, plan, quality).noting(_TUNED)
    print_table(results, format_)
    if format_ == "table":
        click.echo(for_console(f"\nChosen: {learner}\n{model}"))
    _save(model, output)
    _report(model, report, findings)


def _check_outputs(output: str | None, report: str | None, given: dict[str, Any]) -> None:
    for path in (output, report):
        check_output(path, given["source"], given["db"])
    if report:
        check_path(report)
        if output and os.path.realpath(output) == os.path.realpath(report):
            raise ParameterError(f"The model and the report cannot both be written to {report!r}.")


def _take_plan(given: dict[str, Any]) -> Plan:
    return Plan(**{name: value for name in ("folds", "holdout", "seed") if (value := given.pop(name)) is not None})


def _save(model: Model, output: str | None) -> None:
    if output:
        model.save(output)
        click.echo(f"Saved the model to {output}", err=True)


def _report(model: Model, path: str | None, findings: Findings) -> None:
    if path:
        write_report(path, model._ensemble, findings, None, model.to_sql)
        click.echo(f"Wrote the report to {path}", err=True)
