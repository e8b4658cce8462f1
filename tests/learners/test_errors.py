import pandas as pd
import pytest

import sqlsplit
from sqlsplit import C45, C50, CART, ID3, RandomForest, SqlsplitError
from tests import reference
from tests.synthetic import planted


@pytest.mark.parametrize(
    ("learner", "parameters", "message"),
    [
        (CART, {"max_dept": 3}, "Did you mean 'max_depth'"),
        (CART, {"max_depth": 0}, "max_depth must be a whole number"),
        (CART, {"max_depth": 2.5}, "max_depth must be a whole number"),
        (CART, {"criterion": "mse"}, "one of 'gini'"),
        (CART, {"prune": "mdl", "ccp_alpha": 0.1}, "belongs to cost-complexity"),
        (CART, {"class_weight": {"a": -1}}, "class_weight of 'a'"),
        (ID3, {"min_samples_leaf": 0}, "min_samples_leaf"),
        (ID3, {"min_impurity_decrease": float("nan")}, "min_impurity_decrease"),
        (C45, {"confidence": 0.9}, "confidence"),
        (C50, {"costs": 5}, "costs must be like"),
        (RandomForest, {"max_features": "half"}, "max_features"),
    ],
)
def test_bad_parameters(learner, parameters, message):
    with pytest.raises(SqlsplitError, match=message):
        learner(**parameters)


@pytest.mark.parametrize(
    ("source", "target", "options", "message"),
    [
        ("custmers", "label", {}, "Did you mean 'customers'"),
        (reference.BUYERS.with_name("buyer.csv"), "buyer", {}, "Did you mean .*buyers.csv"),
        ("customers", "lable", {}, "Did you mean 'label'"),
        ("customers", "label", {"features": ["color"]}, "Did you mean 'colour'"),
        ("customers", "label", {"exclud": "a"}, "Did you mean 'exclude'"),
        ("customers", "colour", {"task": "regression"}, "'colour'"),
        ("customers", "label", {"weight": "colour"}, "must hold numbers"),
        ("customers", "label", {"frequency": "a"}, "whole number"),
        ("nobody", "label", {}, "no rows"),
    ],
)
def test_bad_data(con, source, target, options, message):
    con.from_df(planted(0, 100)).create("customers")
    con.execute("CREATE TABLE nobody AS FROM customers LIMIT 0")
    for job in (CART().fit, sqlsplit.rank):
        with pytest.raises(SqlsplitError, match=message):
            job(source, target, con=con, **options)


def test_keys_are_left_out_and_leaks_pointed_out(caplog):
    table = planted(0, 500).assign(number=range(500), name=[f"n{i}" for i in range(500)])
    table["closed"] = pd.Series(pd.date_range("2024-01-01", periods=500)).where(table.label)
    for notices in (CART().fit(table, "label").notices, sqlsplit.rank(table, "label").attrs["notices"]):
        assert "Left out 'number', 'name'" in notices[0]
        assert notices[1].startswith("Possible leak: 'closed' alone")
    assert "Possible leak" in caplog.text
    assert CART().fit(planted(0, 500), "label").notices == []
