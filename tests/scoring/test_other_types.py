from itertools import product

import duckdb
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

import sqlsplit
from sqlsplit import CART, SqlsplitError
from sqlsplit.cli import main
from tests.backends.databases import Database
from tests.scoring.other_types import CASES, NOT_ON_SPARK, Case

EVERY = CASES | NOT_ON_SPARK


@pytest.fixture(params=["duckdb", "postgres", "spark"])
def database(request, tmp_path):
    if request.param == "duckdb":
        con = duckdb.connect()
        con.execute("SET TimeZone = 'Asia/Tokyo'; SET default_collation = nocase; SET integer_division = true")
    else:
        con = request.getfixturevalue({"postgres": "pg", "spark": "spark"}[request.param])
    if request.param == "postgres":
        con.execute("SET LOCAL TimeZone = 'Asia/Tokyo'")
    return Database(request.param, con, tmp_path)


def predictions(rows):
    return "".join(rows.sort_values("id").prediction)


def copying(first, second, **options):
    return CART().fit(pd.DataFrame({"x": [first, second] * 30, "y": ["a", "b"] * 30}), "y", **options)


@pytest.mark.parametrize("name", EVERY)
def test_a_column_is_matched_or_refused_by_name(database, name):
    if database.dialect == "spark" and name in NOT_ON_SPARK:
        pytest.skip("Spark has no such type.")
    case = EVERY[name]
    model, table = case.model(), database.put(case.rows())
    if case.expected:
        assert predictions(database.read(model.predict(table, con=database.con))) == case.expected
    else:
        trained = "VARCHAR" if case.trained_as == "TEXT" else case.trained_as.removesuffix("TZ")
        with pytest.raises(SqlsplitError, match=f"learned 'x' as {trained}.*here it is [A-Z]+.*Convert the column"):
            model.predict(table, con=database.con)


@pytest.mark.parametrize("name", ["words_as_booleans", "doubles_as_floats", "dates_as_text", "codes_as_integers"])
def test_the_other_uses_follow_the_same_rules(con, name, tmp_path):
    case = CASES[name]
    case.model().save(tmp_path / "model.json")
    model, rows = sqlsplit.load(tmp_path / "model.json"), con.sql(case.rows())
    if case.expected:
        assert model.evaluate(rows).accuracy == 1
        assert model.drift(rows, rows).leaves.before.tolist() == [0.5, 0.5]
        assert model.permutation_importance(con.sql(f"FROM ({case.rows()}), range(20)")).importance[0] > 0.1
    for use in [] if case.expected else [model.evaluate, model.permutation_importance, lambda t: model.drift(t, t)]:
        with pytest.raises(SqlsplitError, match="learned 'x'"):
            use(rows)


@pytest.mark.parametrize(
    ("trained_as", "trained", "scored_as"),
    [
        ("TIMESTAMP_NS", ("2024-03-01 00:00:00.000000001", "2024-03-01 00:00:00.000000002"), "TEXT"),
        ("TIME_NS", ("09:00:00", "17:00:00"), "TIME"),
        ("TIME", ("09:00:00", "17:00:00"), "TIME_NS"),
    ],
)
def test_nanoseconds_are_kept(con, trained_as, trained, scored_as):
    case = Case(trained_as, trained, scored_as, categorical=False)
    assert predictions(case.model().predict(con.sql(case.rows())).df()) == "ab"


@pytest.mark.parametrize("categorical", [False, True])
def test_postgres_styles_change_no_exported_prediction(pg, tmp_path, categorical):
    values = {"INTERVAL": ("-1 day 02:00:00", "-1 day 03:00:00"), "DATE": ("2024-01-02", "2024-02-01")}
    cases = [Case(type_, pair, type_, categorical=categorical) for type_, pair in values.items()]
    database = Database("postgres", pg, tmp_path)
    tables = [database.put(case.rows()) for case in cases]
    pg.execute("SET LOCAL intervalstyle = sql_standard; SET LOCAL datestyle = 'SQL, DMY'")
    for case, table in zip(cases, tables, strict=True):
        query = case.model().to_sql(table, "postgres")
        assert predictions(database.query(f"SELECT id, prediction FROM ({query}) AS scored")) == "ab"


def test_many_categories_of_another_type(database):
    table = pd.DataFrame({"x": list(range(80)) * 3, "y": ["a", "b"] * 120})
    model = CART(prune=None).fit(table, "y", categorical="x")
    others = (duckdb.connect().from_df(table).select(f"CAST(x AS {t}) AS x, y") for t in ("TEXT", "DECIMAL(4,2)"))
    models = [model, *(CART(prune=None).fit(rows, "y", categorical="x") for rows in others)]
    types = ["DOUBLE", "DECIMAL(5,1)", "FLOAT"]
    pairs = product(models, types) if database.dialect == "duckdb" else zip(models, types, strict=True)
    for trained, type_ in pairs:
        rows = database.put(f"SELECT range AS id, CAST(range AS {type_}) AS x FROM range(4)")
        assert predictions(database.read(trained.predict(rows, con=database.con))) == "abab"


@pytest.mark.parametrize(
    ("classes", "labels", "accuracy"),
    [
        ([0, 1], "0.0e0, 1.0e0", 1),
        ([0, 1], "false, true", 1),
        ([0, 1], "0, 2", 0.5),
        (["No", "Yes"], "false, true", 1),
        (["1", "2"], "1e0, 2e0", 1),
        ([0, 1], "0.4e0, 0.6e0", None),
        ([0, 1], "'0.4', '1'", None),
        ([False, True], "0, 2", None),
        (["low", "high"], "0, 1", None),
    ],
)
def test_labels_are_matched_or_refused(database, classes, labels, accuracy):
    model = CART().fit(pd.DataFrame({"x": [1, 2] * 30, "y": classes * 30}), "y")
    rows = database.put(f"SELECT unnest([1, 2]) AS x, unnest([{labels}]) AS y")
    if accuracy:
        assert model.evaluate(rows, con=database.con).accuracy == accuracy
    else:
        with pytest.raises(SqlsplitError, match="learned 'y'"):
            model.evaluate(rows, con=database.con)


@pytest.mark.parametrize("many", [0, 70])
@pytest.mark.parametrize("name", ["words_as_booleans", "codes_as_integers", "words_as_integers"])
def test_exported_sql_is_right_or_fails(database, name, many):
    case = CASES[name]
    more = (f"0{number}" if name.startswith("codes") else f"word {number}" for number in range(10, 10 + many))
    model = Case("TEXT", (*case.trained, *more), "TEXT").model()
    query = model.to_sql(database.put(case.rows()), database.dialect)
    try:
        found = predictions(database.query(query))
    except Exception as error:
        found = type(error).__module__.partition(".")[0].strip("_")
    assert found in ("ab", "duckdb", "psycopg", "pyspark")


@pytest.mark.parametrize("many", [0, 70])
def test_exported_sql_reads_enums(con, pg, many):
    names = ["yes", "no", *(f"word {number}" for number in range(many))]
    model = Case("TEXT", tuple(names), "TEXT").model()
    for dialect, engine in {"duckdb": con, "postgres": pg}.items():
        engine.execute(f"CREATE TYPE answer AS ENUM {tuple(names)}")
        engine.execute("CREATE TABLE answers AS SELECT CAST('yes' AS answer) AS x")
        assert engine.execute(model.to_sql("answers", dialect)).fetchall()[0][1] == "a"


def test_a_default_collation_matches_no_further_categories(con):
    con.execute("SET default_collation = nocase; CREATE TABLE t AS SELECT unnest([1, 2]) id, unnest(['up', 'UP']) x")
    model = Case("TEXT", ("up", "down"), "TEXT").model()
    assert predictions(model.predict("t", con=con).df()) == "ab"
    both_seen = Case("TEXT", ("up", "UP"), "TEXT").model()
    assert predictions(con.sql(both_seen.to_sql("t")).df()) == "ab"


@pytest.mark.parametrize(
    "cells",
    [("Yes", "No"), ("01", "02"), (" up", " down"), ("NA", "1.5", "2.5"), ("1", "2", "?"), ("true", "false")],
    ids=str,
)
def test_the_sql_for_a_csv_file_agrees_with_predict(con, tmp_path, cells):
    path = tmp_path / "rows.csv"
    path.write_text("x,y\n" + "".join(f"{cell},{['yes', 'no'][n % 2]}\n" for n, cell in enumerate(cells)) * 30)
    model = CART().fit(path, "y")
    assert model.n_splits
    pd.testing.assert_frame_equal(con.sql(model.to_sql(str(path))).df(), model.predict(path).df())


def test_a_zone_in_a_csv_file_is_neither_dropped_nor_guessed(tmp_path):
    for name in ("timestamps_as_zoned", "zoned_as_timestamps"):
        (tmp_path / "rows.csv").write_text("\n".join(["x", *CASES[name].scored]))
        with pytest.raises(SqlsplitError, match="learned 'x'"):
            CASES[name].model().predict(tmp_path / "rows.csv")


def test_the_sql_lists_the_training_types_and_names_stay_text(con):
    name = "x */ SELECT 1; /*\n' y"
    rows = pd.DataFrame({name: [1.5, 2.5] * 30, "y": ["a", "b"] * 30})
    con.from_df(rows).create("t")
    query = CART().fit(rows, "y").to_sql("t")
    assert query.splitlines()[1].endswith(" y: DOUBLE")
    assert con.sql(query).df().prediction.tolist() == rows.y.tolist()


def test_a_stream_is_never_used_up_in_silence(con):
    copying("north", "south").predict(pa.table({"x": ["north"] * 3}).to_reader(), con=con, into="scored")
    assert con.sql("SELECT count(*) FROM scored").fetchall() == [(3,)]
    with pytest.raises(SqlsplitError, match="only once"):
        copying(1, 2).predict(con.from_arrow(pa.table({"x": ["1", "2"]}).to_reader()), con=con)


def test_the_command_line_points_out_new_categories_and_refuses_misfits(tmp_path):
    copying("north", "south").save(tmp_path / "model.json")
    for values, said in ((["N", "S"], "Note: 2 of the 2 values in 'x'"), ([1, 2], "learned 'x' as VARCHAR")):
        pd.DataFrame({"x": values}).to_parquet(tmp_path / "rows.parquet")
        assert (
            said in CliRunner().invoke(main, ["predict", f"{tmp_path}/model.json", f"{tmp_path}/rows.parquet"]).stderr
        )


def test_mostly_new_categories_are_pointed_out(database, caplog):
    model = copying("north", "south")
    for values, is_told in ((["north", "south", "S", None, None], False), (["north", "N", "S"], True)):
        table = database.put(pd.DataFrame({"x": values, "y": "a"}))
        caplog.clear()
        model.evaluate(table, con=database.con)
        model.predict(table, con=database.con, into=f"{table}_scored")
        assert caplog.text.count("2 of the 3 values in 'x'") == caplog.text.count("'x'") == 2 * is_told


@pytest.mark.parametrize("learner", [CART(), sqlsplit.C50(rules=True)], ids=repr)
def test_a_saved_model_does_not_call_its_training_categories_new(learner, tmp_path, caplog):
    rows = pd.DataFrame({"size": [0] * 900 + [1] * 100, "x": list("cde") * 300 + list("ab") * 50})
    rows["y"] = (rows.x == "a") | (rows["size"] == 0) & (rows.index % 10 > 0)
    learner.fit(rows, "y").save(tmp_path / "model.json")
    sqlsplit.load(tmp_path / "model.json").evaluate(rows)
    assert "does not know" not in caplog.text
