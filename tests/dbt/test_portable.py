"""The macros for other adapters, in one run of dbt-trino. Python works out its own answers in DuckDB."""

import os
import re
from dataclasses import replace
from types import SimpleNamespace

import duckdb
import pandas as pd
import pytest
from msgspec import structs
from sklearn.metrics import roc_auc_score

import sqlsplit
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature
from tests.backends.warehouses import Trino
from tests.dbt.project import run_project
from tests.model.by_hand import CLASSES, CLASSIFIERS, NUMBER, REGRESSORS, model_of, part, stump, valued

ROWS = """
    SELECT range AS id, 'v' || nullif(range % 50, 4) AS node, range % 3 AS y, CAST(range % 2 AS DOUBLE) AS even,
        CASE range % 11 WHEN 0 THEN NULL WHEN 1 THEN 'nan' ELSE range % 7 / 10 + range % 2 / 5 END::DOUBLE AS score,
        CASE WHEN range % 5 > 0 THEN range % 4 = 0 END AS "a ""flag"" too",
        TIMESTAMP '2024-01-01' + to_microseconds(range * 300) AS moment,
        DATE '2024-01-01' + CAST(range % 9 AS INT) AS day,
        TIMESTAMPTZ '2024-01-01 00:00:00+00' + to_hours(range) AS zoned, 9007199254740992 + range % 3 AS big
    FROM range(100)"""
FLAG = 'a "flag" too'
TESTS = {
    Feature("score", "DOUBLE", True): {"threshold": 0.3, "missing": 0},
    Feature("moment", "TIMESTAMP", True): {"threshold": "2024-01-01 00:00:00.0006"},
    Feature("big", "BIGINT", True): {"threshold": "9007199254740993"},
    Feature("y", "INTEGER", False): {"groups": (("1",), ("0",))},
    Feature("even", "DOUBLE", False): {"groups": (("0.0",), ("1.0",))},
    Feature("day", "DATE", False): {"groups": (("2024-01-03",), ()), "unseen": 1},
    Feature(FLAG, "BOOLEAN", False): {"groups": (("true",), ("false",)), "missing": 0},
    part("hour", Feature("zoned", "TIMESTAMP WITH TIME ZONE", True)): {"threshold": 7.5},
    part("weekday", Feature("day", "DATE", True)): {"groups": (("1", "7"), ()), "unseen": 1},
}
STUMPS = [structs.replace(stump(0, 0.0, 2.0**n), split=Split(n, **test)) for n, test in enumerate(TESTS.values())]
TWO_CLASSES = Node((12, 1), 13, Split(1, groups=(("v1", "v7"), ("v2",))), [Node((3, 1), 4), Node((9, 0), 9)])
MODELS = {
    "types": (model_of(*STUMPS, target=NUMBER, features=tuple(TESTS)), {}),
    "one_tree": (
        model_of(TWO_CLASSES, target=replace(CLASSES, categories=("a", "b'"))),
        {"cutoff": 0.2, "positive": "b'", "prefix": "new "},
    ),
    "spreading": (model_of(valued(), valued(90.0), spreads=True), {}),
    "ranks": (CLASSIFIERS["ranks"], {}),
    "softmax": (CLASSIFIERS["softmax"], {}),
    "exposed": (REGRESSORS["one tree"], {"leaf": True}),
}

GIVEN = "source('default', 'given')"
CALLS = {
    "area": f"auc({GIVEN}, 'even', 'score', positive=0, group_by=[{FLAG!r}])",
    "curve": f"roc({GIVEN}, {FLAG!r}, 'score')",
    "pairs": f"confusion({GIVEN}, 'y', 'score', group_by='even')",
    **{name: f"predict(source('default', 'model_{name}'), {GIVEN}, **{own})" for name, (_, own) in MODELS.items()},
}
MISTAKES = {
    "unclear": (f"auc({GIVEN}, 'y', 'score')", "y has more than two classes. Say which is positive"),
    "unknown": (f"auc({GIVEN}, 'y', 'score', positive='x')", "There is no class x"),
    "words": (f"roc({GIVEN}, 'even', 'node')", "The score column node must hold numbers"),
    "of_another_type": (
        "predict(source('default', 'model_ranks'), source('default', 'retyped'))",
        "learned node as VARCHAR, but here it is integer",
    ),
    "ranked": (f"rank({GIVEN}, 'y')", "rank needs DuckDB or PostgreSQL, and this is trino"),
}


@pytest.fixture(scope="module")
def on_trino(tmp_path_factory, trino_server):
    if not os.environ.get("CI"):
        pytest.importorskip("dbt.adapters.trino")
    warehouse = Trino(trino_server.connect(timezone="Europe/Paris"))
    sources = [warehouse.put(ROWS, "given"), warehouse.put("SELECT 1 AS id, 1 AS node", "retyped")]
    for name, (model, _) in MODELS.items():
        sqlsplit.save_table(model, f"model_{name}", con=warehouse.con)
        sources.append(f"model_{name}")
    calls = CALLS | {name: call for name, (call, _) in MISTAKES.items()}
    files = {f"models/{name}.sql": f"{{{{ sqlsplit.{call} }}}}" for name, call in calls.items()}
    arguments = {"actual": "even", "score": "score", "at_least": 0.99}
    poor = {"sqlsplit.minimum_auc": {"name": "poor", "arguments": arguments, "config": {"severity": "warn"}}}
    tables = [{"name": name, "data_tests": [poor] * (name == "given")} for name in sources]
    files["models/sources.yml"] = {"sources": [{"name": "default", "tables": tables}]}
    output = {"type": "trino", "method": "none", "host": "127.0.0.1", "port": trino_server.port, "user": "test"}
    output |= {"database": "memory", "schema": "built", "timezone": "Asia/Tokyo"}
    outcomes = run_project(tmp_path_factory.mktemp("portable"), files, output)
    with warehouse.con:
        yield SimpleNamespace(outcomes=outcomes, read=lambda name: warehouse.query(f"SELECT * FROM built.{name}"))


def test_only_the_mistakes_fail(on_trino):
    failed = {name: result["message"] for name, result in on_trino.outcomes.items() if result["status"] == "error"}
    assert failed.keys() == MISTAKES.keys(), failed
    for name, (_, message) in MISTAKES.items():
        assert re.search(message, failed[name])
    assert on_trino.outcomes["poor"]["failures"] == 1


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_as_python(on_trino, name):
    model, options = MODELS[name]
    found, wanted = on_trino.read(name), model.predict(duckdb.sql(ROWS), **options).order("id").df()
    wanted = wanted.drop(columns="rule", errors="ignore")
    assert list(found) == list(wanted)
    added = list(wanted)[len(duckdb.sql(ROWS).columns) :]
    found = found.sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(found[added], wanted[added], check_dtype=False, rtol=1e-12, atol=1e-12)


def test_each_group_has_its_own_area(on_trino):
    rows = duckdb.sql(ROWS).df().dropna(subset="score")
    found = dict(on_trino.read("area").astype(object).itertuples(index=False))
    for flag, group in [(False, rows[rows[FLAG].eq(False).fillna(False)]), (None, rows[rows[FLAG].isna()])]:
        assert found[flag] == pytest.approx(roc_auc_score(group.even == 0, group.score))
    assert pd.isna(found[True])  # Its rows have one class.


def test_the_curve_and_the_pairs_are_those_of_duckdb(on_trino, con):
    con.execute(f"CREATE TABLE given AS {ROWS}")
    sqlsplit.install_macros(con)
    curve = on_trino.read("curve").sort_values("threshold", ascending=False, ignore_index=True)
    pd.testing.assert_frame_equal(curve, con.sql(f"FROM sqlsplit_roc('given', '{FLAG}', 'score')").df())
    wanted = con.sql("""
        SELECT even, y AS actual, nullif(score, 'nan') AS predicted, count(*) AS "rows"
        FROM given GROUP BY ALL ORDER BY ALL""").df()
    pd.testing.assert_frame_equal(on_trino.read("pairs").sort_values(list(wanted), ignore_index=True), wanted)
