"""Snowflake and Redshift cannot be run here. Their statements are written and parsed, and DuckDB runs their twins."""

import re

import duckdb
import pytest
import sqlglot
from sqlglot import exp

import sqlsplit
from sqlsplit import CART
from sqlsplit.backends import DIALECTS, Dialect, connect
from sqlsplit.backends.duckdb.dialect import DuckDBDialect
from sqlsplit.sql import column, sql
from tests.synthetic import messy, shape

# The drivers' modules, and their codes for DuckDB's types.
DRIVERS = {
    "snowflake": ("snowflake.connector.connection", {"BIGINT": 0, "DOUBLE": 1, "VARCHAR": 2, "TIMESTAMP": 8}),
    "redshift": ("redshift_connector.core", {"BIGINT": 20, "DOUBLE": 701, "VARCHAR": 1043, "TIMESTAMP": 1114}),
}
FUNCTIONS = {"snowflake": {"BITAND", "HASH"}, "redshift": {"FNV_HASH", "JSON_PARSE"}}


def connection(name, con):
    module, codes = DRIVERS[name]

    class Connection:
        __module__ = module

        def cursor(self):
            return self

        def close(self):
            pass

        def execute(self, statement):
            con.execute(statement)
            self.description = [(c[0], codes.get(str(c[1])), None, None, 38, 0, True) for c in con.description]
            self.fetchall, self.fetchmany = con.fetchall, con.fetchmany

    return Connection()


@pytest.mark.parametrize("name", DRIVERS)
def test_every_statement_of_a_fit_can_be_written(name, con, monkeypatch, forced_bins):
    kind, written = type(DIALECTS[name]), []
    own_render, twin = kind.render, DuckDBDialect()

    def render(self, query, **options):
        with monkeypatch.context() as real:
            real.setattr(kind, "render", own_render)
            written.append(own_render(self, query))
        return twin.render(query)

    monkeypatch.setattr(kind, "render", render)
    monkeypatch.setattr(kind, "table", Dialect.table)
    monkeypatch.setattr(kind, "nests_recursion", True)
    rows = con.from_df(messy(1, 300)).select("*, TIMESTAMP '2024-01-01' + to_hours(count * 30) AS seen")
    rows.create("t")
    there, learner = connection(name, con), CART(max_depth=2)
    assert shape(learner.fit("t", "label", con=there)) == shape(learner.fit("t", "label", con=con))
    ours, theirs = (sqlsplit.cross_validate(learner, "t", "skewed", holdout=0.3, con=on) for on in (there, con))
    assert ours.rmse == pytest.approx(theirs.rmse)
    # sqlglot writes Redshift's exclusive or, but cannot read it.
    texts = [text.replace(" # ", " | ") for text in written if re.match("SELECT|WITH", text)]
    queries = [sqlglot.parse_one(text, read=name) for text in texts]
    unknown = {call.name.upper() for query in queries for call in query.find_all(exp.Anonymous)}
    assert unknown <= FUNCTIONS[name]


def test_snowflake_reads_the_sources_columns_as_they_are_stored():
    with duckdb.connect() as con, connect(connection("snowflake", con)) as backend:
        con.execute("CREATE TABLE t (kept BIGINT, PLAIN DOUBLE)")
        assert backend.columns(backend.stored_table(["t"])[0]) == {"kept": "BIGINT", "PLAIN": "DOUBLE"}
        names = backend.render(sql("SELECT $names", names=list(map(column, ["kept", "PLAIN", "prediction"]))))
    assert names == 'SELECT "kept", "PLAIN", "PREDICTION"'
