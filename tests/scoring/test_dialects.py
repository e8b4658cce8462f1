"""The SQL of every kind of model, run on every engine that can be had."""

import math
import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot

from sqlsplit import C45, C50, CART, ID3, Model, RandomForest, SqlsplitError
from sqlsplit.backends import DIALECTS
from sqlsplit.backends.duckdb.dialect import DuckDBDialect
from sqlsplit.model.positive import cutoff_of
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring import inline
from sqlsplit.scoring.predict import output_names, predict_query
from sqlsplit.sql import column, qualified
from sqlsplit.views import readable_sql
from tests.backends.databases import Database
from tests.model.by_hand import CLASSIFIERS, NUMBER, REGRESSORS, listing, model_of, stump
from tests.scoring import oracle

ODD = ["a,a", "O'Hara", "back\\slash", "", "NULL", "${x} {{ x }}", "line\nbreak", "100%", "é", "A,A", "Infinity"]


def awkward(rows, more_categories):
    """Missing and infinite values, many categories, and thresholds that a double cannot hold."""
    odd = ", ".join(sqlglot.exp.convert(text).sql("duckdb") for text in [*ODD, "new"])
    draws = ", ".join(f"CAST(hash(range, {rows}, '{name}') % 999983 AS INT) AS {name}" for name in "abcdef")
    return f"""
        SELECT id,
            CAST(CASE a % 13 WHEN 0 THEN NULL WHEN 1 THEN 'nan' WHEN 2 THEN '-inf' WHEN 3 THEN 'inf'
                ELSE CAST(a % 100 / 7 AS TEXT) END AS DOUBLE) AS "distance, km",
            CASE WHEN b % 9 > 0 THEN 'v' || b % {70 + more_categories} END AS node,
            CASE WHEN c % 7 > 0 THEN [{odd}][1 + c % {len(ODD) + more_categories}] END AS "select",
            CASE WHEN d % 7 > 0 THEN TIMESTAMP '2020-01-01' + to_milliseconds(d % 30 * 250) END AS source,
            CASE WHEN e % 17 > 0 THEN {2**53} + e % 10 END AS big,
            f % 2 = 0 AS flag,
            [{odd}][2 + (CAST(a % 100 > 50 AS INT) + CAST(b % 70 % 3 = 0 AS INT) + CAST(c % 11 < 4 AS INT)
                + CAST(d % 30 > 9 AS INT) + CAST(e % 10 > 4 AS INT) + f % 2) // 2 % 3] AS y
        FROM (SELECT range AS id, {draws} FROM range({rows}))"""


ROWS = f"FROM ({awkward(150, 1)}), range(2) SELECT COLUMNS(lambda name: name <> 'range')"
"""Each row twice."""


@cache
def fitted(learner, exclude=()):
    return learner.fit(duckdb.sql(awkward(600, 0)), "y", exclude=["id", *exclude])


def by_hand(trees, type_="BIGINT"):
    """A model over `id`."""
    model = fitted(CART(max_depth=1))._ensemble
    kind, features = "forest" if len(trees) > 1 else "tree", (Feature("id", type_, True),)
    return Model(replace(model, kind=kind, features=features, trees=tuple(trees), votes=(1.0,) * len(trees)))


def leaf(label):
    return Node(tuple(float(label % 3 == place) for place in range(3)), 1)


def chain(thresholds):
    """A tree whose classes take turns between the thresholds."""
    node = leaf(len(thresholds))
    for place, threshold in reversed(list(enumerate(thresholds))):
        node = Node((1, 1, 1), 3, Split(0, float(threshold)), [leaf(place), node])
    return node


SMALL = {
    "tree": lambda: fitted(CART(prune=None, max_depth=4), ("node",)),
    "spreading tree": lambda: fitted(C45(prune=None, max_depth=1), ("node",)),
    "few votes": lambda: fitted(RandomForest(n_trees=2, max_depth=2, out_of_bag=False), ("node",)),
    "most nested": lambda: by_hand([chain(range(inline._MOST_DEPTH))]),
}
LARGE = {
    "large tree": lambda: fitted(CART(prune=None)),
    "many branches": lambda: fitted(ID3(max_depth=3)),
    "boosted": lambda: fitted(C50(trials=2, prune=None, max_depth=4)),
    "rules": lambda: fitted(C50(rules=True, max_depth=3), ("node",)),
    "forest": lambda: fitted(RandomForest(n_trees=3, max_depth=6, out_of_bag=False)),
    "only roots": lambda: by_hand([leaf(0), leaf(1), leaf(1)]),
    "deep": lambda: by_hand([chain(range(-1400, 100))]),
    "stumps": lambda: by_hand([Node((1, 1, 1), 3, Split(0, n / 8), [leaf(n), leaf(n // 5)]) for n in range(1200)]),
}
MODELS = SMALL | LARGE


@cache
def expected(kind):
    return answers(oracle.probabilities, MODELS[kind]())


def check(kind, found):
    model, names = MODELS[kind](), [f"probability_{label}" for label in MODELS[kind]().classes]
    assert list(found) == [*duckdb.sql(ROWS).columns, "prediction", *names]
    found = found.sort_values("id")
    assert found[names].to_numpy(float) == pytest.approx(expected(kind), abs=1e-9)
    assert found.prediction.tolist() == [model.classes[best] for best in expected(kind).round(9).argmax(axis=1)]


def use_scorer(monkeypatch, name):
    """Makes `to_sql` write small models as it does larger ones."""
    if name != "readable":
        monkeypatch.setattr(readable_sql, "_MOST_LEAVES", 0)
    if name == "large":
        monkeypatch.setattr(inline, "_MOST_NODES", 0)


@pytest.fixture(params=MODELS)
def kind(request, monkeypatch):
    if request.param in LARGE:
        use_scorer(monkeypatch, "large")
    return request.param


class SQLite:
    dialect = "sqlite"

    def __init__(self, con):
        self.con = con

    def put(self, query):
        rows = duckdb.sql(query)
        self.con.execute("CREATE TABLE t (" + ", ".join(f'"{name}"' for name in rows.columns) + ")")
        values = [[str(value) if isinstance(value, date) else value for value in row] for row in rows.fetchall()]
        self.con.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(rows.columns))})", values)
        return "t"

    def query(self, statement):
        return pd.read_sql(statement, self.con)


@pytest.fixture(params=["duckdb", "duckdb recursing", "sqlite", "postgres", "spark"])
def database(request, tmp_path, monkeypatch):
    dialect, *recursing = request.param.split()
    if recursing:
        monkeypatch.setattr(DuckDBDialect, "most_joins", 0)
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as con:
            yield SQLite(con)
    else:
        fixture = {"duckdb": "con", "postgres": "pg", "spark": "spark"}[dialect]
        yield Database(dialect, request.getfixturevalue(fixture), tmp_path)


@pytest.fixture(params=["short", "large"])
def either_scorer(request, monkeypatch):
    use_scorer(monkeypatch, request.param)


def answers(oracle_of, model):
    rows = duckdb.sql(f"{ROWS} ORDER BY id")
    return np.array([oracle_of(model._ensemble, dict(zip(rows.columns, row, strict=True))) for row in rows.fetchall()])


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers_built_by_hand(database, either_scorer, name):
    found = database.query(CLASSIFIERS[name].to_sql(database.put(ROWS), database.dialect)).sort_values("id")
    wanted = answers(oracle.probabilities, CLASSIFIERS[name])
    assert found.filter(like="probability").to_numpy(float) == pytest.approx(wanted, abs=1e-12)
    assert found.prediction.tolist() == ["abc"[best] for best in wanted.round(9).argmax(axis=1)]


@pytest.mark.parametrize("type_", ["VARCHAR", "INTEGER"])
def test_a_split_may_list_very_many_categories(database, type_):
    """To search the list for each row would take billions of comparisons."""
    model = model_of(listing(map(str, range(0, 180_000, 2)), 0), features=(Feature("code", type_, False),))
    table = database.put(f"SELECT range AS id, CAST(range * 3 AS {type_}) AS code FROM range(70000)")
    scored = model.to_sql(table, database.dialect)
    found = database.query(f"SELECT id FROM ({scored}) AS scored WHERE prediction = 'b'")
    assert sorted(found.id) == list(range(0, 60_000, 2))


def test_a_rows_share_of_a_node_counts_unseen_categories(con):
    model, dialect = CLASSIFIERS["unseen"]._ensemble, DuckDBDialect()
    share = dialect.render(inline.share_reaching(model, model.trees[0].children[0], dialect))
    assert con.sql(f"SELECT {share} FROM unnest(['v1', 'new', NULL]) AS t (node)").fetchall() == [(0,), (1,), (1,)]


@pytest.mark.parametrize("name", ["unseen", "unseen among many"])
def test_settings_change_no_score(con, either_scorer, name):
    con.execute(f"CREATE TABLE t AS {ROWS} ORDER BY id")
    con.execute("SET integer_division = true; SET default_order = 'DESC'; SET default_collation = 'nocase'")
    found = con.sql(CLASSIFIERS[name].to_sql("t")).df().filter(like="probability")
    assert found.to_numpy() == pytest.approx(answers(oracle.probabilities, CLASSIFIERS[name]), abs=1e-12)


def regressed(database, model, table, **options):
    dialect, names = DIALECTS[database.dialect], output_names(model._ensemble, "")
    return database.query(dialect.render(predict_query(model._ensemble, qualified([table]), names, dialect, **options)))


@pytest.mark.parametrize(
    ("name", "exposed"), [*((name, False) for name in REGRESSORS), ("one tree", True), ("tiny", True)]
)
def test_regressors_built_by_hand(database, either_scorer, name, exposed):
    model = REGRESSORS[name]
    found = regressed(database, model, database.put(ROWS), exposure=column("id") if exposed else None).sort_values("id")
    assert list(found) == [*duckdb.sql(ROWS).columns, "prediction"]
    wanted = answers(oracle.mean, model) * (found.id.to_numpy() if exposed else 1)
    assert found.prediction.to_numpy() == pytest.approx(wanted, rel=1e-15, abs=0)


def test_a_mean_is_over_the_trees_that_count(con, tmp_path):
    database, model = (
        Database("duckdb", con, tmp_path),
        model_of(*(stump(9, v, v) for v in (1.0, 2.0, 6.0)), target=NUMBER),
    )
    found = regressed(database, model, database.put("SELECT range AS id FROM range(4)"), counts_if="tree >= source.id")
    assert found.to_numpy().tolist() == [[0, 3], [1, 4], [2, 6]]


def test_the_order_of_adding_changes_no_bit(con, tmp_path, monkeypatch):
    monkeypatch.setattr(inline, "_MOST_NODES", 0)
    database, trees = Database("duckdb", con, tmp_path), [stump(n, (-7.1) ** (n % 19), 1 / (n + 3)) for n in range(60)]
    table = database.put("SELECT range AS id FROM range(70)")
    first, second = (regressed(database, model_of(*order, target=NUMBER), table) for order in (trees, trees[::-1]))
    assert first.equals(second)


@pytest.mark.parametrize(("cutoff", "positive"), [(0.5, None), (None, 1)])
def test_a_number_takes_no_cutoff_or_positive_class(cutoff, positive):
    with pytest.raises(SqlsplitError, match="this model predicts a number"):
        cutoff_of(REGRESSORS["one tree"].classes, cutoff, positive)


def test_every_kind_of_model(database, kind):
    check(kind, database.query(MODELS[kind]().to_sql(database.put(ROWS), database.dialect)))


@pytest.mark.parametrize("scorer", ["readable", "short", "large"])
def test_thresholds_keep_their_precision(database, scorer, monkeypatch):
    use_scorer(monkeypatch, scorer)
    values = [-math.inf, 0.0, 5e-324, 0.1, 0.3, math.nextafter(0.3, 1), 1e308, 1.7e308, math.inf]
    model = by_hand([chain(values[:-1])], "DOUBLE")
    table = database.put(f"SELECT CAST(unnest({list(map(repr, values))}) AS DOUBLE) AS id")
    found = database.query(model.to_sql(table, database.dialect, leaf=True)).sort_values("id")
    assert list(found) == ["id", "prediction", *(f"probability_{label}" for label in model.classes), "leaf", "rule"]
    assert found.prediction.tolist() == [model.classes[place % 3] for place in range(len(values))]
    assert found[["leaf", "rule"]].to_numpy().tolist() == model.rules()[["leaf", "rule"]].to_numpy().tolist()


def test_threads_change_no_bit(con, monkeypatch):
    monkeypatch.setattr(inline, "_MOST_NODES", 0)
    # DuckDB gives a thread whole row groups, of 122,880 rows each.
    con.execute(f"CREATE TABLE t AS {awkward(260_000, 1)}")
    results = []
    for threads in (1, 4):
        con.execute(f"SET threads = {threads}")
        results.append(LARGE["boosted"]().predict("t", con=con).select("id, COLUMNS('probability')").df())
    pd.testing.assert_frame_equal(*results, check_exact=True)
    assert results[0]["id"].tolist() == list(range(260_000))


def test_lists_print_a_line_at_a_time():
    lines = LARGE["large tree"]().to_sql("t").splitlines()
    assert not [line for line in lines if re.fullmatch(r"\s*[0-9.e-]+,", line)]
