"""`--report` on the command line."""

import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from sqlsplit.cli import main

IRIS = ["tests/data/iris.csv", "--target", "class", "--exclude", "fold"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_fit_reports_the_evaluation_that_it_prints(path):
    result = run("fit", *IRIS, "--holdout", "0.4", "--report", path)
    accuracy = float(re.search(r"accuracy +([\d.]+)", result.stdout)[1])
    assert f"<span>Accuracy</span><b>{accuracy:.1%}</b>" in path.read_text("utf-8")
    assert "60 rows kept out of training (40% held out)" in path.read_text("utf-8")


def test_fit_without_evaluation_reports_no_quality(path):
    run("fit", *IRIS, "--no-evaluate", "--report", path)
    assert "No held-out rows were judged" in path.read_text("utf-8")


def test_tune_reports_the_chosen_model_and_warns_of_the_choice(path):
    result = run("tune", *IRIS, "--grid", "max_depth=1,2", "--folds", "2", "--report", path)
    assert "Chosen: CART(max_depth=2)" in result.stdout
    for phrase in ("CART(max_depth=2", "2-fold cross-validation", "a little optimistic"):
        assert phrase in path.read_text("utf-8")


@pytest.mark.parametrize("command", ["fit", "tune"])
def test_a_report_replaces_neither_an_input_nor_the_model(command, tmp_path, path):
    rows = tmp_path / "rows.csv"
    rows.write_text("x,y\n1,a\n")
    path.symlink_to(rows)
    assert "also an input" in run(command, rows, "-t", "y", "--report", path).stderr
    both = tmp_path / "both.html"
    assert "cannot both" in run(command, rows, "-t", "y", "--report", both, "--output", both).stderr
    assert rows.read_text() == "x,y\n1,a\n"


def test_the_command_line_starts_without_the_drawing_libraries():
    code = "import sys, sqlsplit.cli; print(sorted({'jinja2', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
