"""No setting of the connection changes a result, and each is afterwards as it was."""

import duckdb
import pytest
from pandas.testing import assert_frame_equal

import sqlsplit
from sqlsplit import CART, SqlsplitError
from sqlsplit.backends import connect
from tests.backends.faults import state
from tests.synthetic import shape

ROWS = """
    SELECT nullif(n % 7, 3) AS "Size", ['a', 'A', 'b\\c'][n % 3 + 1] AS word,
        TIMESTAMPTZ '2024-03-01 22:00:00+00' + to_hours(n % 2) AS seen,
        CASE WHEN n % 7 > 4 THEN 'p' WHEN n % 3 = 1 THEN 'q' WHEN n % 2 = 0 THEN 'r' ELSE 's' END AS y
    FROM range(84) AS t(n)"""

DUCKDB = [
    "default_order = 'desc'",
    "default_null_order = 'nulls_first'",
    "default_collation = 'nocase'",
    "integer_division = true",
    "ieee_floating_point_ops = false",
    "TimeZone = 'Asia/Tokyo'",
    "Calendar = 'japanese'",
    "preserve_identifier_case = 'uppercase'",
    "disable_timestamptz_casts = true",
    "dialect_compatibility_mode = 'spark'",
]
ODD = {
    "duckdb": DUCKDB,
    "postgres": [
        "timezone = 'Asia/Tokyo'",
        "datestyle = 'German'",
        "intervalstyle = 'iso_8601'",
        "extra_float_digits = -10",
        "quote_all_identifiers = on",
        "standard_conforming_strings = off",
    ],
    "spark": [
        "spark.sql.session.timeZone = Asia/Tokyo",
        "spark.sql.ansi.enabled = false",
        "spark.sql.groupByOrdinal = false",
        "spark.sql.parser.quotedRegexColumnNames = true",
        "spark.sql.timestampType = TIMESTAMP_NTZ",
    ],
}


@pytest.fixture
def change(database):
    """Makes settings, and takes them back from the Spark session that the tests share."""
    before = database.con.conf.getAll if database.dialect == "spark" else None
    yield lambda settings: [database.run(f"SET {setting}") for setting in settings]
    for name in database.con.conf.getAll if before else ():
        if name not in before:
            database.con.conf.unset(name)
        elif database.con.conf.get(name) != before[name]:
            database.con.conf.set(name, before[name])


def learned(table, con):
    model = CART(prune=None, max_depth=2).fit(table, "y", con=con, categorical=["seen"])
    return shape(model), str(model), model.evaluate(table, con=con).log_loss


def test_a_fit_is_the_same_under_odd_settings(database, change):
    table = database.put(ROWS)
    expected, ranked = learned(table, database.con), sqlsplit.rank(duckdb.sql(ROWS), "y")
    change(ODD[database.dialect])
    assert learned(table, database.con) == expected
    assert_frame_equal(sqlsplit.rank(table, "y", con=database.con), ranked)


def test_the_users_own_query_keeps_its_time_zone(database, change):
    table = database.put("SELECT 1 AS x, TIMESTAMPTZ '2024-03-01 22:00:00+00' AS seen")
    change([setting for setting in ODD[database.dialect] if "Tokyo" in setting])
    database.run(f"CREATE TEMPORARY VIEW {table}_days AS SELECT x, extract(day FROM seen) AS day FROM {table}")
    with connect(database.con) as backend:
        rows = backend.snapshot(backend.stored_table([f"{table}_days"])[0], "source")
        assert backend.fetch(f"SELECT day FROM {rows}") == [(2,)]
    model = CART().fit(duckdb.sql("SELECT 1 AS x, range % 2 AS y FROM range(4)"), "y")
    model.predict(f"{table}_days", con=database.con, into=f"{table}_scored")
    assert database.query(f"SELECT day FROM {table}_scored").day.tolist() == [2]


def test_postgres_reads_a_lazy_result_alike(pg):
    pg.execute("CREATE TABLE t AS SELECT n AS x, chr(92) || 'n' || n AS y FROM generate_series(1, 2) AS n")
    scored = sqlsplit.ID3().fit("t", "y", con=pg).predict("t", con=pg)
    pg.execute("SET standard_conforming_strings = off")
    assert scored.select("prediction = y").fetchall() == [(True,), (True,)]
    assert pg.execute("SHOW standard_conforming_strings").fetchall() == [("off",)]


@pytest.fixture
def odd(con):
    con.execute(f"CREATE TABLE t AS {ROWS}; CREATE VIEW failing AS SELECT CAST(word AS INT) AS x, y FROM t")
    for place, setting in enumerate(DUCKDB):
        con.execute(f"SET {'SESSION' if place % 2 else 'GLOBAL'} {setting}")
    return con


@pytest.mark.parametrize("in_transaction", [False, True])
def test_duckdb_gets_its_settings_back_after_success_and_failure(odd, in_transaction):
    before = state(odd)
    if in_transaction:
        odd.execute("BEGIN")
    sqlsplit.rank("t", "y", con=odd)
    assert state(odd) == before
    with pytest.raises(SqlsplitError, match="Could not convert"):
        sqlsplit.rank("failing", "y", con=odd)
    if in_transaction:
        with pytest.raises(duckdb.Error, match="aborted"):
            odd.execute("SELECT 1")
        odd.execute("ROLLBACK")
    assert state(odd) == before


def test_duckdb_reads_a_file_alike(odd, tmp_path):
    (file := tmp_path / "rows.csv").write_text("x,y\n2024-03-01 10:00:00+02,a\n2024-03-01 12:00:00+02,b\n")
    assert str(sqlsplit.ID3().fit(file, "y", con=odd)) == str(sqlsplit.ID3().fit(file, "y"))


def test_a_locked_configuration_works_unless_it_would_change_results(con):
    con.execute(f"CREATE TABLE t AS {ROWS}; SET TimeZone = 'UTC'")
    expected, divides, orders = learned("t", con), con.cursor(), con.cursor()
    divides.execute("SET SESSION integer_division = true; SET SESSION TimeZone = 'UTC'")
    orders.execute("SET SESSION default_order = 'desc'; SET SESSION TimeZone = 'UTC'")
    con.execute("SET allowed_configs = ['default_order']; SET lock_configuration = true")
    assert learned("t", con) == learned("t", orders) == expected
    with pytest.raises(SqlsplitError, match=r"integer_division.*locked"):
        learned("t", divides)
