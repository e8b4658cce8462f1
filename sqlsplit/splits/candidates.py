"""Steps that list every possible split of each node, with its gain.

The sums at hand are named by a letter: `w` a cell's, `t` the node's total, `m` those of the rows where the
feature is missing, and `l` and `r` those left and right of a cut.
"""

from dataclasses import dataclass

from sqlsplit.counts.layout import Layout
from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.splits import quinlan
from sqlsplit.splits.rules import BY_VALUE, MISSING_LEFT, MISSING_RIGHT, Rules
from sqlsplit.splits.running import with_running_sums
from sqlsplit.splits.subsets import subset_steps
from sqlsplit.sql import Steps, commas, double, union

WHOLE = Formula("whole")


@dataclass(frozen=True)
class Candidates:
    layout: Layout
    rules: Rules
    cells: str
    """The table to read."""
    order: str = "position"
    carry_cell: bool = False
    """Whether a threshold keeps the sums of the cell just left of it."""

    def steps(self) -> Steps:
        """They end with `binary_splits` and `multiway_splits`, whichever apply."""
        layout, rules = self.layout, self.rules
        totals = layout.sums("t")
        steps = {
            "nodes": f"SELECT *, {layout.weight(totals)} AS whole, {self.mass(totals)} AS before FROM scratch.nodes",
            "missing": self._missing(),
        }
        cuts = []
        if layout.features(ordered=True):
            steps["running"] = self._running()
            cuts += self._thresholds()
        if layout.features(ordered=False) and rules.subsets:
            more, sources = subset_steps(layout, rules, self.cells)
            steps |= more
            blank = commas(f"0e0 AS {name}" for name in self._carried)
            columns = (
                f"node, feature, variant, cut, CAST(NULL AS DOUBLE) AS next, categories, {commas(layout.sums('l'))}"
            )
            cuts += [f"SELECT {commas(filter(None, [columns, blank]))} FROM {source}" for source in sources]
        if cuts:
            steps |= {"cuts": union(cuts), "sides": self._sides(), "binary_splits": self._binary()}
        if layout.features(ordered=False) and rules.by_value:
            steps |= {"branches": self._branches(), "multiway_splits": self._multiway()}
        return steps

    def mass(self, sums: list[Formula]) -> Number:
        return self.rules.impurity.mass(sums[: self.layout.classes])

    def split_info(self, left: Number, right: Number) -> Number:
        return ENTROPY.mass([left, right] + [Formula("missing_weight")] * self._sets_missing_aside) / WHOLE

    @property
    def least(self) -> str:
        return double(self.rules.min_leaf * self.layout.row_size)

    @property
    def _sets_missing_aside(self) -> bool:
        return self.rules.missing != "side"

    @property
    def _carried(self) -> list[Formula]:
        return self.layout.sums("w") if self.carry_cell else []

    def _missing(self) -> str:
        """`base` is the mass that a split of the known rows starts from."""
        layout = self.layout
        sums = layout.sums("w")
        known = [self._less(t, w) for t, w in zip(layout.sums("t"), sums, strict=True)]
        base = self.mass(known) if self.rules.missing == "spread" else Formula("before") - self.mass(sums)
        return f"""
            SELECT node, feature, {commas(f"{w} AS {m}" for w, m in zip(sums, layout.sums("m"), strict=True))},
                {base} AS base, {layout.weight(sums)} AS weight, {layout.size(sums)} AS size
            FROM {self.cells} JOIN nodes USING (node) WHERE position IS NULL AND {any(layout.has_missing)}"""

    def _less(self, whole: Number, part: Number) -> Number:
        # Spread rows are rounded one by one, so a difference can be a hair below zero.
        return Formula(f"greatest({whole - part}, 0e0)") if self.rules.missing == "spread" else whole - part

    def _running(self) -> str:
        columns = ["node", "feature", "position AS cut", "lead(position) OVER so_far AS next", *map(str, self._carried)]
        rest = f"""
            FROM {self.cells}
            WHERE feature IN ({commas(self.layout.features(ordered=True))}) AND position IS NOT NULL
            WINDOW so_far AS (PARTITION BY node, feature ORDER BY {self.order} ROWS UNBOUNDED PRECEDING)"""
        return with_running_sums(self.layout, columns, rest)

    def _thresholds(self) -> list[str]:
        def select(variant: int, left: list[object], source: str) -> str:
            start = f"node, feature, {variant} AS variant, cut, next, 2 AS categories"
            return f"SELECT {commas([start, *left, *self._carried])} FROM {source}"

        layout = self.layout
        queries = [select(MISSING_RIGHT, [*layout.sums("l")], "running")]
        if not self._sets_missing_aside and any(layout.has_missing[i] for i in layout.features(ordered=True)):
            joined: list[object] = [left + m for left, m in zip(layout.sums("l"), layout.sums("m"), strict=True)]
            queries.append(select(MISSING_LEFT, joined, "running JOIN missing USING (node, feature)"))
        return queries

    def _beside_missing(self, source: str, more: list[str]) -> str:
        columns = [f"{source}.*", "whole", f"{self.layout.size(self.layout.sums('t'))} AS node_size", *more]
        if not self._sets_missing_aside:
            return f"SELECT {commas(columns)}, before AS base, noise FROM {source} JOIN nodes USING (node)"
        return f"""
            SELECT {commas(columns)}, coalesce(base, before) AS base,
                coalesce(weight, 0e0) AS missing_weight, coalesce(size, 0e0) AS missing_size
            FROM {source} JOIN nodes USING (node) LEFT JOIN missing USING (node, feature)"""

    def _sides(self) -> str:
        right = []
        for t, left, m, r in zip(*map(self.layout.sums, "tlmr"), strict=True):
            taken = left + Formula(f"coalesce({m}, 0e0)") if self._sets_missing_aside else left
            right.append(f"{self._less(t, taken)} AS {r}")
        return self._beside_missing("cuts", right)

    def _binary(self) -> str:
        layout, rules = self.layout, self.rules
        left, right = layout.sums("l"), layout.sums("r")
        left_size, right_size = layout.size(left), layout.size(right)
        if rules.quinlan:
            allowed = quinlan.allows_cut(layout, rules, left_size, right_size)
        elif self._sets_missing_aside:
            enough_right = f"({right_size} >= {self.least} OR {right_size} = 0 AND missing_size > 0)"
            allowed = f"{left_size} >= {self.least} AND {enough_right} AND {self._enough_missing}"
        else:
            allowed = f"{left_size} >= {self.least} AND {right_size} >= {self.least}"
        gain = (Formula("base") - self.mass(left) - self.mass(right)) / WHOLE
        split_info = self.split_info(layout.weight(left), layout.weight(right)) if rules.ratio else "1e0"
        return f"SELECT *, {gain} AS gain, {split_info} AS split_info, {allowed} AS allowed FROM sides"

    @property
    def _enough_missing(self) -> str:
        return f"(missing_size = 0 OR missing_size >= {self.least})"

    def _branches(self) -> str:
        layout = self.layout
        sums = layout.sums("w")
        least = quinlan.least_size(layout, self.rules) if self.rules.quinlan else self.least
        grouped = f"""
            SELECT node, feature, count(*) AS categories, sum({self.mass(sums)}) AS remaining,
                sum({ENTROPY.term(layout.weight(sums))}) AS weight_terms,
                count(CASE WHEN {layout.size(sums)} >= {least} THEN 1 END) AS large_enough
            FROM {self.cells}
            WHERE feature IN ({commas(layout.features(ordered=False))}) AND position IS NOT NULL
            GROUP BY node, feature"""
        return f"WITH grouped AS ({grouped}) {self._beside_missing('grouped', [])}"

    def _multiway(self) -> str:
        if self.rules.quinlan:
            allowed = "large_enough >= 2"
        else:
            allowed = f"large_enough = categories AND (categories > 1 OR missing_size > 0) AND {self._enough_missing}"
        split_info = ENTROPY.combine(WHOLE, Formula("weight_terms") + ENTROPY.term(Formula("missing_weight"))) / WHOLE
        return f"""
            SELECT *, {BY_VALUE} AS variant, 0e0 AS cut, CAST(NULL AS DOUBLE) AS next,
                {commas(f"0e0 AS {name}" for name in self.layout.sums("l"))},
                (base - remaining) / whole AS gain, {split_info} AS split_info, {allowed} AS allowed
            FROM branches"""
