"""The documented rules of prediction, a row at a time in Python. It reads only the fields of a model."""

import math
from fractions import Fraction

import pandas as pd


def probabilities(model, row):
    if model.kind == "additive":
        powers = [1.0] * (model.link == "logit") + [math.exp(score) for score in scores(model, row)]
        return [power / sum(powers) for power in powers]
    votes = [0.0] * len(model.labels)
    for weight, node in _ends(model, row):
        total = sum(node.counts) + model.smoothing
        own = node.value or [(count + model.smoothing / len(votes)) / total for count in node.counts]
        votes = [vote + weight * probability for vote, probability in zip(votes, own, strict=True)]
    return [vote / sum(votes) for vote in votes]


def mean(model, row):
    """Without rounding, until the end."""
    if model.kind == "additive":
        [score] = scores(model, row)
        return math.exp(score) if model.link == "log" else score
    ends = [(Fraction(weight), Fraction(node.value[0])) for weight, node in _ends(model, row)]
    return float(sum(weight * value for weight, value in ends) / sum(weight for weight, _ in ends))


def scores(model, row):
    terms = [[base] for base in model.base]
    for node, place in zip(model.trees, model.adds_to, strict=True):
        while node.split:
            [(_, node)] = _below(model, node, row)
        terms[place] += node.value
    return list(map(math.fsum, terms))


def contributions(model, row, label):
    """For each column, how far the tests on it move the score of the class `label`, or the number."""
    found = dict.fromkeys((feature.base.name for feature in model.features), 0.0)

    def score(node):
        if model.kind == "additive":
            return -node.value[0] if model.link == "logit" and label == 0 else node.value[0]
        if node.value:
            return node.value[label]
        return (node.counts[label] + model.smoothing / len(node.counts)) / (sum(node.counts) + model.smoothing)

    says = [1.0 if model.kind == "additive" else vote / sum(model.votes) for vote in model.votes]
    walks = list(zip(says, model.trees, strict=True))
    if model.link == "softmax":
        walks = [walk for walk, owner in zip(walks, model.adds_to, strict=True) if owner == label]
    for weight, node in walks:
        for portion, child in _below(model, node, row) if node.split else []:
            if any(child.counts) or child.value:
                found[model.features[node.split.feature].base.name] += weight * portion * (score(child) - score(node))
                walks.append((weight * portion, child))
    return found


def _ends(model, row):
    """The nodes that answer for the row, each with its say."""
    walks = list(zip(model.votes, model.trees, strict=True))
    for weight, node in walks:
        below = _below(model, node, row) if node.split else []
        for portion, child in below:
            if any(child.counts) or child.value:
                walks.append((weight * portion, child))
            elif model.kind != "rules":
                yield weight * portion, node
        if not below:
            yield weight, node


def _value(feature, row):
    value = row[feature.base.name]
    if not feature.derived or pd.isna(value):
        return value
    if feature.derived.kind == "rank":
        known = feature.base.values
        return known.index(value) + 1 if value in known else feature.derived.unlisted
    return value.isoweekday() if feature.derived.kind == "weekday" else getattr(value, feature.derived.kind)


def _below(model, node, row):
    split, feature = node.split, model.features[node.split.feature]
    value = _value(feature, row)
    if pd.isna(value):
        if model.spreads:
            return [(child.weight / node.weight, child) for child in node.children]
        branch = split.unseen if split.missing is None else split.missing
    elif split.groups:
        branch = next((n for n, group in enumerate(split.groups) if value in map(feature.parse, group)), split.unseen)
        if branch is None and model.spreads:
            return []
    elif split.threshold is None:
        branch = 0
    else:
        branch = value > (feature.parse(split.threshold) if isinstance(split.threshold, str) else split.threshold)
    return [(1.0, node.children[node.default_branch if branch is None else branch])]
