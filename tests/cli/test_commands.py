import io
import json
import os
import subprocess
import sys

import duckdb
import pandas as pd
import pytest
from click.testing import CliRunner

from sqlsplit.cli import main
from tests import reference
from tests.synthetic import customer_months

PENGUINS = reference.ROOT / "warehouse" / "seeds" / "penguins.csv"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result

    return invoke


def test_rank_in_each_format(run):
    arguments = ("rank", reference.BUYERS, "--target", "buyer")
    assert run(*arguments).stdout.splitlines()[1].startswith("age")
    assert pd.read_csv(io.StringIO(run(*arguments, "--format", "csv").stdout)).gain[0] == pytest.approx(
        0.24675, abs=1e-5
    )
    assert json.loads(run(*arguments, "--format", "json", "--where", "age = '<=30'").stdout)[0]["feature"] == "student"
    assert "GROUP BY" in run(*arguments, "--show-sql").stderr


def test_from_fit_to_prediction(run):
    fitted = run("fit", PENGUINS, "-t", "species", "--exclude", "year,sex", "-o", "model.json").stdout
    assert "5-fold cross-validation" in fitted
    assert run("show", "model.json").stdout in fitted
    assert run("show", "model.json", "--importance").stdout.splitlines()[1].startswith("flipper_length_mm")
    scored = pd.read_csv(io.StringIO(run("predict", "model.json", PENGUINS, "--reasons", 1).stdout))
    accuracy = json.loads(run("evaluate", "model.json", PENGUINS, "--format", "json").stdout)["accuracy"]
    assert (scored.prediction == scored.species).mean() == pytest.approx(accuracy)
    exported = duckdb.sql(run("export", "model.json", "--table", PENGUINS, "--reasons", 1).stdout).df()
    assert exported.prediction.tolist() == scored.prediction.tolist()
    assert exported.reason_1.tolist() == scored.reason_1.tolist()
    assert (
        "at node 1"
        in run("explain", PENGUINS, "-t", "species", "--feature", "island", "--model", "model.json", "--node", 1).stdout
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["-a", "id3", "--max-depth", 1], "ID3 for species: 3 leaves"),
        (["-a", "c45", "--prune", "none", "--holdout", 0.2], "20% held out"),
        (["-a", "c50", "--rules", "--no-evaluate"], "otherwise"),
        (["-a", "forest", "--n-trees", 10], "out of bag"),
        (["--folds", "year"], "cross-validated by year"),
    ],
)
def test_fit_options(run, options, expected):
    assert expected in run("fit", PENGUINS, "-t", "species", *options).stdout


def test_fit_never_flatters(run):
    assert "accuracy" not in run("fit", reference.BUYERS, "-t", "buyer").stdout
    customer_months(0).to_parquet("months.parquet")
    assert "grouped by customer" in run("fit", "months.parquet", "-t", "label", "--prune", "none").stdout


def test_tune_and_score_in_a_database(run):
    with duckdb.connect("shop.duckdb") as con:
        con.read_csv(str(PENGUINS)).create("birds")
    tuned = run("tune", "birds", "--db", "shop.duckdb", "-t", "species", "--grid", "max_depth=1,3", "-o", "model.json")
    assert "Chosen: CART(max_depth=3)" in tuned.stdout
    run("predict", "model.json", "--query", "FROM birds LIMIT 7", "--db", "shop.duckdb", "--into", "scored")
    with duckdb.connect("shop.duckdb") as con:
        assert con.sql("SELECT count(prediction) FROM scored").fetchall() == [(7,)]


def test_an_error_is_one_line(run):
    result = run("fit", PENGUINS, "-t", "specie", fails=True)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert "Did you mean 'species'?" in result.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    hasty = """if True:
        import tqdm, sqlsplit.cli
        tqdm.tqdm = lambda real=tqdm.tqdm, **options: real(**options | {'delay': 0})
        sqlsplit.cli.main()"""
    command = [sys.executable, "-c", hasty, "fit", PENGUINS, "-t", "species", "-a", "c45"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"Fitting" in os.read(screen, 100_000)
    os.close(screen)
    os.close(terminal)


def test_fitting_a_file_loads_no_library_that_it_does_not_need():
    command = [sys.executable, "-X", "importtime", "-m", "sqlsplit", "fit", PENGUINS, "--target", "species"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "duckdb" in loaded
    assert not loaded & {"jinja2", "matplotlib", "numpy", "openpyxl", "pandas", "pyarrow", "tqdm"}
