"""Reads the winners' rows back as splits, with the sums of their branches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import add, sub

from sqlsplit.backends import Row
from sqlsplit.counts.layout import Layout, Sums
from sqlsplit.model.tree import Split
from sqlsplit.schema.columns import Feature
from sqlsplit.splits.rules import BY_VALUE, MASK, MISSING_LEFT, Rules

_PLACE, _POSITION, _SUMS = 7, 8, 9  # Columns of `winners_query`.


@dataclass(slots=True)
class Choice:
    node: int
    split: Split
    gain: float
    merit: float
    """The gain less any penalty."""
    branches: list[Sums]


def spread(layout: Layout, known: Sequence[Sums], missing: Sums | None) -> list[Sums]:
    """The branches once each has its share of the missing rows."""
    if missing is None:
        return list(known)
    return [
        tuple(own + share * extra for own, extra in zip(sums, missing, strict=True))
        for sums, share in zip(known, shares(layout, known), strict=True)
    ]


def shares(layout: Layout, branches: Sequence[Sums]) -> list[float]:
    weights = [layout.weight(sums) for sums in branches]
    whole = sum(weights)
    return [weight / whole if whole else 1 / len(weights) for weight in weights]


class ChoiceReader:
    def __init__(self, layout: Layout, rules: Rules, features: Sequence[Feature]) -> None:
        self._layout = layout
        self._rules = rules
        self._features = features
        self._width = len(layout.sums("w"))

    def read(self, rows: Iterable[Row], totals: Mapping[int, Sums]) -> Iterator[Choice]:
        members = defaultdict(list)
        for row in rows:
            members[row[:2]].append(row)
        for (node, feature), found in sorted(members.items()):
            yield self._choice(node, feature, found, totals[node])

    def _choice(self, node: int, feature: int, rows: list[Row], total: Sums) -> Choice:
        variant, cut, following, gain, merit = rows[0][2:7]
        cells = {row[_POSITION]: row[_SUMS + self._width :] for row in rows if row[_PLACE] == 0}
        missing: Sums | None = cells.pop(None, None)
        takes_side = self._rules.missing == "side"
        threshold: float | None = None
        groups: list[list[str]] = []
        if variant == BY_VALUE:
            groups, branches = self._by_value(feature, cells)
            side = None
        else:
            left = rows[0][_SUMS : _SUMS + self._width]
            taken = left if takes_side or missing is None else map(add, left, missing)
            branches = [left, tuple(max(rest, 0.0) for rest in map(sub, total, taken))]
            if self._layout.ordered[feature]:
                side = 0 if variant == MISSING_LEFT else 1
                if following is not None:
                    threshold = self._layout.codings[feature].threshold(cut, following)
                elif not takes_side:
                    branches.pop()
            else:
                groups, side = self._subsets(feature, variant, int(cut), rows)

        if missing is None or self._rules.missing == "spread":
            side, branches = None, spread(self._layout, branches, missing)
        elif not takes_side:
            side, branches = len(branches), [*branches, missing]
        elif groups and not groups[0]:  # A branch for missing values alone comes last.
            side, groups, branches = 1, groups[::-1], branches[::-1]
        split = Split(feature, threshold, tuple(tuple(group) for group in groups if group), side)
        return Choice(node, split, gain, merit, branches)

    def _by_value(self, feature: int, cells: Mapping[float, Sums]) -> tuple[list[list[str]], list[Sums]]:
        categories = self._features[feature].categories
        # C4.5 keeps a branch for every category, even one that no row here has.
        keeps_empty = self._rules.quinlan and not self._rules.subsets
        codes = range(1, len(categories) + 1) if keeps_empty else sorted(map(int, cells))
        empty = (0.0,) * self._width
        return [[categories[code - 1]] for code in codes], [cells.get(code, empty) for code in codes]

    def _subsets(self, feature: int, variant: int, cut: int, rows: list[Row]) -> tuple[list[list[str]], int | None]:
        categories = self._features[feature].categories
        groups: list[list[str]] = [[], []]
        missing_side = None
        for code, place in sorted([(row[_POSITION] or 0, row[_PLACE]) for row in rows if row[_PLACE]]):
            side = 0 if (cut >> (place - 1) & 1 if variant == MASK else place <= cut) else 1
            if code:
                groups[side].append(categories[int(code) - 1])
            else:
                missing_side = side
        return groups, missing_side
