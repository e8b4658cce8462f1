"""Reading options, outputs and users' text on the command line."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner

import sqlsplit
from sqlsplit.cli import main

LABELS = ["=1+1", "+", "-1", "@home", "'=x", "\x1b[31mred"]


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("shop.duckdb") as con:
        con.execute("CREATE TABLE scored AS SELECT unnest(range(6)) AS x, unnest(?) AS y", [LABELS])
        con.execute("CREATE VIEW seen AS FROM scored; COPY scored TO 'rows.parquet'")
    sqlsplit.CART(prune=None, min_samples_leaf=1).fit("rows.parquet", "y").save("model.json")


def test_reading_options():
    Path("odd.csv").write_bytes("Titel\nx;größe\n0,4;k.A.\n2,6;1.200\nSumme;\n".encode("cp1252"))
    assert "--encoding" in run("predict", "model.json", "odd.csv").stderr
    options = "--encoding cp1252 --skip 1 --skip-footer 1 --decimal , --thousands . --missing k.A."
    result = run("predict", "model.json", "odd.csv", *options.split(), "--where", "x > 1")
    assert result.stdout.splitlines()[1].startswith("2.6,1200,'@home")


def test_units_and_accountants_signs():
    Path("odd.csv").write_text("x\n$3\n(1 kg)\n")
    assert "--strip '$'" in run("predict", "model.json", "odd.csv").stderr
    result = run("predict", "model.json", "odd.csv", "--strip", "$", "--strip", "kg", "--accounting")
    assert [line.split(",")[0] for line in result.stdout.splitlines()] == ["x", "3", "-1"]


def test_csv_runs_nothing_in_a_spreadsheet_and_reads_back():
    run("predict", "model.json", "rows.parquet", "-o", "out.csv")
    with open("out.csv", newline="") as file:
        assert [row["prediction"] for row in csv.DictReader(file)] == ["'=1+1", "+", "-1", "'@home", "''=x", LABELS[5]]
    again = sqlsplit.load("model.json").predict("out.csv", prefix="new_")
    assert again.select("prediction").fetchall() == [(label,) for label in LABELS]
    assert ",'=1+1" in run("show", "model.json", "--rules", "--format", "csv").stdout


@pytest.mark.parametrize("view", [[], ["--rules"], ["--nodes", "--format", "json"]])
def test_values_cannot_steer_the_terminal(view):
    shown = CliRunner().invoke(main, ["show", "model.json", *view], color=True).stdout
    assert "[31mred" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    "arguments",
    [
        ["rows.parquet", "-o", "./rows.parquet"],
        ["*.parquet", "-o", "rows.parquet"],
        ["--query", "SELECT * FROM 'rows.parquet'", "-o", "rows.parquet"],
        ["scored", "--db", "shop.duckdb", "--into", "main.SCORED"],
        ["seen", "--db", "shop.duckdb", "--into", "scored"],
    ],
)
def test_an_input_is_never_the_output(arguments):
    assert "is also an input" in run("predict", "model.json", *arguments).stderr


@pytest.mark.parametrize("source", ["scored", "rows.csv"])
def test_into_writes_a_table(source):
    Path("rows.csv").write_text("x\n0\n1\n2\n3\n4\n5\n")
    assert run("predict", "model.json", source, "--db", "shop.duckdb", "--into", "out").stderr == ""
    with duckdb.connect("shop.duckdb") as con:
        assert con.sql("SELECT list(prediction ORDER BY x) FROM out").fetchall() == [(LABELS,)]


def test_a_failed_prediction_keeps_the_old_output():
    Path("out.csv").write_text("old")
    before = set(Path().iterdir())
    query = "SELECT CASE WHEN n < 9000 THEN n ELSE error('late') END AS x FROM range(10000) AS t(n)"
    assert "late" in run("predict", "model.json", "--query", query, "-o", "out.csv").stderr
    assert (set(Path().iterdir()), Path("out.csv").read_text()) == (before, "old")


def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "sqlsplit", "predict", "model.json", "--query", "FROM range(50000) AS t(x)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"x,prediction")
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_gives_a_message():
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "sqlsplit", "predict", "model.json", "rows.parquet"]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode
    assert result.stderr.startswith("Error: ")
    assert "No space left" in result.stderr


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_as_a_source():
    os.mkfifo("rows.csv")
    assert "is a pipe" in run("predict", "model.json", "rows.csv").stderr
