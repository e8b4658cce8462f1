"""Models with the features that the format has, built without a learner. They test `id` and the text `node`."""

import random
from dataclasses import replace

from sqlsplit import Model
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Derivation, Feature

FEATURES = (Feature("id", "BIGINT", True), Feature("node", "VARCHAR", False))
CLASSES = Feature("y", "VARCHAR", False, ("a", "b", "c"))
NUMBER = Feature("y", "DOUBLE", True)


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


def part(kind, base):
    return Feature(f"{kind}({base.name})", "INTEGER", kind == "hour", derived=Derivation(kind, base))


def ranked(base, names, unlisted):
    derived = Derivation("rank", replace(base, ordered=False, categories=tuple(names)), unlisted)
    return Feature(f"rank({base.name})", "INTEGER", True, derived=derived)


def ladder(*splits):
    """Each split's first branch is a leaf of its own, and its second goes on to the next split."""
    node = Node((1.0, 1.0, 9.0), 11.0)
    for place, split in enumerate(splits[::-1]):
        leaf = Node((5.0 + place, 7.0 * (place % 2), 0.0), 5.0 + place + 7 * (place % 2))
        node = Node(
            tuple(map(sum, zip(leaf.counts, node.counts, strict=True))), leaf.rows + node.rows, split, [leaf, node]
        )
    return node


def adding(trees, link, base, adds_to, **fields):
    """An additive model of the trees' shapes, with a different value in each node."""
    chance = random.Random(0)
    for node in (node for tree in trees for node in tree.nodes()):
        node.counts, node.value = (node.weight / 4,), (chance.uniform(-1, 1),)
    return model_of(*trees, kind="additive", link=link, base=base, adds_to=adds_to, **fields)


def shapes():
    mixed = ladder(Split(0, 20.5), Split(1, groups=(("v21", "v30"), ()), unseen=1, missing=0), Split(0, 70.0))
    return [mixed, listing(FEW), listing(MANY, missing=1), ladder(Split(0, 90.0, missing=1)), ladder()]


FEW, MANY = ["v1", "v2", "v7", "V3"], ["V1", *(f"v{number}" for number in range(0, 200, 2))]
CLASSIFIERS = {
    "unseen": model_of(listing(FEW)),
    "unseen apart from missing": model_of(listing(FEW, missing=1), listing(FEW[:2])),
    "unseen though spreading": model_of(listing(FEW), spreads=True),
    "unseen among many": model_of(listing(MANY), listing(FEW, missing=1)),
    "unseen among many in one tree": model_of(listing(MANY, missing=1)),
    "ranks": model_of(
        ladder(Split(0, 20.5), Split(1, 2.5, missing=0), Split(0, 70.0)),
        ladder(Split(0, 50.5, missing=0)),
        features=(ranked(FEATURES[1], MANY, 30), ranked(FEATURES[0], ["7", "3", "100", "12"], 4)),
    ),
    "values": model_of(valued(), smoothing=1.0),
    "forest of values": model_of(valued(), valued(90.0).copy(), votes=(1.0, 2.5)),
    "logit": adding(shapes(), "logit", (-0.4,), (0,) * 5, target=replace(CLASSES, categories=("a", "b"))),
    "softmax": adding(shapes(), "softmax", (0.1, -0.3, 0.0), (0, 1, 2, 0, 1)),
}


def stump(cut, low, high):
    leaves = [Node((2.0,), 2.0, value=(value,), mean=value, variance=0.25) for value in (low, high)]
    return Node(
        (4.0,), 4.0, Split(0, float(cut)), leaves, value=((low + high) / 2,), mean=(low + high) / 2, variance=1.5
    )


def stumps(low, high, **fields):
    return model_of(*(stump(20 + n * 7, low(n), high(n)) for n in range(7)), target=NUMBER, **fields)


REGRESSORS = {
    "one tree": model_of(stump(70, -2.5, 1 / 3), target=NUMBER, roles={"exposure": "id"}),
    "near a billion": stumps(lambda n: 1e9 + n / 7, lambda n: 1e9 + 1 + n, votes=(1.0, 2.5, *[0.5] * 5)),
    "tiny": stumps(lambda n: 1e-200 / (n + 1), lambda n: -3e-190 * (n + 1)),
    "of very different sizes": stumps(lambda n: 1e-9 / (n + 3), lambda n: 1e18 / (n + 3)),
    "all zero": stumps(lambda n: 0.0, lambda n: 0.0),
    "identity": adding(shapes(), "identity", (1e3,), (0,) * 5, target=NUMBER),
    "log": adding(shapes()[:1], "log", (-2.0,), (0,), target=NUMBER),
}
