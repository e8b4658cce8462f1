"""Steps that list every possible split of each node, with its gain and its score.

Sums are named by a prefix: `sum` a bin's, `total` the node's, `missing` those of the rows where the feature is
missing, and `left` and `right` those on the two sides of a cut.
"""

from dataclasses import dataclass

from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.search.rules import BY_VALUE, MISSING_LEFT, MISSING_RIGHT, Rules
from sqlsplit.growth.search.subsets import subset_steps
from sqlsplit.sql import Steps, commas, union

NODE_WEIGHT = Formula("node_weight")
CANDIDATE = "node, feature, variant, cut"


@dataclass(frozen=True)
class Candidates:
    schema: Schema
    rules: Rules
    histogram: str
    totals: str
    """A table with each `node` and its `total` sums, and what the rules need: its `chance` and its orderings."""
    order: str = "position"
    """What puts a feature's bins in order."""
    keeps_bin: bool = False
    """Whether a threshold keeps the sums of the bin just left of it."""
    floored: bool = False
    """Whether the totals have a `least_gain`, which a winner's score must reach if it is above 0."""

    def steps(self) -> Steps:
        """They end with `scored`, which has the allowed candidates, and `best`, which has each contest's top score."""
        schema, rules, totals = self.schema, self.rules, self.schema.sums("total")
        columns = ["*", *(f"{value} AS {name}" for name, value in self._node_columns.items())]
        steps = {
            "nodes": f"""
                SELECT *, {schema.weight(totals)} AS node_weight, {schema.size(totals)} AS node_size,
                    {schema.loss(totals)} AS node_loss
                FROM (SELECT {commas(columns)} FROM {self.totals}) AS totals {schema.window("node")}""",
            "missing": self._missing(),
        }
        kinds = []
        if schema.ordered or (schema.categorical and rules.subsets):
            steps |= self.cut_steps() | {"two_way": self._two_way()}
            kinds.append("two_way")
        if schema.categorical and rules.by_value:
            steps |= {"branches": self._branches(), "many_way": self._many_way()}
            kinds.append("many_way")
        kept = [schema.key(CANDIDATE), "next, categories, gain, split_info, node_size", commas(schema.sums("left"))]
        kept += ["chance"] * bool(rules.chance)
        steps["allowed"] = union(f"SELECT {commas(kept)} FROM {kind} WHERE is_allowed" for kind in kinds)
        steps |= rules.score_steps(schema)
        floors = "SELECT node, least_gain FROM nodes WHERE least_gain > 0"
        scores = f"(SELECT node, score FROM scored UNION ALL {floors})" if self.floored else "scored"
        return steps | {"best": f"SELECT {rules.contest}, max(score) AS best FROM {scores} GROUP BY {rules.contest}"}

    def cut_steps(self) -> Steps:
        """They end with `sides`, which has the sums on both sides of every two-way split."""
        schema, steps, cuts = self.schema, {}, []
        if schema.ordered:
            steps["running"] = self._running()
            cuts += self._thresholds()
        if schema.categorical and self.rules.subsets:
            more, sources = subset_steps(schema, self.rules, self.histogram)
            steps |= more
            kept = [schema.key("node, feature"), "variant, cut, CAST(NULL AS DOUBLE) AS next, categories"]
            kept += [commas(schema.sums("left")), *(f"0e0 AS {name}" for name in self._bin)]
            cuts += [f"SELECT {commas(kept)} FROM {source}" for source in sources]
        return steps | {"cuts": union(cuts), "sides": self._sides()}

    def split_info(self, left: Number, right: Number) -> Number:
        """The entropy of a two-way split itself, from the weights of its sides."""
        return ENTROPY.loss([left, right] + [Formula("missing_weight")] * self.rules.sets_missing_aside) / NODE_WEIGHT

    @property
    def _node_columns(self) -> dict[str, Number]:
        return self.schema.criterion.node_columns(self.schema.sums("total"))

    @property
    def _bin(self) -> list[Formula]:
        return self.schema.sums("sum") if self.keeps_bin else []

    def _missing(self) -> str:
        """`known_loss` is the loss that a split of the other rows starts from."""
        schema, sums = self.schema, self.schema.sums("sum")
        if self.rules.missing == "spread":
            known = schema.loss([self._less(*pair) for pair in zip(schema.sums("total"), sums, strict=True)])
        else:
            known = Formula("node_loss") - schema.loss(sums)
        renamed = commas(f"{own} AS {name}" for own, name in zip(sums, schema.sums("missing"), strict=True))
        return f"""
            SELECT {schema.key("node, feature")}, {renamed},
                {known} AS known_loss, {schema.weight(sums)} AS weight, {schema.size(sums)} AS size
            FROM {self.histogram} JOIN nodes USING ({schema.key("node")})
            WHERE position IS NULL AND {schema.with_missing or "false"} {schema.window("node, feature")}"""

    def _less(self, whole: Number, part: Number) -> Number:
        # Spread rows are rounded one by one, so a difference can be a hair below zero.
        return Formula(f"greatest({whole - part}, 0e0)") if self.rules.missing == "spread" else whole - part

    def _running(self) -> str:
        key = self.schema.key("node, feature")
        columns = [key, "position AS cut", "lead(position) OVER so_far AS next", *self._bin]
        return f"""
            SELECT {commas(columns)}, {self.schema.running_sums()}
            FROM {self.histogram} WHERE {self.schema.ordered} AND position IS NOT NULL
            WINDOW so_far AS (PARTITION BY {key} ORDER BY {self.order} ROWS UNBOUNDED PRECEDING)"""

    def _thresholds(self) -> list[str]:
        """Each cut with the missing values on its right and, if they may take a side, again with them on its left."""
        schema, key = self.schema, self.schema.key("node, feature")

        def select(variant: int, left: list[Formula], source: str) -> str:
            columns = [f"{key}, {variant} AS variant, cut, next, 2 AS categories", *left, *self._bin]
            return f"SELECT {commas(columns)} FROM {source}"

        queries = [select(MISSING_RIGHT, schema.sums("left"), "running")]
        if schema.ordered_with_missing and not self.rules.sets_missing_aside:
            joined = [own + more for own, more in zip(schema.sums("left"), schema.sums("missing"), strict=True)]
            queries.append(select(MISSING_LEFT, joined, f"running JOIN missing USING ({key})"))
        return queries

    def _with_node(self, source: str, more: list[str]) -> str:
        """`loss_before` is that of the rows which the split divides."""
        key, columns = self.schema.key, [f"{source}.*, node_weight, node_size", *self._node_columns, *more]
        columns += ["chance"] * bool(self.rules.chance)
        if not self.rules.sets_missing_aside:
            return f"SELECT {commas(columns)}, node_loss AS loss_before FROM {source} JOIN nodes USING ({key('node')})"
        return f"""
            SELECT {commas(columns)}, coalesce(known_loss, node_loss) AS loss_before,
                coalesce(weight, 0e0) AS missing_weight, coalesce(size, 0e0) AS missing_size
            FROM {source} JOIN nodes USING ({key("node")}) LEFT JOIN missing USING ({key("node, feature")})"""

    def _sides(self) -> str:
        columns = []
        for total, left, missing, right in zip(
            *map(self.schema.sums, ("total", "left", "missing", "right")), strict=True
        ):
            taken = left + Formula(f"coalesce({missing}, 0e0)") if self.rules.sets_missing_aside else left
            columns.append(f"{self._less(total, taken)} AS {right}")
        return self._with_node("cuts", columns)

    def _two_way(self) -> str:
        schema, left, right = self.schema, self.schema.sums("left"), self.schema.sums("right")
        gain = (Formula("loss_before") - schema.loss(left) - schema.loss(right)) / NODE_WEIGHT
        split_info = self.split_info(schema.weight(left), schema.weight(right)) if self.rules.ratio else "1e0"
        allowed = [self.rules.allows_cut(schema, schema.size(left), schema.size(right))]
        allowed += filter(None, map(schema.criterion.can_be_leaf, (left, right)))
        return f"""
            SELECT *, {gain} AS gain, {split_info} AS split_info, {" AND ".join(allowed)} AS is_allowed
            FROM sides {schema.window(CANDIDATE)}"""

    def _branches(self) -> str:
        schema, sums = self.schema, self.schema.sums("sum")
        return f"""
            SELECT node, feature, count(*) AS categories, sum({schema.loss(sums)}) AS loss_after,
                sum({ENTROPY.term(schema.weight(sums))}) AS weight_terms,
                count(CASE WHEN {schema.size(sums)} >= {self.rules.least_size(schema)} THEN 1 END) AS large_enough
            FROM {self.histogram} WHERE {schema.categorical} AND position IS NOT NULL
            GROUP BY node, feature"""

    def _many_way(self) -> str:
        terms = Formula("weight_terms") + ENTROPY.term(Formula("missing_weight"))
        return f"""
            SELECT *, {BY_VALUE} AS variant, 0e0 AS cut, CAST(NULL AS DOUBLE) AS next,
                {commas(f"0e0 AS {name}" for name in self.schema.sums("left"))},
                (loss_before - loss_after) / node_weight AS gain,
                {ENTROPY.combine(NODE_WEIGHT, terms) / NODE_WEIGHT} AS split_info,
                {self.rules.allows_branches(self.schema)} AS is_allowed
            FROM ({self._with_node("branches", [])}) AS branched"""
