"""Another project, which installs the package from git. One dbt run serves all the tests."""

import shutil
import subprocess
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest

import sqlsplit
from sqlsplit.models.exports import as_dbt_model
from tests import reference
from tests.dbt.project import database, dbt, results, write_project
from tests.macros import tables
from tests.models import kinds


def source(name):
    return f"source('main', '{name}')"


MESSY, TYPED = source("messy"), source("typed")
CALLS = {
    "by_group": f"rank({MESSY}, 'class', group_by=['kind'])",
    "chosen": f"rank({source('odd_names')}, 'class', features={tables.NAMES[:9]}, exclude='n', categorical='select')",
    "entropy_by_group": f"entropy({MESSY}, 'class', group_by=['kind', 'coarse'])",
    "gini": f"gini({MESSY}, 'kind')",
    "auc_by_group": f"auc({MESSY}, 'class', 'smooth', positive=2, group_by='kind')",
    "roc": f"roc({TYPED}, 'class', 'infinite', positive=false)",
    "contingency": f"contingency({MESSY}, 'class', 'skewed')",
    "confusion": f"confusion({TYPED}, 'class', 'boolean')",
    "from_file": "rank(\"'rows.parquet'\", 'class')",
    "cut_off": f"predict({source('model_ordered_types')}, ref('passing'), 'new_', cutoff=0.31, positive=false)",
}
MISTAKES = {
    "klass": (f"rank({MESSY}, 'klass')", 'Column "klass" was selected but was not found'),
    "swapped": (f"predict({MESSY}, {source('model_cart')})", "is not a sqlsplit model"),
    "lacking": (f"predict({source('model_cart')}, {TYPED})", "which is a feature of the model"),
    "twice": (f"predict({source('model_cart')}, ref('scored_cart'))", "already has a column prediction"),
    "three": (f"predict({source('model_cart')}, {MESSY}, cutoff=0.5)", "A cutoff needs two classes"),
    "newer": (f"predict({source('newer')}, {MESSY})", "has format version 2"),
    "cut_short": (f"predict({source('cut_short')}, {MESSY})", "is damaged"),
    "odd_type": (f"predict({source('odd_type')}, {MESSY})", "is not a usable type"),
}
DAMAGE = {
    "newer": "SELECT * REPLACE (2 AS format_version) FROM model_cart",
    "cut_short": "FROM model_cart QUALIFY node < max(node) OVER ()",
    "odd_type": "SELECT * REPLACE (replace(model, 'DOUBLE', 'DOUBLE) --') AS model) FROM model_cart",
}
AUC = {"actual": "class", "score": "smooth", "positive": 2}
CHECKS = {
    "good_auc": ("messy", "minimum_auc", AUC | {"at_least": 0.6}, 0),
    "poor_auc": ("messy", "minimum_auc", AUC | {"at_least": 0.99}, 1),
    "undefined_auc": ("typed", "minimum_auc", {"actual": "constant", "score": "float", "at_least": 0}, 1),
    "no_leak": ("typed", "no_target_leakage", {"target": "class", "features": ["text_key", "float"]}, 0),
    "leak": ("leaky", "no_target_leakage", {"target": "class"}, 2),
}


def publish(folder):
    shutil.copytree(reference.ROOT / "sql", folder / "sql")
    git = ["git", "-C", str(folder), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-b", "released"], ["add", "."], ["commit", "-m", "Release"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    return {"git": folder.as_uri(), "subdirectory": "sql", "revision": "released"}


def sources(names):
    listed = {name: {"name": name, "data_tests": []} for name in names}
    for name, (table, test, arguments, _) in CHECKS.items():
        listed[table]["data_tests"].append({f"sqlsplit.{test}": {"name": name, "arguments": arguments}})
    return {"sources": [{"name": "main", "tables": list(listed.values())}]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with duckdb.connect(folder / "shop.duckdb") as con:
        ranked, models = tables.create_all(con), kinds.fit_all()
        con.execute(kinds.STRANGERS)
        for name, (model, _) in models.items():
            sqlsplit.save_table(model, f"model_{name}", con=con)
        leaky = "SELECT *, 'c' || class AS echo, CASE WHEN class THEN 1 END AS closed FROM typed"
        for name, query in (DAMAGE | {"leaky": leaky}).items():
            con.execute(f"CREATE TABLE {name} AS {query}")
        con.table("messy").to_parquet(str(folder / "rows.parquet"))
        names = [name for (name,) in con.sql("SHOW TABLES").fetchall()]

    calls = CALLS | {f"rank_{name}": f"rank({source(name)}, 'class')" for name in ranked}
    calls |= {f"scored_{n}": f"predict({source(f'model_{n}')}, {source(rows)})" for n, (_, rows) in models.items()}
    calls |= {name: call for name, (call, _) in MISTAKES.items()}
    files = {name: f"{{{{ sqlsplit.{call} }}}}" for name, call in calls.items()} | {
        "passing": f"{{{{ config(materialized='ephemeral') }}}} SELECT * FROM {{{{ {TYPED} }}}}",
        "values": f"SELECT * FROM {{{{ {source('odd_values')} }}}}",
        "exported": as_dbt_model(models["odd_values"][0], "values", "duckdb"),
    }
    files = {f"models/{name}.sql": text for name, text in files.items()} | {"models/sources.yml": sources(names)}
    write_project(folder, publish(tmp_path_factory.mktemp("repository")), files)
    dbt(folder, "deps")
    dbt(folder, "run", fails=True)
    outcomes = results(folder)
    dbt(folder, "test", fails=True)
    with database(folder) as con:
        yield SimpleNamespace(con=con, ranked=ranked, models=models, outcomes=outcomes | results(folder))


def test_only_the_mistakes_fail(built):
    failed = {name: result["message"] for name, result in built.outcomes.items() if result["status"] == "error"}
    assert failed.keys() == MISTAKES.keys(), failed
    for name, (_, message) in MISTAKES.items():
        assert message in failed[name]


def test_rank_equals_pythons(built):
    con = built.con
    for name in built.ranked:
        tables.assert_ranks_as_python(con.table(f"rank_{name}").df(), name, con)
    tables.assert_ranks_as_python(con.table("from_file").df(), "messy", con)
    options = {"features": tables.NAMES[:9], "exclude": ["n"], "categorical": ["select"]}
    tables.assert_ranks_as_python(con.table("chosen").df(), "odd_names", con, **options)


def test_each_group_is_measured_as_if_alone(built):
    con = built.con
    kinds_seen = con.sql("SELECT DISTINCT kind FROM messy").fetchall()
    assert (None,) in kinds_seen
    for (kind,) in kinds_seen:
        within = f"kind IS NOT DISTINCT FROM {repr(kind) if kind else 'NULL'}"
        rows = con.table("messy").filter(within)
        tables.assert_ranks_as_python(con.table("by_group").filter(within).df(), rows, con, exclude=["kind"])
        area = sqlsplit.auc(rows, "class", "smooth", positive=2)
        assert con.table("auc_by_group").filter(within).fetchall() == [(kind, pytest.approx(area, abs=1e-9))]
    expected = con.sql("SELECT kind, coarse, entropy(class) AS entropy FROM messy GROUP BY ALL ORDER BY ALL").df()
    pd.testing.assert_frame_equal(con.table("entropy_by_group").df(), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("gini", "'messy', 'kind'"),
        ("roc", "'typed', 'class', 'infinite', positive := false"),
        ("contingency", "'messy', 'class', 'skewed'"),
        ("confusion", "'typed', 'class', 'boolean'"),
    ],
)
def test_the_other_measures_equal_the_plain_macros(built, name, arguments):
    sqlsplit.install_macros(built.con)
    expected = built.con.sql(f"FROM sqlsplit_{name}({arguments})").df()
    pd.testing.assert_frame_equal(built.con.table(name).df(), expected, rtol=0, atol=1e-9)


def test_every_kind_of_model_predicts_as_in_python(built):
    for name, (model, rows) in built.models.items():
        # Python's own query rounds the tiny vote of a rule set's default.
        kinds.assert_same_scores(built.con.table(f"scored_{name}"), model.predict(rows, con=built.con))


def test_a_cutoff_and_a_prefix_on_an_ephemeral_model(built):
    model, rows = built.models["ordered_types"]
    expected = model.predict(rows, con=built.con, prefix="new_", cutoff=0.31, positive=False)
    kinds.assert_same_scores(built.con.table("cut_off"), expected)


def test_an_exported_model_keeps_values_that_look_like_jinja(built):
    scored = built.con.table("exported").df()
    assert scored.prediction.tolist() == scored["class"].tolist() == ["none", *tables.VALUES[::-1]]


def test_the_generic_tests_fail_when_they_should(built):
    assert {name: built.outcomes[name]["failures"] for name in CHECKS} == {n: c[-1] for n, c in CHECKS.items()}
