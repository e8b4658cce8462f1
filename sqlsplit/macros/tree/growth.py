"""The recursive step that grows a tree, a level at a time, with the search that Python runs.

One search serves classes and numbers, since squared error is Gini's formula on a single stratum whose rows add their
`y` in place of 1.
"""

from dataclasses import dataclass

from sqlsplit.criteria.criterion import MOST_ORDERINGS, Sums
from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.criteria.impurity import ENTROPY, GINI
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.search.candidates import Candidates
from sqlsplit.growth.search.rules import MASK, MISSING_LEFT, Rules
from sqlsplit.growth.search.winners import winner_steps
from sqlsplit.macros.dialect import Dialect
from sqlsplit.macros.long_form import LongClasses, LongSchema
from sqlsplit.macros.tree.options import MAX_DEPTH, MIN_LEAF, PRUNES
from sqlsplit.sql import Steps, chain, commas

IS_REGRESSION = "(SELECT is_regression FROM checks)"
_VARIANTS = range(MOST_ORDERINGS)
_FIGURES = """array_agg(id) AS ids, CAST(count(*) AS DOUBLE) AS size,
    CASE WHEN min(y) = max(y) THEN min(y) ELSE avg(y) END AS mean,
    CASE WHEN min(y) = max(y) THEN 0 ELSE var_pop(y) END AS variance"""


@dataclass(frozen=True)
class _AnyTarget(LongClasses):
    """The sums are one stratum's total, and the rows of all strata. Pruned classes go by entropy, as in Python."""

    count: int = MOST_ORDERINGS

    def statistics(self, weight: str) -> list[str]:
        return ["total", weight]

    def weight(self, sums: Sums) -> Number:
        return sums[1]

    def loss(self, sums: Sums) -> Number:
        by_entropy = f"{PRUNES} AND NOT {IS_REGRESSION}"
        terms = self.over_classes(
            [f"CASE WHEN {by_entropy} THEN {ENTROPY.term(sums[0])} ELSE {GINI.term(sums[0])} END"]
        )
        entropy, gini = (impurity.combine(sums[1], terms) for impurity in (ENTROPY, GINI))
        return Formula(f"CASE WHEN {by_entropy} THEN {entropy} ELSE {gini} END")

    def order_key(self, sums: Sums, ordering: Formula) -> Number:
        """Rounded, so that equal means tie."""
        totals = " ".join(f"WHEN {variant} THEN key{variant}" for variant in _VARIANTS)
        return Formula(f"round(CASE variant {totals} END / {sums[1]} * 1e12)")


class _GivenRules(Rules):
    def least_size(self, schema: Schema) -> str:
        return MIN_LEAF


def growth_steps(dialect: Dialect) -> Steps:
    """`grown` has a row for each node, with the `ids` of its rows, and its parent's test.

    The test is a `feature`, and either a `cut` with the `next` position, or the `positions` of this node's categories.
    """
    ordered = "feature IN (SELECT feature FROM kept WHERE ordered)"
    schema = LongSchema(_AnyTarget(GINI), ordered, f"NOT {ordered}", with_missing="true", ordered_with_missing="true")
    search = Candidates(schema, _GivenRules("side", subsets=True, chance=1), "histogram", "strata")
    children = f"""
        SELECT 2 * node + branch, depth + 1, CAST(feature AS INT), cut, next, positions, has_missing,
            ids, size, mean, variance
        FROM (
            SELECT node, branch, bool_or(position IS NULL) AS has_missing, {_FIGURES} FROM routed GROUP BY node, branch
        ) AS children JOIN tests USING (node) JOIN (SELECT node, depth FROM level) AS parents USING (node)
        LEFT JOIN (
            SELECT node, branch, array_agg(position) AS positions FROM subsets WHERE position > 0 GROUP BY node, branch
        ) AS lists USING (node, branch)"""
    level = chain(_histogram_steps(dialect) | winner_steps(search) | _routing_steps(dialect), children)
    return {
        "grown": f"""
WITH RECURSIVE growing AS (
    SELECT 1 AS node, 0 AS depth, 0 AS feature, 0e0 AS cut, 0e0 AS next, CAST(NULL AS float8[]) AS positions,
        false AS has_missing, {_FIGURES}
    FROM examples
    UNION ALL (
{level}
    )
)
SELECT * FROM growing"""
    }


def _histogram_steps(dialect: Dialect) -> Steps:
    """A numeric target is measured in each node's own standard deviations, so a small variance keeps its digits."""
    few = "(SELECT count(*) FROM classes) <= 2"
    orderings = commas(
        f"CASE WHEN {few} THEN max(stratum) OVER ranked ELSE nth_value(stratum, {n + 1}) OVER ranked END AS ordering{n}"
        for n in _VARIANTS
    )
    keys = commas(f"sum(CASE WHEN own = ordering{n} THEN total ELSE 0e0 END) AS key{n}" for n in _VARIANTS)
    # As `chance_gain` of entropy, and of squared error at a variance of 1.
    chance = f"CASE WHEN NOT {PRUNES} THEN 0e0 WHEN {IS_REGRESSION} THEN 2 * ln(2e0) ELSE 1e0 END"
    return {
        "level": f"SELECT * FROM growing WHERE depth < {MAX_DEPTH} AND variance > 0 AND size >= 2 * {MIN_LEAF}",
        "placed": f"""
            SELECT id, node, stratum, y,
                CASE WHEN {IS_REGRESSION} THEN (y - mean) / sqrt(variance) ELSE 1e0 END AS amount
            FROM (SELECT node, mean, variance, unnest(ids) AS id FROM level) AS held JOIN examples USING (id)""",
        "members": dialect.small(["id", "node", "stratum", "y", "amount"], "placed"),
        "strata": f"""
            SELECT node, stratum, total0, sum(size) OVER ranked AS total1, {chance} / sum(size) OVER ranked AS chance,
                CASE WHEN count(*) OVER ranked > 2 THEN least(count(*) OVER ranked, {MOST_ORDERINGS}) ELSE 1 END
                    AS orderings,
                {orderings}
            FROM (
                SELECT node, stratum, sum(amount) AS total0, CAST(count(*) AS DOUBLE) AS size
                FROM members GROUP BY node, stratum
            ) AS counted WINDOW ranked AS (
                PARTITION BY node ORDER BY size DESC, stratum ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
            )""",
        # The sum reads both tables, or DuckDB would group the cells before the join too, at thrice the cost.
        "tallies": """
            SELECT node, feature, position, stratum AS own,
                sum(CASE WHEN feature > 0 THEN amount END) AS total, CAST(count(*) AS DOUBLE) AS size
            FROM cells JOIN members USING (id) GROUP BY node, feature, position, stratum""",
        "histogram": f"""
            SELECT node, feature, position, stratum,
                sum(CASE WHEN own = stratum THEN total ELSE 0e0 END) AS sum0, sum(size) AS sum1, {keys}
            FROM tallies JOIN strata USING (node) GROUP BY node, feature, position, stratum""",
    }


def _routing_steps(dialect: Dialect) -> Steps:
    """As `sqlsplit.growth.search.results` reads a winner. A branch for missing values alone comes last."""
    on_the_left = (
        f"CASE WHEN tests.variant = {MASK} THEN ((CAST(cut AS INT) >> CAST(place - 1 AS INT)) & 1) = 1 "
        "ELSE place <= cut END"
    )
    return {
        "tests": "SELECT DISTINCT node, feature, variant, cut, next FROM winners",
        "divided": f"""
            SELECT DISTINCT node, coalesce(position, 0) AS position, {on_the_left} AS is_left
            FROM arranged JOIN tests USING (node, feature) WHERE arranged.variant = greatest(tests.variant, 0)""",
        "subsets": """
            SELECT node, position,
                CAST(is_left <> bool_or(is_left AND position > 0) OVER (PARTITION BY node) AS INT) AS branch
            FROM divided""",
        "moving": dialect.small(["id", "node", "y", "feature", "variant", "cut"], "members JOIN tests USING (node)"),
        "routed": f"""
            SELECT id, tested.node, y, tested.position,
                coalesce(branch, CAST(coalesce(tested.position > cut, variant <> {MISSING_LEFT}) AS INT)) AS branch
            FROM (SELECT * FROM cells JOIN moving USING (id, feature)) AS tested
            LEFT JOIN subsets ON subsets.node = tested.node AND subsets.position = coalesce(tested.position, 0)""",
    }
