"""`into` and `save_table` create a table, replace the rows of their own earlier output, or refuse."""

import itertools
import re

import duckdb
import pandas as pd
import pytest

import sqlsplit
from sqlsplit import SqlsplitError
from tests.backends.databases import on_quick_writers
from tests.backends.faults import before_statement
from tests.synthetic import shape

_names = (f"output{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def model():
    return sqlsplit.ID3().fit(pd.DataFrame({"x": [1, 2], "y": ["a", "b"]}), "y")


@pytest.fixture
def out():
    """A name that no other test uses, as they share one Spark session."""
    return next(_names)


def put(database, columns=""):
    return database.put(f"SELECT range + 1 AS x {columns} FROM range(2)")


def content(database, table):
    return database.query(f"SELECT * FROM {table} ORDER BY x").filter(regex="^(?!probability)").to_dict("list")


SCORED = {"x": [1, 2], "prediction": ["a", "b"]}


def test_the_columns_follow_the_source_from_day_to_day(database, model, out):
    for columns, expected in [
        ("", {}),
        (", 'u' AS note, 7 AS size", {"note": ["u", "u"], "size": [7, 7]}),
        (", 8 AS size, 'v' AS note", {"note": ["v", "v"], "size": [8, 8]}),
        (', 0.5::DOUBLE AS "Size", 3 AS note', {"note": [3, 3], "Size": [0.5, 0.5]}),
        ("", {}),
    ]:
        model.predict(put(database, columns), con=database.con, into=out)
        assert content(database, out) == SCORED | expected


@on_quick_writers
def test_only_an_output_of_the_same_kind_is_replaced(database, model, out):
    source, con = put(database), database.con
    database.run(f"CREATE TABLE {out}_other AS SELECT 5 AS x")
    model.predict(source, con=con, into=out)
    for _ in range(2):
        sqlsplit.save_table(model, f"{out}_model", con=con)
    database.run(f"CREATE VIEW {out}_view AS SELECT * FROM {out}")
    for name, reason in [("other", "no column 'prediction'"), ("model", "holds a model"), ("view", "is a view")]:
        with pytest.raises(SqlsplitError, match=reason):
            model.predict(source, con=con, into=f"{out}_{name}")
    with pytest.raises(SqlsplitError, match="not an earlier output"):
        sqlsplit.save_table(model, out, con=con)
    assert (content(database, f"{out}_other"), content(database, out)) == ({"x": [5]}, SCORED)
    assert shape(sqlsplit.load_table(f"{out}_model", con=con)) == shape(model)


def test_an_earlier_output_that_is_read_is_kept(database, model, out):
    model.predict(put(database), con=database.con, into=out)
    database.run(f"CREATE VIEW {out}_few AS SELECT x FROM {out} WHERE x > 100")
    with pytest.raises(SqlsplitError, match="also an input"):
        model.predict(f"{out}_few", con=database.con, into=out.upper())
    assert content(database, out) == SCORED


@on_quick_writers
def test_a_full_name_in_another_schema_is_another_table(database, model, out):
    database.run(f"CREATE SCHEMA {out}_schema")
    database.run(f"CREATE TABLE {out} AS SELECT * FROM {put(database)}")
    catalog = {"duckdb": "memory", "postgres": "postgres", "spark": "spark_catalog"}[database.dialect]
    for name in (f"{out}_schema.{out}", f"{catalog}.{out}_schema.{out}"):
        model.predict(out, con=database.con, into=name)
    assert (content(database, f"{out}_schema.{out}"), content(database, out)) == (SCORED, {"x": [1, 2]})


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_the_old_rows_outlive_a_failure_in_the_swap(database, model, out, failure):
    model.predict(put(database, ", 7 AS size"), con=database.con, into=out)

    def fail():
        raise failure

    with before_statement(f"^INSERT .*{out}", fail), pytest.raises(failure):
        model.predict(put(database, ", 'u' AS note"), con=database.con, into=out)
    assert content(database, out) == SCORED | {"size": [7, 7]}


@on_quick_writers
def test_the_old_rows_outlive_a_source_that_fails(database, model, out):
    model.predict(source := put(database, ", 'u' AS note"), con=database.con, into=out)
    database.run(f"CREATE VIEW {out}_bad AS SELECT x, CAST(note AS INT) AS size FROM {database.stored(source)}")
    with pytest.raises(SqlsplitError, match="failed"):
        model.predict(f"{out}_bad", con=database.con, into=out)
    assert content(database, out) == SCORED | {"note": ["u", "u"]}


with_transactions = pytest.mark.parametrize("database", ["duckdb", "postgres"], indirect=True)


@with_transactions
def test_indexes_and_comments_stay(database, model):
    model.predict(put(database, ", 7 AS size, 1 AS gone"), con=database.con, into="scored")
    database.run("CREATE UNIQUE INDEX by_x ON scored (x); CREATE INDEX by_gone ON scored (gone)")
    database.run("COMMENT ON TABLE scored IS 'daily'")
    for _ in range(2):
        model.predict(put(database, ", 'big' AS size"), con=database.con, into="scored")
    assert database.query("SELECT indexname FROM pg_indexes WHERE tablename = 'scored'").values.tolist() == [["by_x"]]
    assert len(database.query("SELECT 1 AS n FROM pg_description WHERE description = 'daily'")) == 1
    for size in (1, "'c'"):
        with pytest.raises(SqlsplitError, match=r"(?i)duplicate(?!.*aborted)"):
            model.predict(database.put(f"SELECT 1 AS x, {size} AS size FROM range(2)"), con=database.con, into="scored")
    assert content(database, "scored") == SCORED | {"size": ["big", "big"]}


@with_transactions
def test_a_temporary_table_hides_its_namesake(database, model):
    model.predict(source := put(database), con=database.con, into="scored")
    database.run("CREATE TEMPORARY TABLE scored AS SELECT 9 AS x")
    with pytest.raises(SqlsplitError, match="not an earlier output"):
        model.predict(source, con=database.con, into="scored")
    database.run("ALTER TABLE scored ADD prediction TEXT")
    model.predict(put(database, ", 7 AS size"), con=database.con, into="scored")
    assert content(database, "scored") == SCORED | {"size": [7, 7]}
    database.run("DROP TABLE scored")
    assert content(database, "scored") == SCORED


@with_transactions
def test_the_search_path_is_followed(database, model):
    source, home = put(database), {"duckdb": "main", "postgres": "public"}[database.dialect]
    database.run('CREATE SCHEMA "la,ter"; CREATE TABLE "la,ter".scored AS SELECT 9 AS x, 1 AS prediction')
    path = f'{home},"la,ter"'
    database.run(f"SET search_path = {path if database.dialect == 'postgres' else repr(path)}")
    model.predict(source, con=database.con, into="scored")
    assert content(database, '"la,ter".scored') == SCORED


@with_transactions
def test_a_table_that_a_foreign_key_references_is_refused(database, model):
    database.run("CREATE TABLE scored (x INT PRIMARY KEY, prediction TEXT); CREATE TABLE t (x INT REFERENCES scored)")
    with pytest.raises(SqlsplitError, match="foreign key"):
        model.predict(put(database), con=database.con, into="scored")


@pytest.fixture
def duck(con, model):
    con.execute("CREATE TABLE source AS SELECT range + 1 AS x FROM range(2)")
    model.predict("source", con=con, into="scored")
    return con


def test_duckdb_sees_an_input_behind_a_macro(duck, model):
    duck.execute("CREATE MACRO some_rows() AS TABLE SELECT x FROM query_table('scored') LIMIT 1")
    with pytest.raises(SqlsplitError, match="also an input"):
        model.predict(duck.sql("FROM some_rows()"), into="scored")


def test_duckdb_refuses_a_table_with_triggers(duck, model):
    duck.execute("CREATE TRIGGER tidy AFTER DELETE ON scored FOR EACH STATEMENT DELETE FROM source")
    with pytest.raises(SqlsplitError, match="has triggers"):
        model.predict("source", con=duck, into="scored")


def test_duckdb_writes_inside_the_open_transaction_and_never_half(duck, model):
    duck.execute("BEGIN; INSERT INTO source VALUES (3)")
    model.predict("source", con=duck, into="scored")
    assert duck.execute("SELECT count(*) FROM scored").fetchall() == [(3,)]
    duck.execute("ROLLBACK; BEGIN")
    with before_statement("^INSERT", lambda: 1 / 0), pytest.raises(ZeroDivisionError):
        model.predict("source", con=duck, into="scored")
    assert duck.execute("COMMIT; SELECT count(*) FROM scored").fetchall() == [(2,)]


def test_duckdb_takes_a_databases_name_for_its_current_schema(duck, model):
    duck.execute("CREATE SCHEMA daily; USE memory.daily")
    model.predict(duck.sql("SELECT 1 AS x"), con=duck, into="memory.scored")
    assert [len(duck.table(f"{schema}.scored").fetchall()) for schema in ("daily", "main")] == [1, 2]


def test_duckdb_writes_to_an_attached_file(duck, model, tmp_path):
    duck.execute(f"ATTACH '{tmp_path}/other.duckdb'")
    model.predict(duck.sql("SELECT x, 7 AS size FROM scored"), into="other.scored")
    duck.execute("CREATE INDEX by_x ON other.scored (x)")
    model.predict(duck.sql("SELECT x, 'u' AS note FROM scored"), into="Other.Scored")
    duck.execute("DETACH other")
    with duckdb.connect(tmp_path / "other.duckdb") as other:
        assert other.execute("SELECT x, note FROM scored WHERE x = 2").fetchall() == [(2, "u")]
        assert other.execute("SELECT index_name FROM duckdb_indexes()").fetchall() == [("by_x",)]


@pytest.fixture
def server(pg, model):
    pg.execute("CREATE TABLE source AS SELECT generate_series(1, 2) AS x")
    model.predict("source", con=pg, into="scored")
    return pg


@pytest.mark.parametrize(
    ("setup", "reason"),
    [
        ("CREATE TABLE child () INHERITS (scored)", "child tables"),
        ("CREATE RULE keep AS ON INSERT TO scored DO INSTEAD NOTHING", "has rules"),
        (
            "CREATE TRIGGER t BEFORE UPDATE ON scored FOR ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
            "has triggers",
        ),
        (
            "ALTER TABLE scored ENABLE ROW LEVEL SECURITY; CREATE ROLE clerk; GRANT ALL ON scored, source TO clerk; "
            "SET ROLE clerk",
            "row security",
        ),
        (
            "ALTER TABLE source RENAME TO unused; CREATE FUNCTION hidden() RETURNS SETOF int LANGUAGE plpgsql AS "
            "'BEGIN RETURN QUERY SELECT x FROM scored LIMIT 1; END'; CREATE VIEW source AS SELECT hidden() AS x",
            "also an input",
        ),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_postgres_refuses(server, model, setup, reason):
    server.execute(setup)
    with pytest.raises(SqlsplitError, match=reason):
        model.predict("source", con=server, into="scored")
    server.execute("RESET ROLE")
    assert server.execute("SELECT count(*) FROM scored").fetchall() == [(2,)]


def test_postgres_refuses_a_name_that_it_would_cut(server, model):
    with pytest.raises(SqlsplitError, match="63 bytes"):
        model.predict("source", con=server, into="é" * 32)


def test_postgres_keeps_grants_policies_and_views_and_leaves_nothing(server, model):
    server.execute("GRANT SELECT ON scored TO PUBLIC; ALTER TABLE scored ENABLE ROW LEVEL SECURITY")
    server.execute("CREATE VIEW reading AS SELECT x FROM scored; INSERT INTO source VALUES (3)")
    facts = """
        SELECT oid, relacl::text, relrowsecurity, (SELECT array_agg(setting ORDER BY name) FROM pg_settings)
        FROM pg_class WHERE relname = 'scored' OR relpersistence = 't'"""
    before = server.execute(facts).fetchall()
    model.predict("source", con=server, into="scored")
    assert server.execute(facts).fetchall() == before
    assert server.execute("SELECT count(*) FROM reading").fetchall() == [(3,)]


def test_spark_keeps_an_external_table_where_it_is(spark, model, tmp_path, out):
    place = tmp_path / "scores"
    clauses = f"USING orc LOCATION '{place}' TBLPROPERTIES ('team' = 'risk')"
    spark.sql(f"CREATE TABLE {out} {clauses} AS SELECT 9 AS x, 'z' AS prediction, 1 AS gone")
    assert spark.table(out).count() == 1
    model.predict(spark.range(1, 3).toDF("x"), into=out)
    assert sorted(spark.table(out).select("x", "prediction").collect()) == [(1, "a"), (2, "b")]
    assert spark.read.orc(str(place)).count() == 2
    assert spark.catalog.getTable(out).tableType == "EXTERNAL"
    assert re.search("'team' = 'risk'", spark.sql(f"SHOW CREATE TABLE {out}").first()[0])
    assert not [table for table in spark.catalog.listTables() if "sqlsplit" in table.name]
    with pytest.raises(SqlsplitError, match="also an input"):
        model.predict(spark.read.orc(str(place)).select("x"), into=out)


@pytest.mark.parametrize(
    ("clauses", "reason"), [("csv", "Parquet or ORC"), ("parquet PARTITIONED BY (x)", "partitions")]
)
def test_spark_refuses(spark, model, out, clauses, reason):
    spark.sql(f"CREATE TABLE {out} (prediction STRING, x INT) USING {clauses}")
    with pytest.raises(SqlsplitError, match=reason):
        model.predict(spark.range(1, 3).toDF("x"), into=out)
