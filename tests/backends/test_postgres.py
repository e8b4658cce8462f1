"""What is particular to PostgreSQL: roles, transactions, types, limits and URLs."""

import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

import sqlsplit
from sqlsplit import CART, RandomForest, SqlsplitError
from sqlsplit.cli import main
from sqlsplit.cli.scored_rows import downloaded
from tests.synthetic import shape

psycopg = pytest.importorskip("psycopg")
ROWS = "SELECT n % 97 AS x, 'v' || n % 5 AS z, (n % 97 > 40) <> (n % 5 = 0) AS y FROM generate_series(1, 500) AS n"


@pytest.fixture(scope="module")
def reader(postgres):
    """A role that may only read one table, and make temporary ones."""
    with psycopg.connect(postgres.url) as con:
        con.execute(f"CREATE TABLE shop AS {ROWS}; CREATE ROLE reader LOGIN; GRANT SELECT ON shop TO reader")
    return replace(postgres, user="reader")


def state(con):
    scratch = con.execute("SELECT relname FROM pg_class WHERE relpersistence = 't'").fetchall()
    return scratch, con.execute("SELECT name, setting FROM pg_settings").fetchall()


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_reader_can_train_and_nothing_is_left(reader, autocommit):
    with psycopg.connect(reader.url, autocommit=autocommit) as con:
        before = state(con)
        con.rollback()
        model = CART().fit("Shop", "y", con=con)
        assert model.predict("public.shop", con=con).filter("prediction <> y").fetchall() == []
        assert con.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
        assert state(con) == before


def test_a_failure_leaves_the_callers_transaction_alive(pg):
    pg.execute(f"CREATE TABLE t AS {ROWS}; CREATE VIEW failing AS SELECT 1 / (x - x) AS x, y FROM t")
    before = state(pg)
    with pytest.raises(SqlsplitError, match="division by zero"):
        CART().fit("failing", "y", con=pg)
    assert CART().fit("t", "y", con=pg).n_leaves == 4
    assert state(pg) == before


def test_a_deep_tree_holds_few_locks(pg, monkeypatch):
    """Each table that a transaction creates keeps a lock, and a server has only some thousands."""
    pg.execute("CREATE TABLE t AS SELECT n AS x, n % 2 AS y FROM generate_series(1, 40) AS n")
    held = []
    with sqlsplit.feedback.on_progress(lambda *_: held.extend(pg.execute("SELECT count(*) FROM pg_locks").fetchone())):
        assert RandomForest(n_trees=1).fit("t", "y", features=["x"], con=pg).depth > 9
    assert held[-1] == held[5]


def test_its_own_types(pg):
    pg.execute("CREATE TYPE mood AS ENUM ('sad', 'glad')")
    columns = """
        (CASE WHEN n % 2 = 0 THEN 'sad' ELSE 'glad' END)::mood AS mood, (n % 2)::numeric / 3 AS free,
        CASE WHEN n % 2 = 0 THEN 'NaN' ELSE 1.5 END::numeric(4, 1) AS fixed, (n % 2)::char(3) AS padded,
        make_interval(days => n % 2) AS span, make_time(n % 2, 0, 0) AS clock, '{}'::jsonb AS nested,
        CASE WHEN n % 2 = 0 THEN 'infinity' ELSE '2024-01-01' END::date AS day, n % 2 AS y"""
    pg.execute(f"CREATE TABLE t AS SELECT {columns} FROM generate_series(1, 20) AS n")
    ranked = sqlsplit.rank("t", "y", con=pg)
    assert ranked.gain.tolist() == pytest.approx([1] * 7)
    for feature in ranked.feature:
        assert CART().fit("t", "y", features=[feature], con=pg).evaluate("t", con=pg).accuracy == 1


def test_a_wide_table(pg):
    columns = ", ".join(f"(n * {i}) % 7 AS x{i}" for i in range(1, 900))
    pg.execute(f"CREATE TABLE t AS SELECT {columns}, n AS last, n > 9 AS y FROM generate_series(1, 20) AS n")
    model = CART(prune=None).fit("t", "y", con=pg)
    assert (model.nodes().feature[0], model.n_leaves) == ("last", 2)


def test_a_name_that_would_be_cut_is_refused(pg):
    pg.execute("CREATE TABLE t AS SELECT 1 AS x")
    model = CART().fit(pd.DataFrame({"x": [1, 2], "y": ["a" * 60 + "1", "a" * 60 + "2"]}), "y")
    with pytest.raises(SqlsplitError, match="63 bytes"):
        model.predict("t", con=pg)


def test_a_negligible_weight(pg):
    pg.execute(f"CREATE TABLE t AS SELECT *, CASE WHEN x = 0 THEN 1e-170 ELSE 1 END::float8 AS w FROM ({ROWS}) AS rows")
    assert CART().fit("t", "y", weight="w", con=pg).evaluate("t", weight="w", con=pg).accuracy == pytest.approx(1)


def test_only_a_connection_will_do(pg):
    with pytest.raises(SqlsplitError, match="not Cursor"):
        sqlsplit.rank("t", "y", con=pg.cursor())


def test_downloaded_rows_keep_their_values(pg):
    pg.execute("""CREATE TABLE t AS SELECT 1 AS x, '\\x01'::bytea AS raw, 1234567890123456789012.123 AS long,
        'NaN'::numeric(5, 1) AS nan, 0.25::numeric(30, 20) AS fine, 'infinity'::date AS day, interval '2 days' AS span,
        ARRAY[1, 2] AS list, E'a\\nb' AS sent, '-Infinity'::float8 AS low""")
    model = CART().fit(pd.DataFrame({"x": [1, 2], "y": ["a", "b"]}), "y")
    with downloaded(model.predict("t", con=pg)) as rows:
        [found] = rows.select("CAST(COLUMNS(*) AS TEXT)").fetchall()
    expected = ("1", "\\x01", "1234567890123456789012.123", None, "0.25" + "0" * 18, "infinity", "2 days", "[1,2]")
    assert found[:10] == (*expected, "a\nb", "-inf")


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "sqlsplit", *map(str, arguments)], capture_output=True, text=True)


def test_the_command_line(postgres, reader, tmp_path):
    model, secret = tmp_path / "model.json", f"{reader.url}&password=hunter2"
    fitted = command(
        "fit", "shop", "-t", "y", "--db", secret, "-o", model, "--report", tmp_path / "report.html", "--show-sql"
    )
    assert "hunter2" not in fitted.stdout + fitted.stderr + model.read_text() + (tmp_path / "report.html").read_text()
    with psycopg.connect(postgres.url) as con:
        assert shape(sqlsplit.load(model)) == shape(CART().fit("shop", "y", con=con))
        printed = command("predict", model, "shop", "--db", secret, "--where", "x = 1 AND z = 'v1'").stdout
        assert printed.splitlines()[1].startswith("1,v1,false,false,")
        assert command("predict", model, "shop", "--db", postgres.url, "--into", "scored_shop").returncode == 0
        assert con.execute("SELECT count(*) FROM scored_shop WHERE prediction = y").fetchall() == [(500,)]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://nobody:hunter2@/postgres?host={socket}",
        "postgresql://nobody:x@hunter2@/postgres?host={socket}",
        "postgresql://nobody:hunter2/x@/postgres?host={socket}",
        "postgresql://nobody:hunter2%zz@/postgres?host={socket}",
        "postgresql:///postgres?host={socket}&password=x&hunter2",
        "trino://nobody:x@hunter2@/memory",
        "clickhouse://nobody:hunter2/x@/shop",
        "mysql://nobody:hunter2@/shop",
        "host={socket} password=hunter2",
    ],
)
def test_a_password_is_never_shown(postgres, url):
    failed = CliRunner().invoke(main, ["rank", "shop", "-t", "y", "--db", url.format(socket=postgres.socket)])
    assert (failed.exit_code, type(failed.exception)) == (1, SystemExit)
    assert "hunter2" not in failed.output
