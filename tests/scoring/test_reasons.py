"""Reasons, and the contributions behind them, on random models of every kind."""

import math
import random
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pytest

from sqlsplit import C50, SqlsplitError
from sqlsplit.backends import DIALECTS
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring import inline
from sqlsplit.scoring.reasons import Reasons
from sqlsplit.scoring.scorer import score
from sqlsplit.sql import qualified
from tests.model.by_hand import CLASSES, NUMBER, adding, model_of, part, ranked
from tests.scoring import oracle
from tests.synthetic import messy

KIND, DAY = Feature("it's a kind", "VARCHAR", False), Feature("day", "DATE", True)
FEATURES = (
    Feature("x", "DOUBLE", True),
    Feature("z", "DOUBLE", True),
    KIND,
    ranked(Feature("code", "VARCHAR", False), "cabd", 2.5),
    part("month", DAY),
    part("weekday", DAY),
)
TWO = Feature("y", "VARCHAR", False, ("a", "b"))
ROWS = """
    SELECT range AS id, nullif(hash(range, 1) % 9, 0)::DOUBLE / 2 AS x, nullif(hash(range, 2) % 5, 0)::DOUBLE AS z,
        ['a', 'b', 'c', 'new', NULL][(hash(range, 3) % 5)::INT + 1] AS "it's a kind",
        ['a', 'b', 'c', 'd', 'new', NULL][(hash(range, 4) % 6)::INT + 1] AS code,
        DATE '2024-01-01' + (hash(range, 5) % 90)::INT AS day
    FROM range(40)"""


def random_tree(chance, classes, depth=3):
    if not depth or (depth < 3 and chance.random() < 0.2):
        counts = tuple(chance.uniform(1, 9) for _ in range(classes or 1))
        return Node(counts, sum(counts), value=None if classes else (chance.uniform(-5, 5),))
    feature = chance.randrange(len(FEATURES))
    if FEATURES[feature].ordered:
        split = Split(feature, chance.randint(1, 3) + 0.25, missing=chance.choice([None, 0, 1]))
    else:
        split = Split(feature, groups=(("a",), ("b",), ("c",)) if FEATURES[feature] is KIND else (("1",), ("2", "3")))
    children = [random_tree(chance, classes, depth - 1) for _ in range(split.known_branches)]
    counts = tuple(map(sum, zip(*(child.counts for child in children), strict=True)))
    return Node(counts, sum(counts), split, children, value=None if classes else (chance.uniform(-5, 5),))


def random_model(kind, seed=0):
    chance = random.Random(f"{kind}{seed}")

    def trees(count, classes):
        return [random_tree(chance, classes) for _ in range(count)]

    common = {"features": FEATURES}
    return {
        "tree": lambda: model_of(*trees(1, 3), smoothing=1.0, **common),
        "spreading tree": lambda: model_of(*trees(1, 2), target=TWO, spreads=True, **common),
        "forest": lambda: model_of(*trees(3, 3), votes=(1.0, 0.5, 2.0), **common),
        "forest of numbers": lambda: model_of(*trees(3, 0), target=NUMBER, **common),
        "logit": lambda: adding(trees(3, 0), "logit", (0.3,), (0,) * 3, target=TWO, positive=0, **common),
        "softmax": lambda: adding(trees(4, 0), "softmax", (0.0, 0.2, -0.1), (0, 1, 2, 1), target=CLASSES, **common),
        "log": lambda: adding(trees(3, 0), "log", (0.3,), (0,) * 3, target=NUMBER, **common),
    }[kind]()


KINDS = ["tree", "spreading tree", "forest", "forest of numbers", "logit", "softmax", "log"]


def records():
    rows = duckdb.sql(ROWS)
    return [dict(zip(rows.columns, row, strict=True)) for row in rows.fetchall()]


def expected_reasons(model, count, positive=None):
    found = []
    for row in records():
        label = positive if positive is not None else model.focus if model.labels else 0
        label = int(np.argmax(oracle.probabilities(model, row))) if label is None else label
        parts = sorted(oracle.contributions(model, row, label).items(), key=lambda pair: -pair[1])
        found.append(([name for name, amount in parts if amount > 1e-9] + [None] * count)[:count])
    return found


def reasons_in(table):
    found = table.sort_values("id").filter(like="reason_").astype(object)
    return found.where(found.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS[1:])
def test_contributions_add_up_to_the_score(con, kind, seed):
    model, dialect = random_model(kind, seed)._ensemble, DIALECTS["duckdb"]
    con.execute(f"CREATE TABLE t AS {ROWS}")
    label = 1 if model.labels else 0
    query = score(model, qualified(["t"]), Reasons(model, label).sums(), dialect)
    total = con.sql(dialect.render(query)).df().filter(like="credit").sum(axis=1).to_numpy()
    if model.kind == "additive":
        place = label if model.link == "softmax" else 0
        roots = sum(tree.value[0] for tree, owner in zip(model.trees, model.adds_to, strict=True) if owner == place)
        found, scores = total + roots + model.base[place], [oracle.scores(model, row)[place] for row in records()]
    else:
        roots = [tree.value[0] if tree.value else tree.counts[label] / tree.weight for tree in model.trees]
        found = (total + np.dot(roots, model.votes)) / math.fsum(model.votes)
        scores = [oracle.probabilities(model, row)[1] if label else oracle.mean(model, row) for row in records()]
    assert found == pytest.approx(scores, abs=1e-11)


@pytest.mark.parametrize(
    ("kind", "positive"), [*((kind, None) for kind in KINDS), ("tree", 2), ("forest", 2), ("softmax", 1)]
)
def test_reasons_are_the_greatest_contributions(con, kind, positive):
    model = random_model(kind)
    chosen = None if positive is None else model.classes[positive]
    found = model.predict(con.sql(ROWS), con=con, reasons=3, positive=chosen).df()
    assert list(found)[-3:] == ["reason_1", "reason_2", "reason_3"]
    assert reasons_in(found) == expected_reasons(model._ensemble, 3, positive)


@pytest.mark.parametrize(("kind", "most_nodes"), [("tree", 2_000), ("tree", 0), ("softmax", 0)])
def test_exported_sql_gives_the_same_reasons(kind, most_nodes, monkeypatch):
    """More reasons than columns, on an engine that would copy each step's expression into the next."""
    monkeypatch.setattr(inline, "_MOST_NODES", most_nodes)
    model = random_model(kind)
    with closing(sqlite3.connect(":memory:")) as lite:
        duckdb.sql(f"SELECT * REPLACE (day::TEXT AS day) FROM ({ROWS})").df().to_sql("t", lite, index=False)
        found = pd.read_sql(model.to_sql("t", "sqlite", reasons=7, prefix="m_"), lite)
    assert reasons_in(found) == expected_reasons(model._ensemble, 7)


@pytest.mark.parametrize("trees", [1, 2])
def test_a_model_without_tests_has_no_reasons(con, trees):
    model = model_of(*(Node((1.0, 2.0, 3.0), 6.0) for _ in range(trees)))
    found = model.predict(con.sql("SELECT 1 AS id"), con=con, reasons=1).select("reason_1")
    assert (found.types, found.fetchall()) == (["VARCHAR"], [(None,)])


def test_mistakes_are_named():
    rows, model = duckdb.sql(ROWS).df(), random_model("tree")
    with pytest.raises(SqlsplitError, match="reasons must be a whole number"):
        model.predict(rows, reasons=True)
    with pytest.raises(SqlsplitError, match="already has a column 'reason_2'"):
        model.predict(rows.assign(reason_2=1), reasons=2)
    with pytest.raises(SqlsplitError, match="this model is a rule set"):
        C50(rules=True, max_depth=1).fit(messy(0), "label").to_sql("t", reasons=1)
