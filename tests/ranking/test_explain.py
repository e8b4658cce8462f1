import pytest

import sqlsplit
from tests import reference


def test_the_worked_example():
    text = str(sqlsplit.explain(reference.BUYERS, "buyer", feature="age"))
    assert "entropy(all) = -5/14 log2(5/14) - 9/14 log2(9/14) = 0.940286" in text
    assert "gain = 0.940286 - 0.693536 = 0.246750" in text
    assert "gain_ratio = 0.246750 / 1.577406 = 0.156428" in text
    assert "gini = 4/14 × 0.000000 + 5/14 × 0.480000 + 5/14 × 0.480000 = 0.342857" in text


def test_its_sql_runs_by_itself(con):
    con.read_csv(str(reference.path("penguins"))).create("penguins")
    for feature in ("sex", "body_mass_g"):
        explanation = sqlsplit.explain("penguins", "class", feature=feature, con=con)
        assert con.sql(explanation.sql).df().gain[0] == pytest.approx(explanation.scores["gain"])


def test_within_a_node():
    model = sqlsplit.ID3().fit(reference.BUYERS, "buyer")
    node = model.nodes().query("condition == 'age = <=30'").node.item()
    explanation = sqlsplit.explain(reference.BUYERS, "buyer", feature="student", model=model, node=node)
    assert explanation.contingency.to_numpy().tolist() == [[3, 0], [0, 2]]
    assert explanation.scores["gini"] == 0


@pytest.mark.parametrize("learner", [sqlsplit.CART(), sqlsplit.ID3(), sqlsplit.C45(prune=None)], ids=repr)
def test_each_learner_explains_the_split_that_it_made(learner):
    table = reference.frame("penguins").drop(columns="fold")
    model = learner.fit(table, "class")
    nodes = model.nodes()
    for node in nodes[~nodes.is_leaf].head(3).itertuples():
        counts = sqlsplit.explain(table, "class", feature=node.feature, model=model, node=node.node).contingency
        assert counts.to_numpy().sum() == pytest.approx(node.rows)
        conditions = [f"{node.feature} {part}" for part in counts.index if part is not None]
        assert conditions == nodes[nodes.parent == node.node].condition.tolist()
