"""A scratch table belongs to one call, and gives back its room when it is freed."""

import io

import duckdb
import pytest

from sqlsplit import SqlsplitError, show_sql
from sqlsplit.backends import connect


def test_a_call_inside_another_has_its_own_tables(database):
    with connect(database.con) as outer:
        kept = outer.materialize("SELECT 1 AS n", "rows")
        with connect(database.con) as inner:
            assert inner.fetch(f"SELECT n FROM {inner.materialize('SELECT 2 AS n', 'rows')}") == [(2,)]
        assert outer.fetch(f"SELECT n FROM {kept}") == [(1,)]


def test_freeing_twice_spares_the_next_table_of_that_name(database):
    with connect(database.con) as backend:
        with backend.materialize("SELECT 1 AS n", "rows") as first:
            pass
        second = backend.materialize("SELECT CAST('a' AS TEXT) AS word", "rows")
        first.free()
        backend.insert(second, "SELECT 'b' AS word")
        assert sorted(backend.fetch(f"SELECT word FROM {second}")) == [("a",), ("b",)]


def test_duckdb_runs_and_shows_a_template_as_it_is(con):
    with connect(con) as backend, show_sql(shown := io.StringIO()):
        assert backend.fetch(query := "select current_query()  -- scratch.rows") == [(query,)]
    assert shown.getvalue() == f"{query};\n\n"


def test_postgres_gets_back_its_disk_and_holds_no_more_locks(pg):
    used = """
        SELECT (SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()), sum(pg_relation_size(oid))
        FROM pg_class WHERE relpersistence = 't' AND relkind = 'r'"""
    seen = []
    with connect(pg) as backend:
        rows = backend.materialize("SELECT n FROM generate_series(1, 5000) AS t(n)", "rows")
        for _ in range(8):
            with rows, backend.define(f"SELECT n + 1 AS n FROM {rows}", "moved") as moved:
                rows = backend.materialize(f"SELECT n FROM {moved}", "rows")
            seen.append(pg.execute(used).fetchone())
        assert backend.fetch(f"SELECT min(n), count(*) FROM {rows}") == [(9, 5000)]
        rows.free()
        assert pg.execute(used).fetchone() == (seen[2][0], 0)
    assert len(set(seen[2:])) == 1


def test_spark_unpersists_a_freed_table(spark):
    stored = spark.sparkContext._jsc.getPersistentRDDs
    with connect(spark) as backend:
        before = stored().size()
        with backend.materialize("SELECT 1 AS n", "rows"):
            assert stored().size() == before + 1
        assert stored().size() == before


def test_duckdb_drops_a_large_table_from_its_file(tmp_path):
    in_file = "SELECT count(*) FROM duckdb_tables() WHERE NOT temporary"
    with duckdb.connect(config={"temp_directory": str(tmp_path), "memory_limit": "30MB"}) as con, connect(con) as on:
        with on.materialize("SELECT 1 AS n", "rows", size=40e6) as rows:
            on.insert(rows, "SELECT 1")
            on.update(rows, "SET n = n + 1")
            assert (on.fetch(in_file), on.fetch(f"SELECT sum(n) FROM {rows}")) == ([(1,)], [(4,)])
        assert on.fetch(in_file) == [(0,)]
        with pytest.raises(SqlsplitError, match="does not exist"):
            on.fetch(f"SELECT * FROM {rows}")
