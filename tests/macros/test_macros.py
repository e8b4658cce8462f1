import math

import duckdb
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import metrics

import sqlsplit
from sqlsplit.cli import main
from sqlsplit.macros.package import generated_files
from tests import reference
from tests.macros import tables
from tests.synthetic import messy

SCRIPT = reference.ROOT / "sql" / "duckdb.sql"


@pytest.fixture(scope="module")
def db():
    """Has the macros of the committed file, as a user without Python would."""
    with duckdb.connect() as con:
        con.execute(SCRIPT.read_text())
        tables.create_all(con)
        con.execute("""CREATE TABLE spelt AS SELECT range % 2 = 0 AS class,
            if(class, INTERVAL '1 day', INTERVAL '24 hours') AS one_day, if(class, '0', '-0.0')::DOUBLE AS zero
            FROM range(4)""")
        yield con


def test_the_committed_sql_is_up_to_date():
    folder = SCRIPT.parent
    committed = {
        path.relative_to(folder).as_posix(): path for path in [SCRIPT, *folder.glob("macros/generated/**/*.sql")]
    }
    stale = [name for name, text in generated_files().items() if committed.pop(name).read_text() != text]
    assert not stale + list(committed), "Run `make sql`."


@pytest.mark.parametrize(
    "name",
    [*(name.replace("-", "_") for name in reference.EXPECTED), "messy", "odd_names", "odd_values", "typed", "amounts"],
)
def test_rank_equals_pythons(db, name):
    tables.assert_ranks_as_python(db.sql(f"FROM sqlsplit_rank('{name}', 'class')").df(), name, db)


def test_rank_gives_the_lectures_gains(db):
    found = db.sql(f"SELECT feature, gain FROM sqlsplit_rank('{reference.BUYERS}', 'buyer') ORDER BY gain").fetchall()
    assert dict(found) == pytest.approx({"income": 0.029, "credit": 0.048, "student": 0.152, "age": 0.247}, abs=5e-4)


def test_thresholds_of_other_types_are_exact_text(db):
    found = dict(db.sql("SELECT feature, threshold_text FROM sqlsplit_rank('typed', 'class')").fetchall())
    expected = {
        "bigint": "9007199254740992",
        "fine_decimal": "-0.100000000000000000000000000210",
        "date": "1970-01-31",
        "seconds": "2024-01-01 00:00:20",
        "zoned": "2024-01-01 20:30:00+00",
        "nanoseconds": "2023-11-14 22:13:20.000002",
        "time": "10:20:30",
        "interval": "4 days 04:00:00",
        "constant": None,
    }
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize("name", ["one_day", "zero"])
def test_equal_values_that_print_differently_are_one_value(db, name):
    for options in (f"features := ['{name}']", f"features := ['{name}'], categorical := ['{name}']"):
        assert db.sql(f"SELECT gain FROM sqlsplit_rank('spelt', 'class', {options})").fetchall() == [(0,)]
    assert db.sql(f"FROM sqlsplit_entropy('spelt', '{name}')").fetchall() == [(0,)]
    assert db.sql(f"SELECT rows FROM sqlsplit_confusion('spelt', '{name}', '{name}')").fetchall() == [(4,)]


@pytest.mark.parametrize("classes", [2, 5, "numbers"])
def test_bins_never_change_the_threshold(db, tmp_path, classes):
    table = tables.amounts(60_000) if classes == "numbers" else messy(classes, 40_000, classes)
    table = table.rename(columns={"label": "class"})
    random = np.random.default_rng(0)
    table = table.assign(id=range(len(table)), tail=random.standard_cauchy(len(table)), rising=table.index / 7)
    table.to_parquet(path := tmp_path / "rows.parquet")
    tables.assert_ranks_as_python(db.sql(f"FROM sqlsplit_rank('{path}', 'class')").df(), path, db)


def test_nan_is_seen_behind_parquet_statistics(db, tmp_path):
    db.from_arrow(tables.write_hidden_nan(path := tmp_path / "rows.parquet")).create("plainly_missing")
    tables.assert_ranks_as_python(db.sql(f"FROM sqlsplit_rank('{path}', 'class')").df(), "plainly_missing", db)
    for call in (
        "rank('{}', 'class', categorical := ['x', 'constant_or_nan'])",
        "rank('{}', 'constant_or_nan')",
        "contingency('{}', 'class', 'constant_or_nan')",
        "entropy('{}', 'x')",
        "confusion('{}', 'constant_or_nan', 'single')",
        "roc('{}', 'class', 'x')",
        "auc('{}', 'class', 'constant_or_nan')",
    ):
        found, expected = (db.sql(f"FROM sqlsplit_{call.format(rows)}").df() for rows in (path, "plainly_missing"))
        pd.testing.assert_frame_equal(found, expected, obj=call)


@pytest.mark.parametrize(
    "options",
    [
        {"features": ["TEXT_KEY", "running_key", "date"]},
        {"exclude": ["date", "float"], "categorical": ["infinite", "decimal", "running_key"]},
    ],
    ids=str,
)
def test_choosing_features(db, options):
    arguments = ", ".join(f'"{name}" := {columns}' for name, columns in options.items())
    found = db.sql(f"FROM sqlsplit_rank('typed', 'class', {arguments})").df()
    tables.assert_ranks_as_python(found, "typed", db, **options)


def test_a_wide_table(db):
    columns = [f"hash(range, {n}) % 9" + " || 'v'" * (n % 2) + f" AS c{n}" for n in range(200)]
    db.execute(f"CREATE TABLE wide AS SELECT {', '.join(columns)}, range % 2 AS class FROM range(300)")
    found = db.sql("FROM sqlsplit_rank('wide', 'class')").df().set_index("feature")
    rows = db.table("wide").df()
    for name in rows.columns[1:200:2]:
        expected = metrics.mutual_info_score(rows[name], rows["class"])
        assert found.mutual_information[name] == pytest.approx(expected, abs=1e-9)
    assert len(found) == 200


def test_one_class_gains_exactly_nothing(db):
    db.execute("CREATE VIEW setosa AS FROM iris QUALIFY class = min(class) OVER ()")
    assert db.sql("SELECT DISTINCT gain, gain_ratio FROM sqlsplit_rank('setosa', 'class')").fetchall() == [(0, 0)]


@pytest.mark.parametrize("name", ["counts", "scores", "points", "labels", "source"])
def test_the_macros_own_names_hide_nothing(db, name):
    db.execute(f"""CREATE TABLE {name} (target, score, source, actual, segment, class)
        AS VALUES (0, 0.5, 'a', 1, 1, 0), (1, 0.9, 'b', 2, 1, 1), (1, 0.5, 'b', 3, 2, 1)""")
    tables.assert_ranks_as_python(db.sql(f"FROM sqlsplit_rank('{name}', 'class')").df(), name, db)
    assert db.sql(f"FROM sqlsplit_auc('{name}', 'target', 'score')").fetchall() == [(0.75,)]
    points = db.sql(f"FROM sqlsplit_roc('{name}', 'target', 'score')").fetchall()
    assert points == [(math.inf, 0, 0), (0.9, 0, 0.5), (0.5, 1, 1)]


@pytest.mark.parametrize("measure", ["entropy", "gini"])
@pytest.mark.parametrize("column", ["infinite", "no_case", "class"])
def test_impurities_equal_pythons(db, measure, column):
    [(found,)] = db.sql(f"FROM sqlsplit_{measure}('typed', '{column}')").fetchall()
    assert found == pytest.approx(getattr(sqlsplit, measure)("typed", column, con=db), abs=1e-9)


@pytest.mark.parametrize("feature", ["sex", "bill_length_mm"])
def test_contingency_equals_pythons(db, feature):
    found = db.sql(f"FROM sqlsplit_contingency('penguins', 'class', feature := '{feature}')").df().fillna("~")
    table = found.pivot_table("rows", "part", "label", fill_value=0)
    assert (
        table.to_numpy().tolist() == sqlsplit.contingency("penguins", "class", feature=feature, con=db).values.tolist()
    )


def test_confusion_counts_each_pair(db):
    found = db.sql("FROM sqlsplit_confusion('penguins', 'class', 'island')").fetchall()
    expected = reference.frame("penguins").groupby(["class", "island"]).size()
    assert found == [(*pair, rows) for pair, rows in expected.items()]


@pytest.mark.parametrize("positive", [0, 2])
def test_auc_and_roc_against_scikit_learn(db, positive):
    rows = db.sql("SELECT class, coarse FROM messy WHERE coarse IS NOT NULL").df()
    truth, arguments = rows["class"] == positive, f"'messy', 'class', 'coarse', positive := {positive}"
    [(area,)] = db.sql(f"FROM sqlsplit_auc({arguments})").fetchall()
    assert area == pytest.approx(metrics.roc_auc_score(truth, rows.coarse), abs=1e-12)
    fpr, tpr, threshold = metrics.roc_curve(truth, rows.coarse, drop_intermediate=False)
    expected = pd.DataFrame({"threshold": threshold, "fpr": fpr, "tpr": tpr})
    pd.testing.assert_frame_equal(db.sql(f"FROM sqlsplit_roc({arguments})").df(), expected)


@pytest.mark.parametrize("feature", ["kind", "smooth"])
def test_the_means_of_a_numeric_target_equal_pythons(db, feature):
    found = db.sql(f"SELECT rows, mean FROM sqlsplit_contingency('amounts', 'class', '{feature}')").df()
    expected = sqlsplit.contingency("amounts", "class", feature=feature, con=db)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("target", "task"), [("constant", "regression"), ("bigint", "classification")])
def test_the_task_may_be_stated(db, target, task):
    db.execute(f"CREATE OR REPLACE VIEW stated AS SELECT float, boolean, {target} AS class FROM typed")
    found = db.sql(f"FROM sqlsplit_rank('stated', 'class', task := '{task}')").df()
    tables.assert_ranks_as_python(found, "stated", db, task=task)


def test_errors_against_scikit_learn(db):
    db.execute("CREATE VIEW guessed AS SELECT class, 1e9 + coarse AS guess FROM amounts")
    actual, guess = db.table("guessed").df().dropna().to_numpy().T
    expected = [
        m(actual, guess) for m in (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    ]
    assert db.sql("FROM sqlsplit_errors('guessed', 'class', 'guess')").fetchall() == [pytest.approx(expected)]


def test_auc_of_one_class_is_null(db):
    assert db.sql("FROM sqlsplit_auc('typed', 'constant', 'float')").fetchall() == [(None,)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("rank('iris', 'klass')", 'Column "klass" was selected but was not found'),
        ("rank('iris', 'class', features := ['petal'])", 'Column "petal" was selected but was not found'),
        ("rank('iris', 'class', exclude := ['petal'])", 'Column "petal" was selected but was not found'),
        ("contingency('iris', 'class', 'petal')", 'Column "petal" was selected but was not found'),
        ("auc('iris', 'class', 'petal')", 'Column "petal" was selected but was not found'),
        ("rank('typed', 'class', features := ['nested'])", "Cannot rank nested"),
        ("rank('typed', 'never_text')", "No row has a value in the target never_text"),
        ("rank('typed', 'running_key')", "running_key has 200 different values, .* Say which with task"),
        ("rank('typed', 'date', task := 'regression')", "Regression needs numbers, but date is DATE"),
        ("rank('typed', 'infinite', task := 'regression')", "The target infinite must be finite"),
        ("rank('iris', 'class', task := 'numbers')", "task must be classification or regression, not numbers"),
        ("errors('iris', 'class', 'fold')", "The columns class and fold must hold numbers"),
        ("auc('messy', 'class', 'smooth')", "class has the classes 0, 1, 2. Say which is positive"),
        ("auc('messy', 'class', 'smooth', positive := 7)", "There is no class 7"),
        ("roc('typed', 'class', 'text_key')", "The score column text_key must hold numbers"),
    ],
)
def test_mistakes_get_plain_messages(db, call, message):
    with pytest.raises(duckdb.Error, match=message):
        db.sql(f"FROM sqlsplit_{call}").fetchall()


def test_macros_stay_only_when_asked(tmp_path):
    path, query = tmp_path / "shop.duckdb", f"FROM sqlsplit_entropy('{reference.BUYERS}', 'buyer')"
    duckdb.connect(path).close()
    with duckdb.connect(path, read_only=True) as con:
        sqlsplit.install_macros(con)
        assert con.sql(query).fetchall() == [(pytest.approx(0.940, abs=5e-4),)]
    with duckdb.connect(path) as con:
        with pytest.raises(duckdb.CatalogException):
            con.sql(query)
        sqlsplit.install_macros(con, persistent=True)
    with duckdb.connect(path, read_only=True) as con:
        assert len(con.sql(f"FROM sqlsplit_rank('{reference.BUYERS}', 'buyer')").fetchall()) == 4


def test_the_command_prints_the_committed_file():
    assert CliRunner().invoke(main, ["macros"]).stdout == SCRIPT.read_text()
