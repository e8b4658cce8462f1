"""The documented rules of prediction, a row at a time in Python."""

import pandas as pd


def probabilities(model, row):
    votes = [0.0] * len(model.labels)
    for root, vote in zip(model.trees, model.votes, strict=True):
        walks = [(root, 1.0)]
        while walks:
            node, share = walks.pop()
            below = _below(model, node, row) if node.split else []
            walks += [(child, share * portion) for child, portion in below]
            if not below:
                votes = [sum_ + vote * share * p for sum_, p in zip(votes, model.probabilities(node), strict=True)]
    return [vote / sum(votes) for vote in votes]


def _below(model, node, row):
    split, feature = node.split, model.features[node.split.feature]
    value = row[feature.name]
    if pd.isna(value):
        if model.spreads:
            return [(child, child.weight / node.weight) for child in node.children]
        branch = node.missing_branch
    elif split.groups:
        branch = next((n for n, group in enumerate(split.groups) if value in map(feature.parse, group)), None)
        if branch is None and model.spreads:
            return []
        branch = node.default_branch if branch is None else branch
    elif split.threshold is None:
        branch = 0
    else:
        branch = value > (feature.parse(split.threshold) if isinstance(split.threshold, str) else split.threshold)
    return [(node.children[branch], 1.0)]
