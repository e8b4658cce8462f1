"""The package's `predict` on columns of other types, on older model tables, and with a model's positive class."""

from contextlib import ExitStack
from dataclasses import replace

import duckdb
import pandas as pd
import pytest

import sqlsplit
from tests.dbt import copies
from tests.dbt.project import compiled, database
from tests.dbt.shop import source, table_names
from tests.model.by_hand import CLASSIFIERS, REGRESSORS
from tests.model.test_version1 import FOLDER
from tests.scoring.other_types import CASES, NOT_ON_SPARK
from tests.scoring.test_derived import ZONED, calendar_model, moments

EVERY = CASES | NOT_ON_SPARK
BY_HAND = {
    "dates": (calendar_model("DATE"), moments("DATE", ["'infinity'"])),
    "zoned": (calendar_model(ZONED), moments(ZONED, ["'infinity'"])),
    "ranks": (CLASSIFIERS["ranks"], CODES := "SELECT range AS id, 'v' || nullif(range, 4) AS node FROM range(150)"),
    "unseen": (CLASSIFIERS["unseen among many"], CODES),
    "exposed": (REGRESSORS["one tree"], CODES),
    "numbers": (REGRESSORS["near a billion"], CODES),
    **{name: ((CLASSIFIERS | REGRESSORS)[name], CODES) for name in ("logit", "softmax", "log")},
}
OLDER = ["cart", "c45", "rules", "forest"]


def create_sources(con):
    """Returns each call. A relation that is only a name, as an ephemeral model is, hides its types until it is read."""
    calls = {}
    for name, case in EVERY.items():
        sqlsplit.save_table(case.model(), f"model_{name}", con=con)
        con.execute(f"CREATE TABLE rows_{name} AS {case.rows()}")
        calls[f"table_{name}"] = f"{source(f'model_{name}')}, {source(f'rows_{name}')}"
        calls[f"name_{name}"] = f"{source(f'model_{name}')}, 'rows_{name}'"
    for name in OLDER:
        for table, file in {f"model_{name}": "tables", f"rows_{name}": "predictions"}.items():
            con.read_parquet(f"{FOLDER}/{file}.parquet").filter(f"name = '{name}'").select("* EXCLUDE (name)").create(
                table
            )
        calls[f"older_{name}"] = f"{source(f'model_{name}')}, {source(f'rows_{name}')}, prefix='new_'"
    for name, (model, rows) in BY_HAND.items():
        sqlsplit.save_table(model, f"built_{name}", con=con)
        con.execute(f"CREATE TABLE given_{name} AS {rows}")
        calls[f"by_hand_{name}"] = f"{source(f'built_{name}')}, {source(f'given_{name}')}"
    con.execute("CREATE TABLE loans AS SELECT range % 2 AS x, if(range % 8 = 0, 'bad', 'good') AS y FROM range(800)")
    fitted = sqlsplit.CART(prune=None).fit("loans", "y", con=con)
    sqlsplit.save_table(sqlsplit.Model(replace(fitted._ensemble, positive=0)), "model_loans", con=con)
    calls["remembered"] = f"{source('model_loans')}, {source('loans')}, cutoff=0.2"
    calls["overruled"] = f"{calls['remembered']}, positive='good'"
    return {name: f"predict({call})" for name, call in calls.items()}


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def fetch(request, tmp_path_factory):
    folder, output = tmp_path_factory.mktemp("scoring"), None
    with ExitStack() as stack:
        con = stack.enter_context(duckdb.connect(folder / "shop.duckdb"))
        calls = create_sources(con)
        sources = {"sources": [{"name": "main", "tables": [{"name": name} for name in table_names(con)]}]}
        if request.param == "postgres":
            postgres, psycopg = request.getfixturevalue("postgres"), pytest.importorskip("psycopg")
            pytest.importorskip("dbt.adapters.postgres")
            with psycopg.connect(postgres.url, autocommit=True) as server:
                server.execute("CREATE DATABASE scoring")
            server = stack.enter_context(psycopg.connect(postgres.url, dbname="scoring", autocommit=True))
            server.execute("CREATE SCHEMA main; SET search_path = main; SET jit = off")
            for name in table_names(con):
                copies.to_postgres(con, server, name)
            output = {"type": "postgres", "host": postgres.socket, "port": 5432, "user": postgres.user, "password": ""}
            output |= {"dbname": "scoring", "schema": "main"}
        con.close()
        queries = compiled(folder, calls, {"models/sources.yml": sources}, output)
        reader = server if output else stack.enter_context(database(folder))

        def fetch(columns, call, rest=""):
            return reader.execute(f"SELECT {columns} FROM ({queries[call]}) AS scored {rest}").fetchall()

        yield fetch


@pytest.mark.parametrize("given_as", ["table", "name"])
@pytest.mark.parametrize("name", EVERY)
def test_a_column_is_matched_or_refused_by_name(fetch, name, given_as):
    query = "string_agg(prediction, '' ORDER BY id)", f"{given_as}_{name}"
    if expected := EVERY[name].expected:
        assert fetch(*query) == [(expected,)]
    else:
        with pytest.raises(Exception, match=r"learned x as [A-Z]+.*here it is \w+.*Convert the column"):
            fetch(*query)


@pytest.mark.parametrize("name", OLDER)
def test_a_table_of_format_version_1_predicts_as_it_did(fetch, name):
    found = pd.DataFrame(
        fetch(f"prediction, new_prediction, (SELECT max(format_version) FROM model_{name})", f"older_{name}")
    )
    assert found[0].tolist() == found[1].tolist()
    assert set(found[2]) == {1}


@pytest.mark.parametrize("name", BY_HAND)
def test_derived_features_and_numbers_score_as_in_python(fetch, name):
    model, rows = BY_HAND[name]
    column = "probability_a" if model.classes else "prediction"
    expected = model.predict(duckdb.sql(rows)).select(column).df()[column].tolist()
    assert [value for (value,) in fetch(column, f"by_hand_{name}", "ORDER BY id")] == pytest.approx(expected, rel=1e-13)


def test_a_cutoff_is_for_the_models_own_positive_class(fetch):
    assert fetch("DISTINCT x, prediction", "remembered", "ORDER BY x") == [(0, "bad"), (1, "good")]
    assert fetch("DISTINCT x, prediction", "overruled", "ORDER BY x") == [(0, "good"), (1, "good")]
