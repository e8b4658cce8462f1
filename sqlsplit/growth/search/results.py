"""Reads the winners' rows back as splits, with the sums of their branches."""

from collections.abc import Iterable, Mapping, Sequence
from operator import add, itemgetter, sub

from msgspec import Struct

from sqlsplit.backends import Row
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.layout import Layout
from sqlsplit.growth.search.rules import BY_VALUE, MISSING_LEFT, Rules
from sqlsplit.model.tree import Split

Sums = Sequence[float]


class BestSplit(Struct, gc=False):
    node: int
    split: Split
    gain: float
    merit: float
    """The gain, less C4.5's penalty under its rules."""
    branches: Sequence[Sums]


def read_splits(winners: Iterable[Row], totals: Mapping[int, Sums], layout: Layout, rules: Rules) -> list[BestSplit]:
    return [_read(winner, totals[winner[0]], layout, rules) for winner in sorted(winners, key=itemgetter(0, 1))]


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


def _read(winner: Row, total: Sums, layout: Layout, rules: Rules) -> BestSplit:
    node, feature, variant, cut, following, gain, merit, left_codes, right_codes, listed = winner[:10]
    coding, bins = layout.codings[feature], {int(code): tuple(sums) for code, *sums in listed or ()}
    missing = bins.pop(0, None)
    threshold: float | None = None
    groups: tuple[tuple[str, ...], ...] = ()
    branches: Sequence[Sums]
    side: int | None = None

    if variant == BY_VALUE:
        codes = range(1, len(coding.categories) + 1) if rules.keeps_empty_branches else sorted(bins)
        groups, empty = tuple(coding.named([code]) for code in codes), (0.0,) * len(total)
        branches = [bins.get(code, empty) for code in codes]
    else:
        left = winner[10:]
        right = tuple(map(sub, total, map(add, left, missing) if missing and rules.sets_missing_aside else left))
        branches = left, [max(rest, 0.0) for rest in right] if rules.missing == "spread" else right
        if not coding.ordered:
            groups, side = (coding.named(left_codes), coding.named(right_codes)), int(0 not in left_codes)
        else:
            side = 0 if variant == MISSING_LEFT else 1
            if following is not None:
                threshold = coding.threshold(cut, following)
            elif rules.sets_missing_aside:  # Every known value is on the left.
                branches = branches[:1]

    if missing is None:
        side = None
    elif rules.missing == "spread":
        side, branches = None, spread(layout.schema, branches, missing)
    elif rules.missing == "branch":
        side, branches = len(branches), [*branches, missing]
    elif groups and not groups[0]:  # A branch for missing values alone comes last.
        side, groups, branches = 1, groups[::-1], branches[::-1]
    return BestSplit(node, Split(feature, threshold, tuple(filter(None, groups)), side), gain, merit, branches)
