import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency
from sklearn.metrics import mutual_info_score

import sqlsplit
from tests import reference
from tests.growth.oracle import id3_splits, score
from tests.synthetic import messy, planted

LECTURE = {
    "age": (0.693536, 0.246750, 1.577406, 0.156428, 0.342857),
    "student": (0.788450, 0.151836, 1.000000, 0.151836, 0.367347),
    "credit": (0.892159, 0.048127, 0.985228, 0.048849, 0.428571),
    "income": (0.911063, 0.029223, 1.556657, 0.018773, 0.440476),
}


def test_the_worked_example():
    ranked = sqlsplit.rank(reference.BUYERS, "buyer").set_index("feature")
    assert list(ranked.index) == list(LECTURE)
    columns = ["conditional_entropy", "gain", "split_info", "gain_ratio", "gini"]
    np.testing.assert_allclose(ranked[columns], list(LECTURE.values()), atol=1e-6)
    assert sqlsplit.entropy(reference.BUYERS, "buyer") == pytest.approx(0.940286, abs=1e-6)
    assert sqlsplit.gini(reference.BUYERS, "buyer") == pytest.approx(1 - (81 + 25) / 196)
    table = sqlsplit.contingency(reference.BUYERS, "buyer", feature="age")
    assert {age: (row[True], row[False]) for age, row in table.to_dict("index").items()} == {
        "<=30": (2, 3),
        "31..40": (4, 0),
        ">=41": (3, 2),
    }
    young = pd.read_csv(reference.BUYERS).query("age == '<=30'")
    assert sqlsplit.rank(young, "buyer", by="gini").loc[0, ["feature", "gini"]].tolist() == ["student", 0]


@pytest.mark.parametrize("name", reference.EXPECTED)
def test_reference_scores(name):
    expected = reference.EXPECTED[name]
    ranked = sqlsplit.rank(reference.path(name), "class", exclude="fold", measures="chi2").set_index("feature")
    assert sqlsplit.entropy(reference.path(name), "class") == pytest.approx(expected["class_entropy"], abs=1e-12)
    for feature, scores in expected["scores"].items():
        assert ranked.loc[feature, list(scores)].to_dict() == pytest.approx(scores, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "tolerance"), [("credit-g", 1e-6), ("wdbc", 1e-6), ("penguins", 1e-6), ("iris", 1e-3), ("soybean", 0.05)]
)
def test_reference_relieff(name, tolerance):
    """The last two have equally distant neighbours, among which Weka chooses by row order."""
    ranked = sqlsplit.rank(reference.path(name), "class", exclude="fold", by="relieff").set_index("feature")
    assert ranked.relieff.to_dict() == pytest.approx(reference.EXPECTED[name]["relieff"], abs=tolerance)


def test_relieff_samples_a_large_table_and_sees_interactions():
    table = planted(0, 12_000).drop(columns=["noise2", "noise3"]).assign(label=lambda t: (t.a > 0.5) ^ (t.b > 0.5))
    first, second = (sqlsplit.rank(rows, "label", by="relieff") for rows in (table, table[::-1]))
    assert set(first.feature[:2]) == {"a", "b"}
    np.testing.assert_allclose(first.relieff, second.relieff, atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_thresholds_and_measures_against_brute_force(seed, request):
    if seed % 2:
        request.getfixturevalue("forced_bins")
    table, by = messy(seed).drop(columns="weight"), ["gain", "gini", "chi2"][seed % 3]
    labels, ones = table.label.to_numpy(), np.ones(len(table))
    measures = ["mutual_information", "deviance", "chi2"]
    for row in sqlsplit.rank(table, "label", by=by, measures=measures).itertuples():
        column = table[row.feature]
        parts = (column if row.feature == "kind" else column > row.threshold).astype(str).where(column.notna(), "?")
        counts = pd.crosstab(parts, table.label)
        assert row.mutual_information == pytest.approx(mutual_info_score(parts, table.label))
        assert row.deviance == pytest.approx(chi2_contingency(counts, False, "log-likelihood").statistic)
        assert row.chi2 == pytest.approx(chi2_contingency(counts, False).statistic)
        if by == "chi2":
            tables = ([np.bincount(labels[part], minlength=3) for part in split] for split in id3_splits(column))
            assert row.chi2 == pytest.approx(max(chi2_contingency(t, False).statistic for t in tables))
        else:
            ours = row.gain if by == "gain" else sqlsplit.gini(table, "label") - row.gini
            assert ours == pytest.approx(max(score(by, labels, ones, split) for split in id3_splits(column)))


def test_a_frequency_acts_as_copies_and_a_weight_has_no_scale():
    table = messy(0).assign(n=lambda t: (t.weight * 2).astype(int) + 1)
    copied = table.loc[table.index.repeat(table.n)].drop(columns=["n", "weight"])
    everything = {"measures": ["chi2", "deviance", "relieff"]}
    grouped = sqlsplit.rank(table, "label", frequency="n", exclude="weight", **everything)
    pd.testing.assert_frame_equal(grouped, sqlsplit.rank(copied, "label", **everything))
    light, heavy = (
        sqlsplit.rank(table.assign(weight=table.weight * scale), "label", weight="weight", **everything)
        for scale in (1e-9, 1e9)
    )
    pd.testing.assert_frame_equal(light, heavy)


def test_adjusted_gain_is_about_zero_for_noise():
    random = np.random.default_rng(0)
    columns = {f"c{i}": random.integers(0, 400, 2000).astype(str) for i in range(12)}
    ranked = sqlsplit.rank(pd.DataFrame(columns).assign(y=random.integers(0, 3, 2000)), "y")
    assert ranked.gain.mean() > 0.3
    assert abs(ranked.adjusted_gain.mean()) < 0.01


def test_one_class_or_a_constant_feature_gains_exactly_nothing():
    table = pd.DataFrame({"x": [0.1, 0.2, 0.7], "constant": 3.3, "text": "t", "one": "a", "two": list("aab")})
    assert sqlsplit.rank(table, "one").gain.tolist() == [0, 0, 0, 0]
    ranked = sqlsplit.rank(table, "two").set_index("feature").drop(columns="threshold")
    assert ranked.loc[["constant", "text"], ["gain", "gain_ratio"]].to_numpy().tolist() == [[0, 0], [0, 0]]
    assert ranked.notna().all(axis=None)


def test_an_identifier_has_full_gain_but_a_low_ratio():
    table = pd.DataFrame({"id": list("stuvwxyz"), "same": list("aaaabbbb"), "y": list("aaaabbbb")})
    ranked = sqlsplit.rank(table, "y", features=["id", "same"])
    assert ranked.feature.tolist() == ["same", "id"]
    np.testing.assert_allclose(ranked[["gain", "gain_ratio"]], [[1, 1], [1, 1 / 3]])


def test_the_sql_that_is_shown_is_the_sql_that_runs(con):
    with sqlsplit.show_sql(log := io.StringIO()):
        ranked = sqlsplit.rank(reference.BUYERS, "buyer", features=["age"])
    results = [con.execute(statement).fetchall() for statement in log.getvalue().split(";\n\n")[:-1]]
    assert any(rows and pytest.approx(ranked.gain[0]) in rows[0] for rows in results)
