"""The package's `tree`, `segments` and `leaf`, in one dbt run on each database. Python works in DuckDB."""

from contextlib import ExitStack
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest

import sqlsplit
from tests.dbt import copies
from tests.dbt.project import run_project
from tests.dbt.shop import source
from tests.macros import tables

UNPRUNED = {
    "messy": {"max_depth": 6, "min_samples_leaf": 3},
    "amounts": {},
    "odd_names": {"exclude": ["n"], "categorical": ["a.b"]},
    "odd_values": {"max_depth": 12, "min_samples_leaf": 1},
    "typed": {"features": ["bigint", "date", "zoned", "enum"], "min_samples_leaf": 1},
}
MESSY = source("messy")
CALLS = {f"tree_{name}": f"tree({source(name)}, 'class', prune=none, **{own})" for name, own in UNPRUNED.items()} | {
    "pruned": f"tree({MESSY}, 'class', max_bins=16, min_samples_leaf=5)",
    "segments": "segments(ref('tree_odd_names'), positive=2)",
    "scored": f"predict(ref('tree_odd_names'), {source('odd_names')}, leaf=true)",
    "scored_plainly": f"predict(ref('pruned'), {MESSY})",
    "too_deep": f"tree({MESSY}, 'class', max_depth=31)",
    "misspelt": f"tree({MESSY}, 'class', exclude='smoth')",
}


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def built(request, tmp_path_factory):
    folder, output = tmp_path_factory.mktemp("training"), None
    files = {f"models/{name}.sql": f"{{{{ sqlsplit.{call} }}}}" for name, call in CALLS.items()}
    files["models/sources.yml"] = {"sources": [{"name": "main", "tables": [{"name": name} for name in UNPRUNED]}]}
    with ExitStack() as stack:
        with duckdb.connect(folder / "shop.duckdb") as con:
            tables.create_all(con)
            if request.param == "postgres":
                postgres, psycopg = request.getfixturevalue("postgres"), pytest.importorskip("psycopg")
                pytest.importorskip("dbt.adapters.postgres")
                with psycopg.connect(postgres.url, autocommit=True) as server:
                    server.execute("CREATE DATABASE training")
                server = stack.enter_context(psycopg.connect(postgres.url, dbname="training", autocommit=True))
                server.execute("CREATE SCHEMA main; SET search_path = main")
                for name in UNPRUNED:
                    copies.to_postgres(con, server, name)
                output = {"type": "postgres", "host": postgres.socket, "port": 5432, "user": postgres.user}
                output |= {"password": "", "dbname": "training", "schema": "main"}
        outcomes, con = run_project(folder, files, output), stack.enter_context(duckdb.connect(folder / "shop.duckdb"))
        failed = {name: outcome["message"] for name, outcome in outcomes.items() if outcome["status"] != "success"}
        assert failed.keys() == {"too_deep", "misspelt"}, failed
        yield SimpleNamespace(failed=failed, python=con, con=server if output else con)


@pytest.mark.parametrize("name", UNPRUNED)
def test_unpruned_it_equals_pythons(built, name):
    found = sqlsplit.load_table(f"tree_{name}", con=built.con)
    built.python.execute("DROP TABLE IF EXISTS found")
    sqlsplit.save_table(found, "found", con=built.python)
    tables.assert_grows_as_python("found", name, built.python, **UNPRUNED[name])


def test_pruned_and_binned_it_equals_the_duckdb_macros(built):
    sqlsplit.install_macros(built.python)
    expected = built.python.sql("FROM sqlsplit_tree('messy', 'class', max_bins := 16, min_samples_leaf := 5)")
    found = sqlsplit.load_table("pruned", con=built.con)
    assert found.n_leaves > 2
    pd.testing.assert_frame_equal(found.nodes(), sqlsplit.load_table(expected, con=built.python).nodes())


def test_each_segment_has_the_rows_of_its_leaf(built):
    expected = sqlsplit.load_table("tree_odd_names", con=built.con).segments(positive=2)
    found = built.con.execute('SELECT leaf, "rows", low, sql FROM segments ORDER BY capture, rate DESC').fetchall()
    assert [row[:2] for row in found] == list(zip(expected.leaf, expected["rows"], strict=True))
    assert [row[2] for row in found] == pytest.approx(expected.low.tolist())
    for leaf, rows, _, condition in found:
        query = f"SELECT leaf, count(*) FROM scored WHERE {condition} GROUP BY leaf"
        assert built.con.execute(query).fetchall() == [(leaf, rows)]


def test_mistakes_are_named(built):
    assert "max_depth must be a whole number from 1 to 30, not 31" in built.failed["too_deep"]
    assert "smoth" in built.failed["misspelt"]
