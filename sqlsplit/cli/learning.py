"""The commands that learn from labelled rows."""

from typing import Any

import click

import sqlsplit
from sqlsplit import feedback
from sqlsplit.cli import options
from sqlsplit.cli.printing import print_table
from sqlsplit.cli.session import check_not_an_input, session
from sqlsplit.data.entities import with_entity
from sqlsplit.evaluation.figures import METRICS
from sqlsplit.learners.catalogue import LEARNERS
from sqlsplit.models.model import Model
from sqlsplit.ranking.rank import MEASURES
from sqlsplit.selection.validation import Plan, validate


@click.command()
@options.source
@options.data
@click.option("--by", type=click.Choice(MEASURES), default="adjusted_gain", show_default=True)
@click.option("--measures", multiple=True, help="Add mutual_information, deviance, chi2 or relieff.")
@options.output_format
def rank(target: str, by: str, measures: tuple[str, ...], format_: str, **given: Any) -> None:
    """Rank the columns by how much they tell about the target."""
    asked = [name.strip() for text in measures for name in text.split(",")]
    with session(given) as (source, data):
        table = sqlsplit.rank(source, target, by=by, measures=asked, **data)
    print_table(table, format_)


@click.command()
@options.source
@options.data
@click.option("--feature", required=True, metavar="COLUMN", help="The feature to work through.")
@click.option("--model", metavar="FILE", help="Follow this model's rules.")
@click.option("--node", type=int, default=0, help="Within this node of the model, as `show --nodes` numbers them.")
def explain(target: str, feature: str, model: str | None, node: int, **given: Any) -> None:
    """Work out one feature's scores step by step, with their SQL."""
    tree = sqlsplit.load(model) if model else None
    with session(given) as (source, data):
        explanation = sqlsplit.explain(source, target, feature=feature, model=tree, node=node, **data)
    click.echo(explanation)


@click.command()
@options.source
@options.data
@click.option("--algorithm", "-a", type=options.algorithms, default="cart", show_default=True)
@options.model_output
@options.parameters
@options.holding_out
@options.positive
@click.option("--evaluate/--no-evaluate", default=True, help="Whether to measure quality on held-out rows.")
def fit(target: str, algorithm: str, output: str | None, positive: str | None, evaluate: bool, **given: Any) -> None:
    """Grow a model on all the rows, print it, and say how well it does on held-out ones."""
    check_not_an_input(output, given["source"], given["db"])
    learner = options.take_learner(algorithm, given)
    chosen = given["folds"] is not None or given["holdout"] is not None
    asked = _take_plan(given)
    with session(given) as (source, data), asked.open(source, target, data) as dataset:
        plan = asked if chosen else Plan.suited_to(dataset, asked.seed)
        dataset = with_entity(dataset) if evaluate else dataset
        with feedback.stage("Fitting", 0, 1 + evaluate):
            model = learner.model(dataset)
        with feedback.stage("Evaluating", 1, 2):
            quality = None if chosen or positive or dataset.roles.time else model.out_of_bag
            quality = quality or (validate(learner, dataset, plan, positive) if evaluate and plan else None)
        if evaluate and not quality:
            feedback.notice("There are too few rows to measure quality on held-out ones. Use --folds to try anyway.")
    click.echo(f"{model}\n\n{quality}" if quality else model)
    _save(model, output)


@click.command()
@options.source
@options.data
@click.option(
    "--algorithm",
    "-a",
    type=options.algorithms,
    multiple=True,
    default=["cart"],
    help="Repeat it to compare.",
)
@click.option("--grid", multiple=True, metavar="NAME=A,B,...", help="Values to try for a parameter. Default: sizes.")
@click.option("--metric", type=click.Choice(list(METRICS)), default="brier", show_default=True)
@click.option("--required", type=float, help="Pick the smallest model that reaches this, not one near the best.")
@options.model_output
@options.holding_out
@options.positive
@options.output_format
def tune(
    target: str,
    algorithm: tuple[str, ...],
    grid: tuple[str, ...],
    output: str | None,
    format_: str,
    **given: Any,
) -> None:
    """Try configurations on held-out rows, and keep the smallest that is good enough."""
    check_not_an_input(output, given["source"], given["db"])
    lists = {name.replace("-", "_"): values for name, _, values in (text.partition("=") for text in grid)}
    tried = {
        name: [options.parse_value(value) for value in values.split(",") if value] for name, values in lists.items()
    }
    with session(given) as (source, data):
        tuning = sqlsplit.tune([LEARNERS[name]() for name in algorithm], source, target, grid=tried or None, **data)
    print_table(tuning.results, format_)
    if format_ == "table":
        click.echo(f"\nChosen: {tuning.learner}\n{tuning.model}")
    _save(tuning.model, output)


def _take_plan(given: dict[str, Any]) -> Plan:
    return Plan(**{name: value for name in ("folds", "holdout", "seed") if (value := given.pop(name)) is not None})


def _save(model: Model, output: str | None) -> None:
    if output:
        model.save(output)
        click.echo(f"Saved the model to {output}", err=True)
