"""Options that several commands share."""

import json
from collections.abc import Callable
from functools import reduce
from typing import Any

import click

from sqlsplit.data.target import TASKS
from sqlsplit.learners.base import Learner
from sqlsplit.learners.catalogue import LEARNERS

Decorator = Callable[[Any], Any]


def _all(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def parse_value(text: str) -> Any:
    """A number, JSON, `none`, or else the text itself."""
    try:
        return None if text.lower() == "none" else json.loads(text)
    except ValueError:
        return text


def _names(flag: str, purpose: str) -> Decorator:
    return click.option(flag, multiple=True, metavar="COLUMNS", help=f"{purpose} Repeat it, or use commas.")


file_reading = _all(
    click.option("--skip", type=int, metavar="N", help="File: skip N lines above the header."),
    click.option("--skip-units", type=int, metavar="N", help="File: skip N rows below the header."),
    click.option("--skip-footer", type=int, metavar="N", help="File: skip the last N rows."),
    click.option("--header/--no-header", default=None, help="File: whether the first line names the columns."),
    click.option("--names", metavar="A,B,...", help="File: use these column names."),
    click.option("--delimiter", metavar="MARK", help="File: the separator, or `tab`. Default: detected."),
    click.option("--quote", metavar="MARK", help="File: the quote character, or '' for none."),
    click.option("--pad-rows", is_flag=True, default=None, help="File: fill short rows with missing values."),
    click.option("--encoding", metavar="NAME", help="File: such as cp1252 or utf-16. Default: UTF-8."),
    click.option("--sheet", metavar="NAME", help="File: the workbook's sheet. Default: the first."),
    click.option("--decimal", metavar="MARK", help="File: the decimal mark."),
    click.option("--thousands", metavar="MARK", help="File: the thousands separator."),
    click.option("--strip", multiple=True, metavar="UNIT", help="File: take this unit off numbers. Repeat it."),
    click.option("--accounting", is_flag=True, default=None, help="File: read (5) and 5- as negative."),
    click.option("--date-format", metavar="FORMAT", help="File: such as %d/%m/%Y."),
    click.option("--missing", multiple=True, metavar="VALUE", help="File: a mark for missing values. Repeat it."),
    _names("--text", "File: keep these columns as text."),
)

source = _all(
    click.argument("source", required=False),
    click.option(
        "--db", metavar="FILE|URL", help="A DuckDB file, md:..., or the URL of PostgreSQL, Trino, ClickHouse or Spark."
    ),
    click.option("--where", metavar="CONDITION", help="Use only the rows that meet this SQL condition."),
    click.option("--query", metavar="SELECT", help="Use this query's rows. It may read SOURCE as `source`."),
    click.option("--show-sql", is_flag=True, help="Print each statement to standard error as it runs."),
)

weights = _all(
    click.option("--weight", metavar="COLUMN", help="Relative importances of the rows."),
    click.option("--frequency", metavar="COLUMN", help="Counts: 3 acts as three copies of the row."),
    click.option("--exposure", metavar="COLUMN", help="What a count grows with, such as the years insured."),
    click.option("--local", is_flag=True, default=None, help="Bring the columns from --db, and work on them here."),
)

data = _all(
    click.option("--target", "-t", required=True, metavar="COLUMN", help="The column to predict."),
    click.option("--task", type=click.Choice(TASKS), help="Whether the target holds classes or numbers."),
    _names("--features", "Learn from these columns only."),
    _names("--exclude", "Leave these columns out."),
    _names("--categorical", "Treat these columns as categories, whatever they hold."),
    weights,
)

holding_out = _all(
    click.option("--folds", metavar="N|COLUMN", type=parse_value, help="Cross-validate in N folds, or by a column."),
    click.option("--holdout", metavar="SHARE", type=float, help="Test on this share of the rows instead."),
    click.option(
        "--group", metavar="COLUMN", help="Hold out rows with the same value together. `none` looks for no key."
    ),
    click.option(
        "--time", metavar="COLUMN", help="Test on rows that come later by this column. `none` looks for no date."
    ),
    click.option("--seed", type=int, default=0, help="Seeds the folds, a forest and boosting."),
)

positive = click.option("--positive", metavar="CLASS", help="The class that counts as positive. Default: the last.")
group_by = click.option("--group-by", multiple=True, metavar="COLUMN", help="Give figures for each group. Repeat it.")
cutoff = click.option("--cutoff", type=float, help="Predict the positive class from this probability up.")
output_format = click.option("--format", "format_", type=click.Choice(["table", "csv", "json"]), default="table")
model_output = click.option("--output", "-o", metavar="FILE", help="Save the model here, as JSON.")

algorithms = click.Choice(list(LEARNERS), case_sensitive=False)

_PARAMETERS = {
    "max_depth": "The most tests on the way to a leaf.",
    "max_leaf_nodes": "The most leaves.",
    "min_samples_leaf": "The fewest rows in a leaf.",
    "min_samples_split": "The fewest rows in a node that is split.",
    "min_impurity_decrease": "The least weighted gain of a split.",
    "class_weight": "`balanced`, or JSON such as '{\"yes\": 5}'.",
    "max_bins": "Try thresholds between this many bins only, for speed.",
    "criterion": "gini, entropy, gain_ratio or deviance; for numbers, squared_error or poisson.",
    "prune": "auto, cost_complexity, error, mdl or none.",
    "ccp_alpha": "cart: the price of a leaf.",
    "smoothing": "cart: rows added to each leaf's probabilities.",
    "confidence": "c45, c50: lower values prune more.",
    "min_cases": "c45, c50: the fewest rows in two branches.",
    "trials": "c50: boosting rounds.",
    "costs": 'c50: JSON such as \'{"actual": {"predicted": 5}}\'.',
    "n_trees": "forest, boosting: the number of trees.",
    "learning_rate": "boosting: the share of its step that each tree takes.",
    "monotone": "boosting: JSON such as '{\"income\": -1}'.",
    "max_features": "forest: the features that each node may choose from.",
}
_SWITCHES = {
    "rules": "c50: turn the tree into a set of rules.",
    "winnow": "c50: first drop the features that do not help.",
}

parameters = _all(
    *(click.option(f"--{name.replace('_', '-')}", metavar="VALUE", help=text) for name, text in _PARAMETERS.items()),
    *(click.option(f"--{name}", is_flag=True, help=text) for name, text in _SWITCHES.items()),
)


def take_learner(algorithm: str, given: dict[str, Any]) -> Learner:
    """The learner with those of its parameters that are among the given options, which it removes."""
    texts = {name: given.pop(name, None) for name in _PARAMETERS}
    chosen = {name: parse_value(text) for name, text in texts.items() if text is not None}
    chosen |= {name: True for name in _SWITCHES if given.pop(name)}
    return new_learner(algorithm, given["seed"], **chosen)


def new_learner(algorithm: str, seed: int, **parameters: Any) -> Learner:
    learner = LEARNERS[algorithm]
    return learner(**(parameters | {"seed": seed} if hasattr(learner, "seed") else parameters))
