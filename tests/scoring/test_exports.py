"""What exports do about each engine's names and limits. Snowflake and Redshift are not run: sqlglot reads theirs."""

import duckdb
import pytest
import sqlglot
from sqlglot.optimizer.qualify import qualify

from sqlsplit import SqlsplitError
from sqlsplit.api import exports
from sqlsplit.backends import DIALECTS
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from tests.model.by_hand import CLASSIFIERS, ladder, listing, model_of
from tests.scoring.test_dialects import ROWS, by_hand, chain, database, use_scorer  # noqa: F401

NAMED = model_of(
    ladder(Split(0, 1.0), Split(1, 1.0), Split(2, 1.0)),
    features=tuple(Feature(name, "BIGINT", True) for name in ("x", "Order", "unit price")),
)


@pytest.mark.parametrize("scorer", ["readable", "short"])
@pytest.mark.parametrize(
    ("dialect", "columns", "added"),
    [
        ("snowflake", ["x", '"ORDER"', '"unit price"'], "PREDICTION"),
        ("snowflake-exact", ['"x"', '"Order"', '"unit price"'], "prediction"),
    ],
)
def test_snowflake_finds_the_columns_as_they_were_made(dialect, columns, added, scorer, monkeypatch):
    use_scorer(monkeypatch, scorer)
    query = sqlglot.parse_one(NAMED.to_sql("order", dialect), "snowflake")
    resolved = qualify(query, dialect="snowflake", schema={'"ORDER"': dict.fromkeys(columns, "INT")})
    assert resolved.named_selects[3] == added


@pytest.mark.parametrize(
    ("dialect", "given", "written"),
    [
        ("postgres", 'Shop."Order"', '"shop"."Order"'),
        ("redshift", "Order", '"order"'),
        ("snowflake", 'shop.order."a.b"', '"SHOP"."ORDER"."a.b"'),
        ("bigquery", "my-project.shop.Order", "`my-project`.`shop`.`Order`"),
    ],
)
def test_a_tables_name_is_folded_as_the_engine_would_and_quoted(dialect, given, written):
    assert f"FROM {written} AS" in NAMED.to_sql(given, dialect)


def test_a_table_may_be_called_order(pg):
    pg.execute('CREATE TABLE "order" AS SELECT 5 AS x, 5 AS "Order", 5 AS "unit price"')
    assert pg.execute(NAMED.to_sql("ORDER", "postgres")).fetchone()[3] == "c"


def test_bigquery_gets_legal_and_distinct_column_names():
    model = model_of(listing(["v1"]), target=Feature("y", "VARCHAR", False, ("0.0", "0,0", "é (1)")))
    names = sqlglot.parse_one(model.to_sql("t", "bigquery"), "bigquery").named_selects
    assert names[-3:] == ["probability_0_0_0", "probability_0_0_1", "probability_é _1_"]


@pytest.mark.parametrize("dialect", ["snowflake", "redshift"])
@pytest.mark.parametrize("name", ["unseen", "forest of values", "softmax"])
def test_translated_back_to_duckdb_it_scores_as_predict(con, dialect, name):
    con.execute(f"CREATE TABLE t AS {ROWS}")
    [query] = sqlglot.transpile(CLASSIFIERS[name].to_sql("t", dialect), dialect, "duckdb")
    found, wanted = (rows.order("id").df() for rows in (con.sql(query), CLASSIFIERS[name].predict("t", con=con)))
    assert found.shape == wanted.shape
    assert found.iloc[:, -3:].to_numpy() == pytest.approx(wanted.iloc[:, -3:].to_numpy())


@pytest.mark.parametrize("dialect", ["snowflake", "redshift", "bigquery"])
def test_a_large_models_statements_parse(dialect, monkeypatch):
    use_scorer(monkeypatch, "large")
    statements = CLASSIFIERS["unseen among many in one tree"].to_sql("t", dialect, leaf=True, model_table="nodes")
    kinds = [sqlglot.parse_one(statement, dialect).key for statement in statements]
    assert kinds == ["create", *["insert"] * (len(kinds) - 2), "select"]


def test_a_query_reads_a_model_table(database, monkeypatch):  # noqa: F811
    use_scorer(monkeypatch, "large")
    model, table = CLASSIFIERS["softmax"], database.put(ROWS)
    *storing, query = model.to_sql(table, database.dialect, model_table=f"{table}_nodes")
    for statement in storing:
        database.con.sql(statement) if database.dialect == "spark" else database.con.execute(statement)
    wanted = model.predict(duckdb.sql(ROWS)).order("id").df().probability_a
    assert database.query(query).sort_values("id").probability_a.tolist() == pytest.approx(wanted.tolist())


def test_too_long_a_statement_is_refused_unless_the_limit_is_a_setting(caplog):
    model = model_of(listing([f"{number:0100}" for number in range(3_000)]))
    assert model.to_sql("t", "clickhouse")
    assert "clickhouse takes 262,144. It will run only if max_query_size has been raised" in caplog.text
    with pytest.raises(SqlsplitError, match=r"bigquery takes 256,000 in a view\. Keep the nodes in a table"):
        exports.as_view(model, "scored", "t", DIALECTS["bigquery"])


def test_what_an_engine_cannot_hold_is_refused_by_name():
    def dated(type_, threshold):
        return model_of(ladder(Split(0, threshold)), features=(Feature("due", type_, True),))

    for model, dialect, message in [
        (dated("INTERVAL", "1 day"), "snowflake", "'due' is INTERVAL, a type that snowflake does not have"),
        (dated("DATE", "-infinity"), "clickhouse", "'due' is compared with '-infinity'"),
        (by_hand([chain(range(500))]), "bigquery", "500 levels deep"),
    ]:
        with pytest.raises(SqlsplitError, match=message):
            model.to_sql("t", dialect)
