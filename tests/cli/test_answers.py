"""What `fit` leads with, for classes and numbers."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sqlsplit
from sqlsplit.cli import main
from sqlsplit.cli.answers import segments_text
from sqlsplit.evaluation.segments import segments


def fit(rows, *options):
    result = CliRunner().invoke(main, ["fit", str(rows), *options], catch_exceptions=False)
    return result.stdout or result.stderr


@pytest.fixture
def rows(tmp_path):
    """Of 50 rows each, 40 in the north have left and 15 in the south. The north claims 3 times a year."""
    north, years = np.arange(100) < 50, np.resize([1, 2], 100)
    left = np.arange(100) % 50 < np.where(north, 40, 15)
    table = {"region": np.where(north, "north", "south"), "left": left, "years": years}
    pd.DataFrame(table).assign(claims=years * np.where(north, 3, 1)).to_parquet(tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


def test_a_tree_leads_with_its_segments_and_their_held_out_check(rows):
    lines = fit(rows, "-t", "left", "--features", "region").splitlines()
    assert "training rows" in lines[0]
    assert lines[2].split()[:3] == ["50", "50%", "80%"]
    column = lines[1].index("held out")
    assert [line[column : column + 8].strip() for line in lines[2:4]] == ["80%", "30%"]


def test_a_forest_leads_with_its_drivers(rows):
    lines = fit(rows, "-t", "left", "--features", "region", "-a", "forest", "--n-trees", "3").splitlines()
    assert lines[1].split() == ["100%", "region"]


def test_a_cutoff_applies_to_the_held_out_figures(rows):
    assert "precision  0.5500  recall 1.0000" in fit(rows, "-t", "left", "--features", "region", "--cutoff", "0.1")
    assert "Leave one out" in fit(rows, "-t", "left", "--cutoff", "0.1", "--no-evaluate")


def test_a_rate_is_learned_from_an_exposure(rows):
    options = ["-t", "claims", "--features", "region", "--prune", "none"]
    assert re.search(r"r2 +1\.0000", fit(rows, *options, "--exposure", "years"))
    plain = sqlsplit.cross_validate(sqlsplit.CART(prune=None), rows, "claims", features="region", task="regression")
    assert plain.r2 < 0.8
    assert f"{plain.r2:.4f}" in fit(rows, *options, "--task", "regression")


def test_a_handful_of_outliers_does_not_lead_the_segments():
    amounts = [row // 20 * 10.0 for row in range(160)] + [900.0] * 2
    model = sqlsplit.CART(prune=None).fit(
        pd.DataFrame({"x": range(162), "y": amounts}), "y", features="x", task="regression"
    )
    title, _, first, *_ = segments_text(segments(model._ensemble), 5).splitlines()
    assert "among those of 10 rows or more" in title
    assert (first.split()[0], model.segments()["rows"][0]) == ("20", 2)


def test_a_rare_outcome_does_not_read_as_never(tmp_path):
    rows = pd.DataFrame({"x": [0, 0, 1, 1], "y": ["fraud", "genuine"] * 2, "n": [20, 99_980, 30, 9_970]})
    rows.to_parquet(path := tmp_path / "rows.parquet")
    shown = fit(path, "-t", "y", "--frequency", "n", "--positive", "fraud", "--report", str(tmp_path / "report.html"))
    assert "(100,000 rows, 0.02% fraud)" in shown
    assert "predicts fraud for none of these rows" in shown
    assert re.search(r"against 0\.04\d% overall", (tmp_path / "report.html").read_text(encoding="utf-8"))
    shown = fit(path, "-t", "y", "--frequency", "n", "--no-evaluate")
    assert "(100,000 rows, 99.98% genuine)" in shown
    assert "To look for the rarer class, pass --positive fraud." in shown


def test_the_seed_of_tune_reaches_a_forest(rows):
    options = ["-t", "left", "-a", "forest", "--grid", "n_trees=2", "--folds", "2", "--seed", "7"]
    assert "seed=7" in CliRunner().invoke(main, ["tune", str(rows), *options]).stdout


def test_a_missing_folder_is_found_before_the_fit(rows, tmp_path):
    assert fit(rows, "-t", "left", "-o", str(tmp_path / "absent" / "model.json")).startswith("Error: Cannot write")
