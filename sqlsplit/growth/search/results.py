"""Reads the winners' rows back as splits, with the sums of their branches."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from operator import add, sub

from sqlsplit.backends import Row
from sqlsplit.growth.binning.codings import Coding
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.layout import Layout
from sqlsplit.growth.search.rules import BY_VALUE, MASK, MISSING_LEFT, Rules
from sqlsplit.model.tree import Split

Sums = Sequence[float]
_PLACE, _POSITION, _SUMS = 7, 8, 9  # Columns of `winners_query`.


@dataclass(slots=True)
class BestSplit:
    node: int
    split: Split
    gain: float
    merit: float
    """The gain, less C4.5's penalty under its rules."""
    branches: list[Sums]


def read_splits(winners: Iterable[Row], totals: Mapping[int, Sums], layout: Layout, rules: Rules) -> list[BestSplit]:
    members = defaultdict(list)
    for row in winners:
        members[row[:2]].append(row)
    return [_read(rows, totals[node], layout, rules) for (node, _), rows in sorted(members.items())]


def spread(schema: Schema, known: Sequence[Sums], missing: Sums | None) -> list[Sums]:
    """The branches once each has its share of the missing rows."""
    if missing is None:
        return list(known)
    return [
        [own + share * extra for own, extra in zip(sums, missing, strict=True)]
        for sums, share in zip(known, shares([schema.weight(sums) for sums in known]), strict=True)
    ]


def shares(weights: Sequence[float]) -> list[float]:
    whole = sum(weights)
    return [weight / whole if whole else 1 / len(weights) for weight in weights]


def _read(rows: list[Row], total: Sums, layout: Layout, rules: Rules) -> BestSplit:
    node, feature, variant, cut, following, gain, merit = rows[0][:_PLACE]
    coding, width = layout.codings[feature], len(total)
    bins = {row[_POSITION]: row[_SUMS + width :] for row in rows if row[_PLACE] == 0}
    missing: Sums | None = bins.pop(None, None)
    threshold: float | None = None
    groups: list[list[str]] = []
    branches: list[Sums]
    side: int | None = None

    if variant == BY_VALUE:
        codes = range(1, len(coding.categories) + 1) if rules.keeps_empty_branches else sorted(map(int, bins))
        groups, empty = [[coding.categories[code - 1]] for code in codes], (0.0,) * width
        branches = [bins.get(code, empty) for code in codes]
    else:
        left = rows[0][_SUMS : _SUMS + width]
        taken = map(add, left, missing) if missing and rules.sets_missing_aside else left
        right = list(map(sub, total, taken))
        branches = [left, [max(rest, 0.0) for rest in right] if rules.missing == "spread" else right]
        if not coding.ordered:
            groups, side = _subsets(coding, variant, int(cut), rows)
        else:
            side = 0 if variant == MISSING_LEFT else 1
            if following is not None:
                threshold = coding.threshold(cut, following)
            elif rules.sets_missing_aside:  # Every known value is on the left.
                branches.pop()

    if missing is None or rules.missing == "spread":
        side, branches = None, spread(layout.schema, branches, missing)
    elif rules.missing == "branch":
        side, branches = len(branches), [*branches, missing]
    elif groups and not groups[0]:  # A branch for missing values alone comes last.
        side, groups, branches = 1, groups[::-1], branches[::-1]
    split = Split(feature, threshold, tuple(tuple(group) for group in groups if group), side)
    return BestSplit(node, split, gain, merit, branches)


def _subsets(coding: Coding, variant: int, cut: int, rows: list[Row]) -> tuple[list[list[str]], int | None]:
    """The categories on each side, and the side of the missing values."""
    groups: list[list[str]] = [[], []]
    missing_side = None
    for code, place in sorted([(row[_POSITION] or 0, row[_PLACE]) for row in rows if row[_PLACE]]):
        side = 0 if (cut >> (place - 1) & 1 if variant == MASK else place <= cut) else 1
        if code:
            groups[side].append(coding.categories[int(code) - 1])
        else:
            missing_side = side
    return groups, missing_side
