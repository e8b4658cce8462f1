"""Features that are worked out from a column: the parts of a date, and the rank of a category."""

import datetime as dt
import json

import pandas as pd
import pytest
import sqlglot

import sqlsplit
from sqlsplit.errors import DataError, ModelError
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from tests.model.by_hand import CLASSIFIERS, ladder, listing, model_of, part
from tests.scoring import oracle
from tests.scoring.test_dialects import database, either_scorer  # noqa: F401

ZONED = "TIMESTAMP WITH TIME ZONE"
# Every hour of a night in which Paris changes its clocks, and a spread over weekdays and months since 1969.
MOMENTS = [dt.datetime(2024, 3, 30, 20, 30) + dt.timedelta(hours=n) for n in range(12)]
MOMENTS += [dt.datetime(1969, 6, 1, 0, 59, 59) + dt.timedelta(hours=1237 * n) for n in range(90)] + [None]


def calendar_model(type_):
    at = Feature("at", type_, True)
    splits = [
        Split(1, groups=(("12", "11"), ()), unseen=1),
        Split(0, groups=(("1",), ("2", "3", "4", "5", "6", "7"))),
        *[Split(2, 1.5), Split(2, 7.5, missing=0)] * (type_ != "DATE"),
        Split(0, groups=(("6", "7"), ("2", "3", "4", "5"))),
    ]
    kinds = ["weekday", "month"] + ["hour"] * (type_ != "DATE")
    return model_of(ladder(*splits), features=tuple(part(kind, at) for kind in kinds))


def moments(type_, more=()):
    texts = [f"'{moment}{'+00' * (type_ == ZONED)}'" if moment else "NULL" for moment in MOMENTS] + list(more)
    values = ", ".join(f"({place}, {text})" for place, text in enumerate(texts))
    return f'SELECT id, CAST(moment AS {type_}) AS "at" FROM (VALUES {values}) AS listed (id, moment)'


def expected(model, more=0):
    return [oracle.probabilities(model._ensemble, {"at": moment})[0] for moment in MOMENTS + [None] * more]


@pytest.mark.parametrize("type_", ["DATE", "TIMESTAMP", ZONED])
def test_date_parts_are_those_of_pythons_calendar(database, either_scorer, type_):  # noqa: F811
    infinite = ["'infinity'", "'-infinity'"] * (database.dialect in ("duckdb", "postgres"))
    model, rows = calendar_model(type_), moments(type_, infinite)
    table = database.put(rows.replace(ZONED, "VARCHAR") if database.dialect == "sqlite" else rows)
    if database.dialect in ("duckdb", "postgres"):
        database.con.execute("SET TimeZone = 'Pacific/Auckland'")
    if database.dialect == "duckdb":
        database.con.execute("SET Calendar = 'islamic'")
    found = database.query(f"SELECT id, probability_a FROM ({model.to_sql(table, database.dialect)}) AS scored")
    assert found.sort_values("id").probability_a.tolist() == pytest.approx(expected(model, len(infinite)))


@pytest.mark.parametrize("dialect", ["snowflake", "bigquery", "trino"])
def test_other_dialects_get_a_weekday_of_their_own(dialect):
    query = calendar_model(ZONED).to_sql("t", dialect)
    assert sqlglot.parse_one(query, dialect)
    assert "ISODOW" not in query.upper()


def test_the_column_is_matched_by_its_type(con, tmp_path):
    model = calendar_model("TIMESTAMP")
    as_text = con.sql(moments("VARCHAR"))
    assert model.predict(as_text).df().probability_a.tolist() == pytest.approx(expected(model))
    with pytest.raises(DataError, match="learned 'at' as TIMESTAMP, but here it is INTEGER"):
        model.predict(con.sql('SELECT 1 AS "at"'))
    as_text.write_csv(path := str(tmp_path / "rows.csv"))
    assert con.sql(query := model.to_sql(path)).df().probability_a.tolist() == pytest.approx(expected(model))
    assert "training:\n   at: TIMESTAMP\n*/" in query


def test_date_parts_are_stored_and_count_as_their_column(con, tmp_path):
    model = calendar_model(ZONED)
    model.save(tmp_path / "model.json")
    for loaded in (sqlsplit.load(tmp_path / "model.json"), sqlsplit.load_table(sqlsplit.to_table(model, con=con))):
        assert loaded._ensemble.features == model._ensemble.features
    assert model.features == ["at"]
    assert model.importance().to_numpy().tolist() == [["at", 1.0]]


@pytest.mark.parametrize("change", [{"type": "INT); DROP TABLE t; --"}, {"kind": "month"}, {"unlisted": 999}])
def test_a_damaged_derivation_is_refused(tmp_path, change):
    CLASSIFIERS["ranks"].save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    document["features"][0]["derived"] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(ModelError, match="is damaged"):
        sqlsplit.load(path)


def test_they_print_as_people_say_them():
    printed = str(calendar_model("TIMESTAMP"))
    for test in ("month(at) in {Nov, Dec}:", "weekday(at) = Mon:", "weekday(at) in {Sat, Sun}:", "hour(at) <= 7 or"):
        assert test in printed
    assert "node not in {v1, v2, v7, V3}:" in str(CLASSIFIERS["unseen"])
    assert "node in {V1, v0, v2, v4, … 16 more}:" in str(CLASSIFIERS["ranks"])
    assert "id in {7, 3} or missing:" in str(CLASSIFIERS["ranks"])


def test_a_long_list_of_categories_stays_in_one_case_and_keeps_the_rows_in_order(con):
    model = model_of(listing([f"v{number}" for number in range(0, 9000, 3)], missing=1))
    con.execute("CREATE TABLE t AS SELECT 'v' || nullif(range % 9000, 1) AS node FROM range(270000)")
    assert "JOIN" not in model.to_sql("t")
    assert "".join(model.predict("t", con=con).df().prediction) == ("bbc" + "bcc" * 2999) * 30


@pytest.mark.parametrize(("spelling", "told"), [("v", False), ("W", True)])
def test_unlisted_rare_values_are_not_reported_as_new(caplog, spelling, told):
    tree = ladder(Split(1, groups=(("v1", "v2"), ()), unseen=1))  # 5 of its 16 rows had a listed category.
    rows = pd.DataFrame({"node": [f"{spelling}{n if n % 4 else 1}" for n in range(400)], "y": "a"})
    model_of(tree).evaluate(rows)
    assert ("does not know" in caplog.text) == told


def test_on_spark_missing_text_in_a_pandas_frame_stays_missing(spark):
    rows, setting = pd.DataFrame({"node": ["new", None]}), "spark.sql.execution.arrow.pyspark.enabled"
    before = spark.conf.get(setting)
    spark.conf.set(setting, "false")
    try:
        scored = CLASSIFIERS["unseen among many in one tree"].predict(rows, con=spark).collect()
    finally:
        spark.conf.set(setting, before)
    assert [(row.node, row.prediction) for row in scored] == [("new", "c"), (None, "b")]
