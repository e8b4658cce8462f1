"""sqlsplit's side. Each function does its timed work inside `with clock`, and returns its quality or None.

The quality is an accuracy, R² for a numeric target, log loss for boosting, or the information value of all the
features together.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import pandas as pd

import sqlsplit
from tests import reference
from tests.dbt import project


def fit(data, clock, **parameters):
    return accuracy(data, _fitted(data, clock, **parameters))


def boosting(data, clock, **parameters):
    return _fitted(data, clock, learner="GradientBoosting", **parameters).evaluate(data.test).log_loss


def _fitted(data, clock, learner="CART", source="parquet", memory_limit=None, **parameters):
    task = "classification" if data.classes > 2 else None
    with tempfile.TemporaryDirectory() as spill:
        config = {"temp_directory": spill} | ({"memory_limit": memory_limit} if memory_limit else {})
        con, rows = duckdb.connect(config=config), data.train
        con.execute("SET enable_progress_bar = false")
        if source == "table":
            con.read_parquet(data.train).create(rows := "train")
        with clock:
            rows = pd.read_parquet(rows) if source == "pandas" else rows
            return getattr(sqlsplit, learner)(**parameters).fit(rows, "y", task=task, con=con)


def fit_classes(data, clock, **parameters):
    return fit(data.with_classes, clock, **parameters)


def accuracy(data, model):
    evaluation = model.evaluate(duckdb.read_parquet(data.test).limit(50_000))
    return evaluation.accuracy if model.classes else evaluation.r2


def predict(data, clock, learner="CART", **parameters):
    model = getattr(sqlsplit, learner)(**parameters).fit(data.test, "y")
    with clock:
        model.predict(data.train).aggregate("sum(prediction), sum(probability_1)").fetchall()


def rank(data, clock):
    with clock:
        sqlsplit.rank(data.train, "y")


def information_value(data, clock):
    with clock:
        return sqlsplit.rank(data.train, "y", by="information_value").information_value.sum()


def rank_macro(data, clock):
    with clock:
        con = duckdb.connect()
        con.execute("SET enable_progress_bar = false")
        sqlsplit.install_macros(con)
        con.sql(f"FROM sqlsplit_rank('{data.train}', 'y')").df()


def tree_macro(data, clock, **parameters):
    con = duckdb.connect()
    con.execute("SET enable_progress_bar = false")
    sqlsplit.install_macros(con)
    options = "".join(f", {name} := {value}" for name, value in parameters.items())
    with clock:
        con.execute(f"CREATE TABLE model AS FROM sqlsplit_tree('{data.train}', 'y'{options})")
    return accuracy(data, sqlsplit.load_table("model", con=con))


def rank_dbt(data, clock):
    """The model's own time, without dbt's start-up."""
    with tempfile.TemporaryDirectory() as name:
        model = f"""{{{{ sqlsplit.rank("'{Path(data.train).resolve()}'", 'y') }}}}"""
        project.write_project(
            folder := Path(name), {"local": str(reference.ROOT / "sql")}, {"models/ranking.sql": model}
        )
        project.dbt(folder, "deps")
        with clock:
            project.dbt(folder, "run")
        clock.seconds = project.results(folder)["ranking"]["execution_time"]


def auc(data, clock):
    with clock:
        return sqlsplit.auc(data.train, "y", "x1")


def tune(data, clock):
    with clock:
        tuning = sqlsplit.tune(sqlsplit.CART(prune=None), data.train, "y", grid={"max_depth": range(1, 11)})
    return tuning.model.evaluate(data.test).accuracy


def command(data, clock, *, adult=False, options=()):
    rows = [reference.path("adult"), "-t", "class", "--exclude", "fold"] if adult else [data.train, "-t", "y"]
    with clock:
        subprocess.run([sys.executable, "-m", "sqlsplit", "fit", *rows, *options], check=True, capture_output=True)
