"""The package on each database. PostgreSQL's results are copied to DuckDB, where Python works out its own."""

import os
import re
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import sqlsplit
from tests.dbt import copies, shop
from tests.dbt.project import database
from tests.dbt.shop import CHECKS, MISTAKES, source
from tests.macros import tables
from tests.model import kinds

LONG = "é" * 40
ONLY_POSTGRES = f"""
    CREATE DOMAIN amount AS numeric;
    CREATE MATERIALIZED VIEW native AS
    SELECT CAST(CASE WHEN k = 0 THEN 'NaN' ELSE round(k % 4, i % 3) END AS amount) AS scales,
        CASE WHEN k > 5 THEN INTERVAL '1 year' ELSE INTERVAL '362 days' END AS span,
        CASE WHEN k > 5 THEN INTERVAL '1 day' ELSE INTERVAL '24 hours' END AS same_span,
        CAST(CASE WHEN k > 5 THEN 'infinity' ELSE '2024-01-01' END AS date) AS endless,
        CASE WHEN k > 5 THEN 0.1 ELSE 0.0999999999999999999999 END AS close,
        CAST(CASE WHEN k > 5 THEN '5e-324' ELSE '0' END AS float8) AS tiny,
        CAST(CASE WHEN k > 5 THEN '-0' ELSE '0' END AS float8) AS zero,
        CAST(k % 2 AS char(3)) AS padded, to_json(k) AS document, k AS "{LONG}",
        round(CAST(k > 5 AS int), i % 2) AS class
    FROM (SELECT i, i % 12 AS k FROM generate_series(1, 120) AS i) AS numbers"""
TRAINED_THERE = {
    "own_numbers": (kinds.TEXTBOOK, "messy", {}),
    "own_categories": (sqlsplit.ID3(), "typed", {"features": ["float", "zoned"], "categorical": ["float", "zoned"]}),
}
WIDE = ", ".join(f"CAST(hash(range, {n}) % 3 AS {'TEXT' if n % 2 else 'INT'}) AS c{n}" for n in range(1599))


@pytest.fixture(scope="module")
def on_duckdb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    with duckdb.connect(folder / "shop.duckdb") as con:
        ranked, models = shop.create_sources(con)
        con.from_arrow(tables.write_hidden_nan(folder / "rows.parquet")).create("plainly_missing")
        sqlsplit.save_table(kinds.TEXTBOOK.fit("plainly_missing", "class", features="x", con=con), "model_x", con=con)
        sources = shop.table_names(con)
    file = "\"'rows.parquet'\""
    calls = {"ranked_file": f"rank({file}, 'class')", "scored_file": f"predict({source('model_x')}, {file})"}
    outcomes = shop.build(folder, tmp_path_factory.mktemp("repository"), sources, ranked, models, calls)
    with database(folder) as con:
        yield SimpleNamespace(con=con, ranked=ranked, models=models, outcomes=outcomes, is_native=True)


@pytest.fixture(scope="module")
def on_postgres(tmp_path_factory, postgres):
    if not os.environ.get("CI"):
        pytest.importorskip("dbt.adapters.postgres")
    import psycopg

    with psycopg.connect(postgres.url, autocommit=True) as server:
        server.execute("CREATE DATABASE shop")
    with duckdb.connect() as con, psycopg.connect(postgres.url, dbname="shop", autocommit=True) as server:
        ranked, models = shop.create_sources(con)
        con.execute("UPDATE typed SET nanoseconds = date_trunc('microsecond', nanoseconds)")
        con.execute(f"CREATE TABLE wide AS SELECT {WIDE}, range % 2 AS class FROM range(40)")
        con.execute(
            f"""CREATE TABLE long_names AS SELECT range AS "{LONG}", '{LONG}' || range AS class FROM range(2)"""
        )
        sqlsplit.save_table(kinds.TEXTBOOK.fit("long_names", "class", con=con), "model_long", con=con)
        server.execute(f"CREATE SCHEMA main; SET search_path = main; {ONLY_POSTGRES}")
        for name in (sources := shop.table_names(con)):
            copies.to_postgres(con, server, name)
        for name, (learner, rows, options) in TRAINED_THERE.items():
            model = learner.fit(rows, "class", con=server, **options)
            sqlsplit.save_table(model, f"model_{name}", con=server)
            sources.append(f"model_{name}")
            models = models | {name: (model, rows)}
        calls = {
            "ranked_native": f"rank({source('native')}, 'class', exclude='{LONG}')",
            "spelt": f"rank({source('native')}, 'class', ['same_span', 'zero'], categorical=['same_span', 'zero'])",
            "ranked_wide": f"rank({source('wide')}, 'class')",
            "scored_long": f"predict({source('model_long')}, {source('long_names')})",
        }
        output = {"type": "postgres", "host": postgres.socket, "port": 5432, "user": postgres.user, "password": ""}
        output |= {"dbname": "shop", "schema": "built", "threads": 2}
        folders = tmp_path_factory.mktemp("shop"), tmp_path_factory.mktemp("repository")
        outcomes = shop.build(*folders, [*sources, "native"], ranked, models, calls, output)
        server.execute("SET search_path = built")
        for (name,) in server.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'built'").fetchall():
            copies.to_duckdb(server, con, name)
        yield SimpleNamespace(con=con, ranked=ranked, models=models, outcomes=outcomes, is_native=False)


@pytest.fixture(params=["on_duckdb", "on_postgres"])
def built(request):
    return request.getfixturevalue(request.param)


def assert_same_scores(built, name, expected):
    found = built.con.table(name)
    if not built.is_native:
        columns = zip(map(copies.quoted, expected.columns), expected.types, strict=True)
        assert found.columns == expected.columns
        found = found.select(", ".join(f"TRY_CAST({name} AS {type_}) AS {name}" for name, type_ in columns))
        found, expected = found.order("ALL"), expected.order("ALL")
    kinds.assert_same_scores(found, expected)


def test_only_the_mistakes_fail(built):
    failed = {name: result["message"] for name, result in built.outcomes.items() if result["status"] == "error"}
    assert failed.keys() == MISTAKES.keys(), failed
    for name, (_, message) in MISTAKES.items():
        assert re.search(message, failed[name])


def test_rank_equals_pythons(built):
    con = built.con
    for name in built.ranked:
        tables.assert_ranks_as_python(con.table(f"rank_{name}").df(), name, con)
    options = {"features": tables.DECLARED, "categorical": tables.DECLARED[:-1]}
    tables.assert_ranks_as_python(con.table("declared").df(), "typed", con, **options)
    options = {"features": tables.NAMES[:9], "exclude": ["n"], "categorical": ["select"]}
    tables.assert_ranks_as_python(con.table("chosen").df(), "odd_names", con, **options)


def test_thresholds_are_the_same_text(built):
    sqlsplit.install_macros(built.con)
    query = "SELECT feature, threshold_text FROM {} WHERE threshold IS NULL OR feature IN ('bigint', 'decimal')"
    found, expected = (
        dict(built.con.sql(query.format(rows)).fetchall()) for rows in ("rank_typed", "sqlsplit_rank('typed', 'class')")
    )
    # PostgreSQL prints an interval in days, and has no type for whole seconds.
    assert found.pop("interval") in (expected.pop("interval"), "4 days 04:00:00")
    assert found.pop("seconds").removesuffix(".5") == expected.pop("seconds")
    assert found == expected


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
    ("name", "call"),
    [
        ("gini", "gini('typed', 'infinite')"),
        ("roc", "roc('typed', 'class', 'infinite', positive := false)"),
        ("greater_by_code_point", "auc('typed', 'no_case', 'decimal', positive := 'a')"),
        ("contingency", "contingency('messy', 'class', 'skewed')"),
        ("means", "contingency('messy', 'class', 'skewed', task := 'regression')"),
        ("errors", "errors('messy', 'smooth', 'coarse')"),
        ("confusion", "confusion('typed', 'class', 'infinite')"),
    ],
)
def test_the_other_measures_equal_the_plain_macros(built, name, call):
    sqlsplit.install_macros(built.con)
    expected = built.con.sql(f"FROM sqlsplit_{call}").df()
    pd.testing.assert_frame_equal(built.con.table(name).df(), expected, rtol=0, atol=1e-9)


def test_every_kind_of_model_predicts_as_in_python(built):
    for name, (model, rows) in built.models.items():
        # Python's own query rounds the tiny vote of a rule set's default.
        assert_same_scores(built, f"scored_{name}", model.predict(rows, con=built.con))


def test_a_cutoff_and_a_prefix_on_an_ephemeral_model(built):
    model, rows = built.models["ordered_types"]
    expected = model.predict(rows, con=built.con, prefix="new_", cutoff=0.31, positive=False)
    assert_same_scores(built, "cut_off", expected)


def test_an_exported_model_keeps_values_that_look_like_jinja(built):
    scored = built.con.table("exported").df()
    assert scored.prediction.tolist() == scored["class"].tolist() == ["none", *tables.VALUES[::-1]]


def test_the_generic_tests_fail_when_they_should(built):
    assert {name: built.outcomes[name]["failures"] for name in CHECKS} == {n: c[-1] for n, c in CHECKS.items()}


def test_nan_is_seen_behind_parquet_statistics(on_duckdb):
    con = on_duckdb.con
    tables.assert_ranks_as_python(con.table("ranked_file").df(), "plainly_missing", con)
    scored = con.table("scored_file").df().dropna(subset="class")
    assert scored.x.isna().any()
    assert scored.prediction.tolist() == scored["class"].tolist()


def test_postgres_values_are_equal_and_ordered_as_postgres_has_them(on_postgres):
    found = on_postgres.con.table("ranked_native").df().set_index("feature")
    gains = {"span": 1, "endless": 1, "close": 1, "tiny": 1, "same_span": 0, "padded": 0, "zero": 0}
    assert on_postgres.con.table("spelt").df().gain.tolist() == [0, 0]
    assert found.gain.drop("scales").to_dict() == pytest.approx(gains)
    limits = {"span": "1 year", "endless": "2024-01-01", "close": "0.0999999999999999999999", "scales": "1.5"}
    assert found.threshold_text.dropna().to_dict() == limits | {"tiny": "0"}


def test_the_widest_table_that_postgres_holds(on_postgres):
    found, rows = on_postgres.con.table("ranked_wide").df().set_index("feature"), on_postgres.con.table("wide").df()
    assert len(found) == 1599
    for name in ("c1", "c799", "c1597"):
        assert found.mutual_information[name] == pytest.approx(mutual_info_score(rows[name], rows["class"]))
    best = max(mutual_info_score(rows.c1598 <= limit, rows["class"]) for limit in (0, 1))
    assert found.mutual_information["c1598"] == pytest.approx(best)


def test_names_that_postgres_cuts_stay_apart(on_postgres):
    scored = on_postgres.con.table("scored_long").df()
    assert scored.prediction.tolist() == scored["class"].tolist()
    assert scored.columns[-2:].tolist() == [f"probability_{LONG[:24]}_{place}" for place in (1, 2)]
