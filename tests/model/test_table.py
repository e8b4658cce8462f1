import math

import duckdb
import pytest

import sqlsplit
from sqlsplit.errors import ModelError
from sqlsplit.model.document import to_document
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from tests import reference
from tests.macros import tables
from tests.model import kinds
from tests.model.by_hand import ladder, model_of
from tests.model.test_version1 import FOLDER


def test_every_kind_of_model_comes_back_whole(con):
    models = [sqlsplit.load(file) for file in sorted(FOLDER.glob("*.json"))]
    tables.create_all(con)
    models += [kinds.TEXTBOOK.fit(name, "class", con=con) for name in ("odd_names", "odd_values")]
    for model in models:
        sqlsplit.save_table(model, "main.it's stored", con=con)
        loaded = sqlsplit.load_table("main.it's stored", con=con)
        assert to_document(loaded._ensemble) == to_document(model._ensemble), str(model)


def test_thresholds_and_categories_of_every_kind_come_back_whole(con):
    values = {"DOUBLE": "0.1", "HUGEINT": str(10**30), "DECIMAL(38,30)": "0.5", "INTERVAL": "-1 day"}
    values |= {
        "DATE": "infinity",
        "TIMESTAMP_NS": "2024-01-01 00:00:00.000000001",
        "TIME WITH TIME ZONE": "01:00:00+02",
    }
    features, splits = [], []
    for type_, value in values.items():
        splits += [Split(len(splits), -math.inf if type_ == "DOUBLE" else value)]
        splits += [Split(len(splits), groups=((value,), ()), unseen=1)]
        features += [Feature(f"{type_} {ordered}", type_, ordered) for ordered in (True, False)]
    sqlsplit.save_table(model := model_of(ladder(*splits), features=tuple(features)), "nodes", con=con)
    assert to_document(sqlsplit.load_table("nodes", con=con)._ensemble) == to_document(model._ensemble)


@pytest.fixture(scope="module")
def forest():
    return sqlsplit.RandomForest(n_trees=2).fit(reference.frame("iris"), "class")


def test_the_rows_may_travel_as_a_file_in_any_order(forest, tmp_path):
    sqlsplit.to_table(forest).order("node DESC").to_parquet(str(tmp_path / "nodes.parquet"))
    assert to_document(sqlsplit.load_table(tmp_path / "nodes.parquet")._ensemble) == to_document(forest._ensemble)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DELETE FROM nodes", "damaged"),
        ("DELETE FROM nodes WHERE node = 3", "damaged"),
        ("DELETE FROM nodes WHERE tree = 1", "damaged"),
        ("DELETE FROM nodes WHERE node = (SELECT max(node) FROM nodes)", "damaged"),
        ("INSERT INTO nodes FROM nodes", "damaged"),
        ("UPDATE nodes SET feature = 'other' WHERE node = 0", "damaged"),
        ("UPDATE nodes SET model = replace(model, 'DOUBLE', 'DOUBLE) --')", "not a usable type"),
        ("UPDATE nodes SET format_version = 4", "format version 4"),
        ("ALTER TABLE nodes DROP counts", "not a sqlsplit model"),
    ],
)
def test_a_changed_table_is_refused(con, forest, change, message):
    sqlsplit.save_table(forest, "nodes", con=con)
    con.execute(change)
    with pytest.raises(ModelError, match=message):
        sqlsplit.load_table("nodes", con=con)


def test_saving_replaces_a_model_but_no_other_table(con, forest):
    con.execute("CREATE TABLE customers AS SELECT 1 AS id")
    with pytest.raises(sqlsplit.SqlsplitError, match="customers"):
        sqlsplit.save_table(forest, "customers", con=con)
    assert con.table("customers").fetchall() == [(1,)]


def test_a_read_only_database_is_reported(forest, tmp_path):
    duckdb.connect(tmp_path / "shop.duckdb").close()
    with duckdb.connect(tmp_path / "shop.duckdb", read_only=True) as con:
        with pytest.raises(sqlsplit.SqlsplitError, match="read-only"):
            sqlsplit.save_table(forest, "nodes", con=con)
        assert not con.sql("SHOW TABLES").fetchall()
