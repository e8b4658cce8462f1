"""With SELECT as the only right: which statements run, what a change of the source does, and `local=True`."""

import io
import re
from contextlib import contextmanager

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner
from pandas.testing import assert_frame_equal

import sqlsplit
from sqlsplit import C45, C50, CART, ID3, GradientBoosting, RandomForest, SqlsplitError
from sqlsplit.cli import main
from tests.backends.faults import before_statement
from tests.synthetic import messy, planted, shape

TEXTBOOK = CART(prune=None, max_depth=2)
on_two_engines = pytest.mark.parametrize("engine", ["postgres_reader", "clickhouse"], indirect=True)


@contextmanager
def statements():
    found = []
    with sqlsplit.show_sql(shown := io.StringIO()):
        yield found
    found += shown.getvalue().split(";\n\n")[:-1]


@pytest.mark.parametrize(("bins", "a_level"), [(4, 1), (None, 2)])
@pytest.mark.parametrize("label", ["label", "noise1"])
def test_the_statements_that_a_level_takes(postgres_reader, forced_bins, bins, a_level, label):
    table, counts = postgres_reader.put(planted(0, 600)), []
    for depth in (1, 3):
        with statements() as run:
            model = CART(prune=None, max_depth=depth, max_bins=bins).fit(table, label, con=postgres_reader.con)
        counts.append(len(run))
    assert model.depth == 3
    assert counts[1] - counts[0] == 2 * (a_level + (label != "label"))
    assert counts[0] <= 16


def test_small_folds_share_their_levels(postgres_reader):
    table, counts = postgres_reader.put(planted(0, 200)), {}
    for folds, depth in ((2, 1), (2, 3), (4, 3)):
        with statements() as run:
            sqlsplit.cross_validate(
                CART(prune=None, max_depth=depth), table, "label", folds=folds, con=postgres_reader.con
            )
        counts[folds, depth] = len(run)
    assert counts[2, 3] - counts[2, 1] == 2
    assert counts[4, 3] - counts[2, 3] == 2 * 3


def test_a_read_only_transaction_is_enough(postgres_reader):
    rows, con = messy(1), postgres_reader.owner.con
    table = postgres_reader.put(rows)
    with con.transaction():
        con.execute("SET TRANSACTION READ ONLY")
        assert shape(CART().fit(table, "label", con=con)) == shape(CART().fit(rows, "label"))


@pytest.fixture
def stored_if_small(monkeypatch):
    monkeypatch.setattr("sqlsplit.backends.clickhouse.backend._STORED_BYTES", range(1, 2**30))


@pytest.mark.parametrize(("engine", "label"), [("clickhouse", "label"), ("chdb", "smooth")], indirect=["engine"])
def test_clickhouse_stores_a_working_table_and_drops_it(engine, label, stored_if_small, forced_bins):
    table = engine.put(rows := messy(3))
    with statements() as run:
        model = TEXTBOOK.fit(table, label, con=engine.con)
    assert shape(model) == shape(TEXTBOOK.fit(rows, label))
    made, dropped = (re.findall(rf"{verb} TEMPORARY TABLE (\w+)", ";".join(run)) for verb in ("CREATE", "DROP"))
    assert "__sqlsplit_rows_2" in made
    assert sorted(made) == sorted(dropped)


def test_clickhouse_needs_no_setting(clickhouse, stored_if_small):
    import clickhouse_connect

    clickhouse.command("CREATE TABLE few ENGINE = Memory AS SELECT number % 9 AS x, x > 4 AS y FROM numbers(90)")
    with clickhouse_connect.get_client(interface="chdb") as client:
        client.command("SET readonly = 1")
        model = CART().fit("few", "y", con=client)
        assert model.evaluate("few", con=client).accuracy == 1


@on_two_engines
def test_a_tree_too_large_for_one_case(engine, monkeypatch):
    monkeypatch.setattr("sqlsplit.growth.in_place.fits_inline", lambda *_: False)
    monkeypatch.setattr("sqlsplit.scoring.scorer.fits_inline", lambda *_: False)
    rows, learner = messy(2), ID3(max_depth=3)
    assert shape(learner.fit(engine.put(rows), "label", con=engine.con)) == shape(learner.fit(rows, "label"))


def test_bigquery_gets_a_large_trees_recursion_at_the_top(bigquery, monkeypatch):
    monkeypatch.setattr("sqlsplit.growth.in_place.fits_inline", lambda *_: False)
    monkeypatch.setattr("sqlsplit.scoring.scorer.fits_inline", lambda *_: False)
    monkeypatch.setattr("sqlsplit.backends.dialect.Dialect.most_joins", 0)
    bigquery.create("xor", "SELECT MOD(n, 2) AS a, DIV(n, 2) AS b, n IN (1, 2) AS y FROM UNNEST([0, 1, 2, 3]) AS n")
    with statements() as run:
        assert TEXTBOOK.fit("xor", "y", con=bigquery).n_leaves == 4
    assert [text.count("WITH") for text in run if "RECURSIVE" in text] == [1]


ROWS = pd.DataFrame({"x": range(40), "z": [0, 1] * 20, "y": list("abab") * 5 + list("babb") * 5})


def test_the_learners_that_store_say_so_before_any_scan(postgres_reader):
    table = postgres_reader.put(ROWS)
    for learner in (C45(), C50(), RandomForest(), GradientBoosting()):
        with statements() as run, pytest.raises(SqlsplitError, match=r"needs scratch tables.*local=True"):
            sqlsplit.cross_validate(learner, table, "y", con=postgres_reader.con)
        assert not run


@pytest.mark.parametrize("change", ["SET x = 39 - x", "SET z = 2 WHERE x = 0", "SET y = 'c' WHERE x = 5"])
@pytest.mark.parametrize("moment", ["GROUPING SETS", r"AS position"])
def test_a_change_between_statements_is_an_error(postgres_reader, change, moment):
    """In the user's transaction at READ COMMITTED, as on other warehouses, each statement sees its own snapshot."""
    table, con = postgres_reader.put(ROWS), postgres_reader.con
    with (
        con.transaction(),
        before_statement(moment, lambda: postgres_reader.run(f"UPDATE {table} {change}")),
        pytest.raises(SqlsplitError, match="changed or disappeared"),
    ):
        TEXTBOOK.fit(table, "y", features=["x", "z"], con=con)


def test_a_change_that_is_undone_again_shows_in_the_counts(postgres_reader):
    table, con = postgres_reader.put(ROWS), postgres_reader.con

    labels = []

    def relabel(label):
        labels.append(label)
        postgres_reader.run(f"UPDATE {table} SET y = '{label}' WHERE x = 0")

    class Meddler(io.StringIO):
        def write(self, text):
            if ("AS position" in text and not labels) or ("HASH" in text and labels):
                relabel("a" if labels else "b")

    with con.transaction(), sqlsplit.show_sql(Meddler()), pytest.raises(SqlsplitError, match="changed or disappeared"):
        TEXTBOOK.fit(table, "y", features=["x", "z"], con=con)
    assert labels == ["b", "a"]


def test_a_column_that_is_not_used_may_change(postgres_reader):
    table, con = postgres_reader.put(ROWS), postgres_reader.con
    with con.transaction(), before_statement("AS position", lambda: postgres_reader.run(f"UPDATE {table} SET z = 5")):
        model = TEXTBOOK.fit(table, "y", features=["x"], con=con)
    assert shape(model) == shape(TEXTBOOK.fit(ROWS, "y", features=["x"]))


@on_two_engines
def test_a_view_that_draws_new_rows_each_time_is_an_error(engine):
    draw = "random()" if engine.dialect == "postgres" else "rand() / 4e9"
    engine.run(f"CREATE VIEW {(table := engine.put(ROWS))}_drawn AS SELECT x + {draw} AS x, y FROM {table}")
    with pytest.raises(SqlsplitError, match="changed or disappeared"):
        TEXTBOOK.fit(f"{table}_drawn", "y", con=engine.con)


def test_a_read_only_view_keeps_its_time_zone(postgres_reader):
    table = postgres_reader.put("SELECT TIMESTAMPTZ '2024-03-01 22:00:00+00' AS seen, 1 AS x")
    postgres_reader.run(f"CREATE VIEW {table}_days AS SELECT x, extract(day FROM seen)::int AS day FROM {table}")
    postgres_reader.con.execute("SET timezone = 'Asia/Tokyo'")
    assert TEXTBOOK.fit(f"{table}_days", "day", con=postgres_reader.con).classes == [2]


TYPES = """
    SELECT ['', 'NULL', chr(10) || '"b",', NULL][n % 4 + 1] AS word,
        ['0.1', 'nan', 'inf', NULL][n % 4 + 1]::DOUBLE AS x,
        (n / 7)::DECIMAL(20, 3) AS price, DATE '2024-02-27' + n::INT % 5 AS day, n % 3 = 0 AS flag,
        TIMESTAMP '2024-03-31 02:30:00' + to_microseconds(n % 6 * 2) AS seen, 'secret' || n AS note,
        TIMESTAMPTZ '2024-03-31 00:30:00+00' + to_hours(n % 2) AS zoned, 2 ** 53 + n % 2 AS large, n % 12 > 4 AS y
    FROM range(48) AS t (n)"""


@pytest.mark.parametrize("engine", ["postgres_reader", "clickhouse", "chdb", "trino", "spark"], indirect=True)
def test_local_brings_the_values_as_they_are_and_only_the_needed_columns(engine):
    table = engine.put(TYPES)
    with statements() as run:
        ranked = sqlsplit.rank(table, "y", exclude="note", local=True, con=engine.con)
    assert_frame_equal(ranked, sqlsplit.rank(duckdb.sql(TYPES), "y", exclude="note"))
    [download] = [text for text in run if re.search(rf"\b{table}\b", text) and "LIMIT 0" not in text]
    assert "note" not in download


def test_local_serves_every_learner_and_figure(postgres_reader):
    rows = messy(6, classes=2).assign(fold=[1, 2, 3] * 50)
    table, there = postgres_reader.put(rows), {"con": postgres_reader.con, "local": True}
    model = C45().fit(table, "label", weight="weight", **there)
    assert shape(model) == shape(C45().fit(rows, "label", weight="weight"))
    for figure in (
        lambda source, **options: sqlsplit.cross_validate(TEXTBOOK, source, "label", folds="fold", **options).auc,
        lambda source, **options: model.evaluate(source, weight="weight", **options).log_loss,
        lambda source, **options: sqlsplit.auc(source, "label", "smooth", **options),
        lambda source, **options: sqlsplit.entropy(source, "kind", **options),
    ):
        assert figure(table, **there) == pytest.approx(figure(rows))
    with pytest.raises(SqlsplitError, match="Did you mean 'kind'"):
        sqlsplit.entropy(table, "knid", **there)


@on_two_engines
def test_a_result_is_lazy_and_can_be_a_source(engine):
    scored = CART(prune=None).fit(ROWS, "y", features=["x", "z"]).predict(engine.put(ROWS), con=engine.con)
    assert scored.order("x DESC").filter("z = 0").select("x").limit(2).fetchall() == [(38,), (36,)]
    assert list(scored.filter("x < 0").df()) == [*ROWS, "prediction", "probability_a", "probability_b"]
    assert sqlsplit.auc(scored, "y", "probability_b") == 1


@pytest.mark.parametrize("engine", ["clickhouse", "chdb", "trino"], indirect=True)
def test_a_warehouse_creates_a_table_and_replaces_none(engine):
    table, model = engine.put(ROWS), TEXTBOOK.fit(ROWS, "y", features=["x"])
    model.predict(table, con=engine.con, into=f"{table}_scored")
    with pytest.raises(SqlsplitError, match="already exists"):
        model.predict(table, con=engine.con, into=f"{table}_scored")
    assert len(engine.query(f"SELECT prediction FROM {table}_scored")) == len(ROWS)


@pytest.mark.parametrize("engine", ["trino", "spark_connect"], indirect=True)
def test_the_command_line_takes_a_url(engine, request, tmp_path):
    if engine.dialect == "trino":
        url, table = request.getfixturevalue("trino_server").url, engine.put(ROWS)
    else:
        url, table = f"sc://{engine.con.client._builder.endpoint}", engine.stored(engine.put(ROWS))
    model = str(tmp_path / "model.json")
    fitted = CliRunner().invoke(
        main, ["fit", table, "-t", "y", "--features", "x,z", "--db", url, "--local", "-o", model]
    )
    assert fitted.exit_code == 0, fitted.output
    printed = CliRunner().invoke(
        main, ["predict", model, table, "--db", url, "--where", "x = 0"], catch_exceptions=False
    )
    assert re.match(r"x,z,y,prediction,.*\n0,0,a,", printed.stdout), printed.stderr
