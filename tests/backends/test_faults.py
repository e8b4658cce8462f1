"""Whatever goes wrong, the caller's connection, transaction and files are as they were."""

import gc
import io
import os
import signal
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import pytest

import sqlsplit
from sqlsplit import SqlsplitError
from sqlsplit.backends.duckdb.connection import open_database
from sqlsplit.io.output import replacing, write_text
from tests.backends.faults import Saboteur, state

LEARNER = sqlsplit.CART(max_depth=3)


def rows(count, flip=0):
    return f"SELECT n % 97 AS x, n % 5 AS z, (n % 97 > 40 + {flip}) <> (n % 5 = 0) AS y FROM range({count}) AS t(n)"


@pytest.fixture
def con(con):
    """Each test also checks that it leaves nothing on the connection."""
    con.execute(f"CREATE TABLE t AS {rows(500)}; CREATE TABLE log (entry INT); CREATE TABLE gone AS FROM t")
    con.execute("CREATE VIEW broken AS FROM gone; DROP TABLE gone")
    con.execute("CREATE VIEW failing AS SELECT CAST('x' || x AS INT) AS x, y FROM t")
    before = state(con)
    yield con
    assert state(con) == before


def test_success_leaves_nothing(con):
    frame = con.table("t").df()
    for source in ("t", frame, con.table("t")):
        model = LEARNER.fit(source, "y", con=con)
        assert model.evaluate(source, con=con).accuracy == 1
        assert len(model.predict(source, con=con).fetchall()) == 500


def written(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


MISTAKES = {
    "no table": lambda folder: "missing",
    "no schema": lambda folder: "missing.t",
    "broken view": lambda folder: "broken",
    "no source": lambda folder: object(),
    "no target": lambda folder: pd.DataFrame({"a": [1]}),
    "frame without columns": lambda folder: pd.DataFrame(),
    "complex numbers": lambda folder: pd.DataFrame({"x": [1j], "y": [1]}),
    "another connection": lambda folder: duckdb.connect().sql(rows(5)),
    "ragged file": lambda folder: written(folder, "a.csv", b"x,y\n" + b"1,a\n" * 30_000 + b"1\n"),
    "encoding": lambda folder: written(folder, "a.csv", b"x,y\n" + b"1,a\n" * 30_000 + b"1,\xe9\n"),
    "damaged JSON": lambda folder: written(folder, "a.jsonl", b'{"x": 1, "y": 1}\n{"x'),
    "damaged Parquet": lambda folder: written(folder, "a.parquet", b"PAR1"),
    "words for numbers": lambda folder: pd.DataFrame({"x": ["many"], "z": [1], "y": [None]}),
    "list for numbers": lambda folder: pd.DataFrame({"x": [[1]], "z": [1], "y": [None]}),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_keeps_the_open_transaction(mistake, con, tmp_path):
    model = LEARNER.fit("t", "y", con=con)
    con.execute("BEGIN; INSERT INTO log VALUES (1)")
    source = MISTAKES[mistake](tmp_path)
    with sqlsplit.show_sql(io.StringIO()):
        with pytest.raises(SqlsplitError):
            LEARNER.fit(source, "y", con=con)
        with pytest.raises(SqlsplitError):
            model.predict(source, con=con)
    assert con.execute("COMMIT; FROM log").fetchall() == [(1,)]


def test_a_fit_sees_uncommitted_rows_and_commits_nothing(con):
    con.execute("BEGIN; UPDATE t SET y = true")
    assert LEARNER.fit("t", "y", con=con).classes == [True]
    assert con.execute("ROLLBACK; SELECT count(DISTINCT y) FROM t").fetchall() == [(2,)]


def test_an_aborted_transaction_is_reported(con):
    con.execute("BEGIN")
    for source in ("failing", "t"):
        with pytest.raises(SqlsplitError, match="transaction is aborted: roll it back"):
            LEARNER.fit(source, "y", con=con)
    con.execute("ROLLBACK")
    with pytest.raises(SqlsplitError, match=r"Could not convert(?!.*transaction)"):
        LEARNER.fit("failing", "y", con=con)


def test_a_closed_connection_is_reported():
    (closed := duckdb.connect()).close()
    with pytest.raises(SqlsplitError, match="closed"):
        LEARNER.fit("t", "y", con=closed)


def test_a_read_only_database_is_left_as_it_was(tmp_path):
    path = tmp_path / "shop.duckdb"
    with duckdb.connect(path) as con:
        con.execute(f"CREATE TABLE t AS {rows(500)}")
    before = path.read_bytes()
    with duckdb.connect(path, read_only=True) as con:
        assert LEARNER.fit("t", "y", con=con).evaluate(con.table("t").df(), con=con).accuracy == 1
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


@pytest.mark.usefixtures("ctrl_c")
@pytest.mark.parametrize("attempt", range(4))  # Which thread does the work varies.
def test_ctrl_c_stops_a_long_statement(attempt, con):
    endless = con.sql(f"{rows(10**10)} WHERE hash(n) % 1000000 = 0")
    timer = threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT])
    start = time.monotonic()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        LEARNER.fit(endless, "y", con=con)
    assert time.monotonic() - start < 10


@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_between_any_two_statements_leaves_nothing(con):
    before = state(con)
    with sqlsplit.show_sql(shown := io.StringIO()):
        sqlsplit.ID3(max_depth=1).fit("t", "y", con=con)
    statements = shown.getvalue().split(";\n")[:-1]
    for number in range(1, len(statements) + 1):
        interrupt = Saboteur(number, lambda: signal.raise_signal(signal.SIGINT))
        with sqlsplit.show_sql(interrupt), pytest.raises(KeyboardInterrupt):
            sqlsplit.ID3(max_depth=1).fit("t", "y", con=con)
        assert state(con) == before, statements[number - 1]


@pytest.mark.parametrize("disk", ["temp_directory = ''", "max_temp_directory_size = '1MB'"])
def test_running_out_of_room(disk, tmp_path):
    with duckdb.connect(config={"temp_directory": str(tmp_path), "threads": 1}) as con:
        con.execute(f"SET memory_limit = '20MB'; SET {disk}")
        before = state(con)
        with pytest.raises(SqlsplitError, match=r"ran out of room.*memory_limit"):
            LEARNER.fit(con.sql("SELECT random() AS x, n % 2 AS y FROM range(20000000) AS t(n)"), "y")
        assert state(con) == before
        assert LEARNER.fit(con.sql(rows(500)), "y").depth > 0


@pytest.mark.parametrize("change", ["DELETE FROM changing WHERE x > 50", "DROP TABLE changing"])
def test_a_table_that_changes_meanwhile(change, con):
    con.execute("CREATE TABLE changing AS FROM t")
    other = Saboteur(4, lambda: con.cursor().execute(change))
    with sqlsplit.show_sql(other), pytest.raises(SqlsplitError, match="changed or disappeared"):
        LEARNER.fit("changing", "y", con=con)
    con.execute("DROP TABLE IF EXISTS changing")


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
@pytest.mark.parametrize("removed", [False, True])
def test_a_file_that_changes_meanwhile(name, removed, con, tmp_path):
    path = tmp_path / name
    con.execute(f"COPY t TO '{path}'")
    other = Saboteur(4, path.unlink if removed else lambda: duckdb.connect().execute(f"COPY ({rows(90)}) TO '{path}'"))
    with sqlsplit.show_sql(other), pytest.raises(SqlsplitError, match="changed or disappeared"):
        LEARNER.fit(path, "y", con=con)


@pytest.mark.parametrize("sharing", ["connection", "cursors", "nothing"])
def test_fits_on_several_threads(sharing, con):
    frames = [con.sql(rows(500, flip)).df() for flip in range(6)]
    cons = [{"connection": con, "cursors": con.cursor(), "nothing": None}[sharing] for _ in frames]
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(lambda frame, on: str(LEARNER.fit(frame, "y", con=on)), frames, cons))
    assert found == [str(LEARNER.fit(frame, "y")) for frame in frames]


def test_temporary_folders_are_private_and_removed(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    private = open_database()
    [spill] = folder.iterdir()
    assert private.sql("SELECT current_setting('temp_directory')").fetchall() == [(str(spill),)]
    assert os.name == "nt" or spill.stat().st_mode & 0o077 == 0
    file = sqlsplit.File(written(tmp_path, "a.csv", b"x,y\n1,\xe9\n2,b\n"), encoding="cp1252")
    scored = LEARNER.fit(file, "y").predict(file)
    gc.collect()
    assert len(scored.fetchall()) == 2
    del private, scored
    gc.collect()
    assert not list(folder.iterdir())


def test_an_output_is_replaced_whole_or_not_at_all(tmp_path):
    path = written(tmp_path, "model.json", b"old")
    path.chmod(0o600)

    def fill_the_disk():
        with replacing(path) as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(SqlsplitError, match="No space left"):
        fill_the_disk()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")
    write_text(path, "new")
    assert (list(tmp_path.iterdir()), path.read_text(), path.stat().st_mode & 0o777) == ([path], "new", 0o600)


@pytest.mark.parametrize("name", ["no/such/folder.json", ".", "a\0b"])
def test_an_output_that_cannot_be_written(name, tmp_path):
    with pytest.raises(SqlsplitError, match="Cannot write"):
        write_text(tmp_path / name, "text")
