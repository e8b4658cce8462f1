"""Exports for the warehouses, run on Trino, ClickHouse and ZetaSQL, and compared with `predict` in DuckDB."""

import io
import math
from dataclasses import replace

import duckdb
import pandas as pd
import pytest
from msgspec import structs

import sqlsplit
from sqlsplit.backends import DIALECTS
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature
from tests.backends.warehouses import WAREHOUSES, Trino
from tests.model.by_hand import CLASSES, CLASSIFIERS, NUMBER, REGRESSORS, listing, model_of, stump
from tests.scoring.test_derived import ZONED, calendar_model, moments
from tests.scoring.test_dialects import LARGE, SMALL, awkward, by_hand, chain, leaf, use_scorer

ROWS = f"FROM ({awkward(100, 1)}) WHERE id % 4 = 0"
_tables = {}


@pytest.fixture(params=WAREHOUSES)
def warehouse(request):
    return WAREHOUSES[request.param](request.getfixturevalue(request.param))


@pytest.fixture(params=["trino", "clickhouse"])
def compiling(request):
    """The engines whose own limits are met here. ZetaSQL has none of BigQuery's."""
    return WAREHOUSES[request.param](request.getfixturevalue(request.param))


def check(warehouse, model, rows=ROWS, model_table=None, **options):
    if (key := (warehouse.dialect, rows)) not in _tables:
        _tables[key] = warehouse.put(rows)
    written = model.to_sql(_tables[key], warehouse.dialect, model_table=model_table, **options)
    *storing, query = written if model_table else [written]
    for statement in storing:
        warehouse.run(statement)
    source = duckdb.sql(rows)
    found, wanted = warehouse.query(query).sort_values("id"), model.predict(source, **options).order("id")
    assert len(found.columns) == len(wanted.columns)
    for place, values in list(enumerate(zip(*wanted.fetchall(), strict=True)))[len(source.columns) :]:
        if isinstance(values[0], float):
            values = pytest.approx(values, rel=1e-12, abs=1e-12 * bool(model.classes))
        assert tuple(None if value != value else value for value in found.iloc[:, place]) == values, wanted.columns[
            place
        ]
    return written


@pytest.mark.parametrize("kind", ["tree", "spreading tree", "most nested", "many branches", "rules", "only roots"])
def test_every_kind_of_model(warehouse, kind, monkeypatch):
    if kind in LARGE:
        use_scorer(monkeypatch, "large")
    check(warehouse, (SMALL | LARGE)[kind]())


@pytest.mark.parametrize("name", ["unseen among many", "ranks", "forest of values", "logit", "one tree", "tiny", "log"])
def test_models_built_by_hand(warehouse, name):
    check(warehouse, (CLASSIFIERS | REGRESSORS)[name])


def test_reasons(warehouse):
    check(warehouse, CLASSIFIERS["softmax"], reasons=2)


def test_a_leaf_beside_spread_probabilities(warehouse, monkeypatch):
    use_scorer(monkeypatch, "large")
    query = check(warehouse, CLASSIFIERS["unseen though spreading"], leaf=True, prefix="new ")
    assert query.count("RECURSIVE") <= 1  # BigQuery takes it only at the top, though ZetaSQL is not so strict.


TYPES = {
    "UTINYINT": ("0", "200", "201"),
    "BIGINT": (str(-(2**63)), str(2**53), str(2**53 + 1)),
    "UBIGINT": ("1", str(2**64 - 2), str(2**64 - 1)),
    "HUGEINT": (str(-(10**30)), str(10**30), str(10**30 + 1)),
    "DECIMAL(5,2)": ("-1.25", "0.10", "0.11"),
    "DECIMAL(30,12)": ("0.000000000001", "123456789012.000000000001", "123456789012.000000000002"),
    "FLOAT": ("-1.5", "0.25", "0.3"),
    "DOUBLE": ("0.1", "0.3", "0.30000000000000004"),
    "DATE": ("1950-01-01", "2024-02-29", "2024-03-01"),
    "TIMESTAMP_S": ("1969-12-31 23:59:59", "2024-01-01 00:00:00", "2024-01-01 00:00:01"),
    "TIMESTAMP": ("2024-01-01 00:00:00.0004", "2024-01-01 00:00:00.000601", "2024-01-01 00:00:00.000602"),
    "TIMESTAMP_NS": ("2024-01-01 00:00:00", "2024-01-01 00:00:00.000001001", "2024-01-01 00:00:00.000002"),
    ZONED: ("2024-03-31 00:30:00+00", "2024-03-31 02:30:00.000601+00", "2024-03-31 02:30:00.000602+00"),
    "TIME": ("00:00:00", "12:00:00.000601", "12:00:00.000602"),
    "TIME_NS": ("00:00:00", "12:00:00.000001001", "12:00:00.000002"),
    "TIME WITH TIME ZONE": ("01:00:00+00", "12:00:00.000601+02", "11:00:00+00"),
    "INTERVAL": ("-1 day -01:02:03.5", "2 months 2 days 03:00:00.25", "2 months 2 days 03:00:00.251"),
    "BOOLEAN": ("false", "true", "true"),
    "VARCHAR": ("a", "A", "A "),
}


@pytest.mark.parametrize("scorer", ["short", "large"])
def test_every_type_of_feature(warehouse, scorer, monkeypatch):
    """Each stump adds a power of two of its own, so a sum shows every test's outcome."""
    use_scorer(monkeypatch, scorer)
    dialect = DIALECTS[warehouse.dialect]
    monkeypatch.setattr(type(dialect), "most_tests", math.inf)
    types = {type_: values for type_, values in TYPES.items() if dialect.lacks.get(type_) != ""}
    features, splits, columns = [], [], []
    for place, (type_, (low, middle, high)) in enumerate(types.items()):
        columns.append(f"CAST(['{low}', '{middle}', '{high}'][range] AS {type_}) AS x{place}")
        features.append(Feature(f"x{place}", type_, False))
        splits.append(Split(len(splits), groups=((low,) if "_NS" in type_ else (middle,), ()), unseen=1))
        if features[-1].has_order:
            features.append(Feature(f"x{place}", type_, True))
            is_double = type_ in ("UTINYINT", "DECIMAL(5,2)", "FLOAT", "DOUBLE")
            splits.append(Split(len(splits), float(middle) if is_double else middle))
    for ordered in (False, True):
        own = [split for split in splits if features[split.feature].ordered == ordered]
        trees = [stump(0, 0.0, 2.0**place) for place in range(len(own))]
        for tree, split in zip(trees, own, strict=True):
            tree.split = split
        model = model_of(*trees, target=NUMBER, features=tuple(features))
        check(warehouse, model, f"SELECT range AS id, {', '.join(columns)} FROM range(4)")


@pytest.mark.parametrize("scorer", ["readable", "large"])
def test_thresholds_keep_their_precision(warehouse, scorer, monkeypatch):
    use_scorer(monkeypatch, scorer)
    values = [-math.inf, 0.0, 5e-324, 0.1, 0.3, math.nextafter(0.3, 1), 1e308, 1.7e308, math.inf]
    rows = f"SELECT CAST(unnest({list(map(repr, values))}) AS DOUBLE) AS id"
    check(warehouse, by_hand([chain(values[:-1])], "DOUBLE"), rows, leaf=True)


@pytest.mark.parametrize("type_", ["DATE", "TIMESTAMP", ZONED])
def test_parts_of_dates(warehouse, type_):
    check(warehouse, calendar_model(type_), moments(type_))


def test_labels_that_are_numbers(warehouse):
    target = Feature("y", "DOUBLE", False, ("-1.0", "0.0", "0.1"))
    check(warehouse, model_of(listing(["v1", "v2"]), target=target))


def balanced(low, high):
    """A tree with a leaf for each number in the range. Its tests take turns, and send missing values both ways."""
    if high - low == 1:
        return leaf(low)
    middle = (low + high) // 2
    names = tuple(f"v{(middle + n * 7) % 70}" for n in range(8))
    splits = Split(0, middle % 97 / 7, missing=0), Split(1, groups=(names, ()), unseen=1, missing=middle % 2)
    return Node((1, 1, 1), 3, splits[(high - low).bit_length() % 2], [balanced(low, middle), balanced(middle, high)])


SIZED = (Feature("distance, km", "DOUBLE", True), Feature("node", "VARCHAR", False))


@pytest.mark.parametrize("leaves", [24, 64, 200, 950])
def test_trees_of_every_size(compiling, leaves):
    check(compiling, model_of(balanced(0, leaves), features=SIZED))


def test_many_features_and_classes(trino):
    """Trino takes 254 elements in an array, 127 arguments in a call, and 64 kB of code in an expression."""
    warehouse, features = Trino(trino), tuple(Feature(f"x{n}", "DOUBLE", True) for n in range(260))
    rows = f"SELECT range AS id, {', '.join(f'(range + {n}) % 3 / 1 AS x{n}' for n in range(260))} FROM range(3)"
    trees = [structs.replace(stump(0, 0.0, float(n)), split=Split(n, 1.0)) for n in range(260)]
    check(warehouse, model_of(*trees, target=NUMBER, features=features), rows)
    leaves = [Node(tuple(float(n == label) for n in range(130)), 1) for label in (7, 129)]
    trees = [Node((1,) * 130, 2, Split(0, cut), leaves) for cut in (10.0, 20.0, 30.0)]
    check(warehouse, model_of(*trees, target=replace(CLASSES, categories=tuple(f"c{n:03}" for n in range(130)))))


def test_a_model_table_keeps_each_statement_short(compiling, monkeypatch):
    monkeypatch.setattr(type(DIALECTS[compiling.dialect]), "most_bytes", 12_000)
    model = model_of(balanced(0, 400), features=SIZED)
    compiling.run('DROP TABLE IF EXISTS "order"')
    statements = check(compiling, model, model_table="order")
    assert max(map(len, statements)) <= 12_000 < len(model.to_sql("t", compiling.dialect))


def test_a_large_model_is_saved_in_parts_and_predict_warns_of_its_length(compiling, monkeypatch, caplog):
    monkeypatch.setattr(type(DIALECTS[compiling.dialect]), "most_bytes", 12_000)
    model, table = model_of(balanced(0, 200), features=SIZED), compiling.put(ROWS)
    with sqlsplit.show_sql(shown := io.StringIO()):
        sqlsplit.save_table(model, f"{table}_model", con=compiling.con)
    assert max(map(len, shown.getvalue().split(";\n"))) <= 12_000
    pd.testing.assert_frame_equal(
        sqlsplit.load_table(f"{table}_model", con=compiling.con).nodes(), model.nodes(), check_dtype=False
    )
    model.predict(table, con=compiling.con)
    assert "takes 12,000" in caplog.text


def test_bigquerys_model_table_has_arrays(bigquery):
    rows = sqlsplit.to_table(CLASSIFIERS["unseen"], con=bigquery).sql_query()
    found = bigquery.execute(f"SELECT categories[3], probabilities[1] FROM ({rows}) WHERE node = 2").fetchall()
    assert found == [("V3", pytest.approx(8 / 9))]
