"""Models with the features that the format has, built without a learner. They test `id` and the text `node`."""

from sqlsplit import Model
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature

FEATURES = (Feature("id", "BIGINT", True), Feature("node", "VARCHAR", False))
CLASSES = Feature("y", "VARCHAR", False, ("a", "b", "c"))


def model_of(*trees, target=CLASSES, features=FEATURES, **fields):
    fields = {"kind": "forest" if len(trees) > 1 else "tree", "votes": (1.0,) * len(trees)} | fields
    return Model(Ensemble("CART", {}, target, features, trees, **fields))


def valued(cut=40.0):
    """Each value favours another class than the counts do. One leaf has only a value, and one not even that."""
    low = Node((9.0, 1.0, 0.0), 10.0, value=(0.2, 0.7, 0.1))
    below = [
        Node((0.0, 5.0, 1.0), 6.0),
        Node((0.0, 0.0, 0.0), 0.0),
        Node((0.0, 0.0, 0.0), 0.0, value=(0.5, 0.25, 0.25)),
    ]
    high = Node((0.0, 5.0, 1.0), 6.0, Split(1, groups=(("v1",), ("v2", "v3"), ("v4", "v5"))), below)
    high.value = (0.1, 0.3, 0.6)
    return Node((9.0, 6.0, 1.0), 16.0, Split(0, cut), [low, high])


def listing(names, feature=1, missing=None):
    """It lists only the categories of its larger branch, which the others would take if `unseen` were ignored."""
    leaves = [Node((1.0, 0.0, 2.0), 3.0), Node((1.0, 8.0, 0.0), 9.0)]
    return Node((2.0, 8.0, 2.0), 12.0, Split(feature, groups=((), tuple(names)), missing=missing, unseen=0), leaves)


FEW, MANY = ["v1", "v2", "v7", "V3"], ["V1", *(f"v{number}" for number in range(0, 200, 2))]
CLASSIFIERS = {
    "unseen": model_of(listing(FEW)),
    "unseen apart from missing": model_of(listing(FEW, missing=1), listing(FEW[:2])),
    "unseen though spreading": model_of(listing(FEW), spreads=True),
    "unseen among many": model_of(listing(MANY), listing(FEW, missing=1)),
    "values": model_of(valued(), smoothing=1.0),
    "forest of values": model_of(valued(), valued(90.0).copy(), votes=(1.0, 2.5)),
}
