"""The recursive step that grows a tree, a level at a time, with the search that Python runs.

One search serves classes and numbers, since squared error is Gini's formula on a single stratum whose rows add their
`y` in place of 1.
"""

from dataclasses import dataclass, replace

from sqlsplit.criteria.criterion import MOST_ORDERINGS, Sums
from sqlsplit.criteria.formula import Formula, Number
from sqlsplit.criteria.impurity import ENTROPY, GINI
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.search.candidates import Candidates
from sqlsplit.growth.search.refine import contenders_query
from sqlsplit.growth.search.rules import MISSING_LEFT, Rules
from sqlsplit.growth.search.winners import goes_left, winner_steps
from sqlsplit.macros.dialect import Dialect
from sqlsplit.macros.long_form import LongClasses, LongSchema
from sqlsplit.macros.thresholds import STANDARDISED
from sqlsplit.macros.tree.options import MAX_DEPTH, MIN_LEAF, PRUNES
from sqlsplit.sql import Steps, chain, commas

IS_REGRESSION = "(SELECT is_regression FROM checks)"
_VARIANTS = range(MOST_ORDERINGS)
_FIGURES = """CAST(count(*) AS DOUBLE) AS size,
    CASE WHEN min(y) = max(y) THEN min(y) ELSE avg(y) END AS mean,
    CASE WHEN min(y) = max(y) THEN 0 ELSE var_pop(y) END AS variance"""


def _is_kept(condition: str) -> str:
    """Whether `feature` is a kept one that meets the condition. For IN, DuckDB might hash the larger side."""
    return f"(array_position((SELECT array_agg(feature) FROM kept WHERE {condition}), feature) IS NOT NULL)"


def _either(entropy: Number, gini: Number) -> Formula:
    """Pruned classes go by entropy, as in Python."""
    return Formula(f"CASE WHEN {PRUNES} AND NOT {IS_REGRESSION} THEN {entropy} ELSE {gini} END")


_IMPURITY = replace(
    GINI,
    term=lambda total: _either(ENTROPY.term(total), GINI.term(total)),
    combine=lambda size, terms: _either(ENTROPY.combine(size, terms), GINI.combine(size, terms)),
)


@dataclass(frozen=True)
class _AnyTarget(LongClasses):
    """The sums are the rows of all strata, one stratum's total, and the squares that bound a numeric target's loss."""

    count: int = MOST_ORDERINGS

    def statistics(self, weight: str) -> list[str]:
        return [weight, "total", "squares"]

    def weight(self, sums: Sums) -> Number:
        return sums[0]

    def loss(self, sums: Sums) -> Number:
        return self.impurity.combine(sums[0], self._terms(sums[1:2]))

    def node_columns(self, totals: Sums) -> dict[str, Number]:
        return STANDARDISED.node_columns(totals)

    def bound(self, left: Sums, inside: Sums, right: Sums) -> tuple[dict[str, Number], Number]:
        """Gini's formula exceeds the squared error's loss by the number of rows."""
        for_classes, of_classes = LongClasses(self.impurity).bound(left[1:2], inside[1:2], right[1:2])
        for_numbers, of_numbers = STANDARDISED.bound(left, inside, right)
        least = f"CASE WHEN {IS_REGRESSION} THEN {of_numbers} + node_size ELSE {of_classes} END"
        return for_classes | for_numbers, Formula(least)

    def order_key(self, sums: Sums, ordering: Formula) -> Number:
        """Rounded, so that equal means tie."""
        totals = " ".join(f"WHEN {variant} THEN key{variant}" for variant in _VARIANTS)
        return Formula(f"round(CASE variant {totals} END / {sums[0]} * 1e12)")


class _GivenRules(Rules):
    def least_size(self, schema: Schema) -> str:
        return MIN_LEAF


_SCHEMA = LongSchema(_AnyTarget(_IMPURITY), ordered="true", with_missing="true", ordered_with_missing="true")


def growth_steps(dialect: Dialect) -> Steps:
    """`grown` has a row for each node, with its parent's test. `summaries` adds one for each `stratum` of a node.

    The test is a `feature`, with the `low` and `high` position among the node's rows, or its categories' `positions`.
    """
    schema = replace(_SCHEMA, ordered=_is_kept("ordered"), categorical=_is_kept("NOT ordered"))
    search = Candidates(schema, _GivenRules("side", subsets=True, chance=1), "histogram", "strata")
    # The rows go along, each with its `id`. In arrays they would be few, and DuckDB would use one thread for them.
    unsummed = commas(["NULL"] * 9)
    children = f"""
        SELECT 2 * node + branch, stratum, CAST(NULL AS INT), CAST(NULL AS DOUBLE), depth + 1, CAST(feature AS INT),
            low, high, positions, has_missing, size, mean, variance
        FROM (
            SELECT node, branch, stratum, min(position) AS low, max(position) AS high,
                bool_or(position IS NULL) AS has_missing, {_FIGURES}
            FROM routed GROUP BY node, branch, ROLLUP (stratum)
        ) AS children JOIN tests USING (node) JOIN (SELECT node, depth FROM level) AS parents USING (node)
        LEFT JOIN (
            SELECT node, branch, array_agg(position) AS positions FROM subsets WHERE position > 0 GROUP BY node, branch
        ) AS lists USING (node, branch)
        UNION ALL SELECT 2 * node + branch, stratum, id, y, {unsummed}
        FROM routed WHERE (SELECT max(depth) + 1 < {MAX_DEPTH} FROM level)"""
    level = chain(
        _node_steps(dialect) | _histogram_steps(dialect) | winner_steps(search) | _routing_steps(dialect), children
    )
    return {
        "summaries": f"""
WITH RECURSIVE growing AS (
    (
        SELECT 1 AS node, stratum, CAST(NULL AS INT) AS id, CAST(NULL AS DOUBLE) AS y, 0 AS depth, 0 AS feature,
            0e0 AS low, 0e0 AS high, CAST(NULL AS float8[]) AS positions, false AS has_missing, {_FIGURES}
        FROM examples GROUP BY ROLLUP (stratum)
        UNION ALL SELECT 1, stratum, id, y, {unsummed} FROM examples
    ) UNION ALL (
{level}
    )
)
SELECT * FROM growing WHERE id IS NULL""",
        "grown": """
            SELECT node, depth, feature, low, high, positions, has_missing, size, mean, variance
            FROM summaries WHERE stratum IS NULL""",
    }


def _node_steps(dialect: Dialect) -> Steps:
    """A numeric target is measured in each node's own standard deviations, so a small variance keeps its digits."""
    few = "(SELECT count(*) FROM classes) <= 2"
    orderings = commas(
        f"CASE WHEN {few} THEN max(stratum) OVER ranked ELSE nth_value(stratum, {n + 1}) OVER ranked END AS ordering{n}"
        for n in _VARIANTS
    )
    # As `chance_gain` of entropy, and of squared error at a variance of 1.
    chance = f"CASE WHEN NOT {PRUNES} THEN 0e0 WHEN {IS_REGRESSION} THEN 2 * ln(2e0) ELSE 1e0 END"
    return {
        "frontier": "SELECT node, stratum, id, y, depth, size, mean, variance FROM growing",
        "level": f"""
            SELECT node, depth, mean, variance FROM frontier
            WHERE stratum IS NULL AND depth < {MAX_DEPTH} AND variance > 0 AND size >= 2 * {MIN_LEAF}""",
        "placed": f"""
            SELECT id, node, stratum, y,
                CASE WHEN {IS_REGRESSION} THEN (y - level.mean) / sqrt(level.variance) ELSE 1e0 END AS amount
            FROM frontier JOIN level USING (node) WHERE id IS NOT NULL""",
        "members": dialect.small(["id", "node", "stratum", "y", "amount"], "placed"),
        "strata": f"""
            SELECT node, stratum, sum(size) OVER ranked AS total0, total1, 0e0 AS total2,
                {chance} / sum(size) OVER ranked AS chance,
                CASE WHEN count(*) OVER ranked > 2 THEN least(count(*) OVER ranked, {MOST_ORDERINGS}) ELSE 1 END
                    AS orderings,
                {orderings}
            FROM (
                SELECT node, stratum, sum(amount) AS total1, CAST(count(*) AS DOUBLE) AS size
                FROM members GROUP BY node, stratum
            ) AS counted WINDOW ranked AS (
                PARTITION BY node ORDER BY size DESC, stratum ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING
            )""",
    }


def _histogram_steps(dialect: Dialect) -> Steps:
    """The rows are counted by bin. Without `max_bins`, the bins that could hold the best cut are opened into values."""
    # The CASE makes the node depend on both tables. Otherwise DuckDB would group the cells before this join too, and
    # pair each member with every opened bin of its node.
    rows = """(
                SELECT CASE WHEN feature > 0 THEN node END AS node, feature, bin, position, stratum, amount
                FROM cells JOIN members USING (id)
            ) AS at_nodes"""
    sums = "CAST(count(*) AS DOUBLE) AS size, sum(amount) AS total, sum(amount * amount) AS squares"
    refinable = f"$max_bins IS NULL AND {_is_kept('ordered AND NOT is_coded')}"
    coarse = Candidates(_SCHEMA, _GivenRules("side"), "by_bin", "strata")
    return {
        "tallies": f"""
            SELECT node, feature, bin, stratum AS own, max(position) AS high, {sums}
            FROM {rows} GROUP BY node, feature, bin, stratum""",
        "by_bin": _dense(f"SELECT *, bin AS position FROM tallies WHERE {refinable}"),
        "contenders": contenders_query(coarse, "true"),
        "opened": dialect.small(["node", "feature", "bin"], "contenders"),
        "histogram": _dense(f"""
            SELECT node, feature, max(high) OVER (PARTITION BY node, feature, bin) AS position,
                own, size, total, squares
            FROM tallies LEFT JOIN opened USING (node, feature, bin) WHERE opened.node IS NULL
            UNION ALL SELECT node, feature, position, stratum, {sums}
            FROM {rows} JOIN opened USING (node, feature, bin) WHERE $max_bins IS NULL
            GROUP BY node, feature, position, stratum"""),
    }


def _dense(tallies: str) -> str:
    """A row for each position and each stratum of its node, with the totals that categories are ordered by."""
    keys = commas(f"sum(CASE WHEN own = ordering{n} THEN total ELSE 0e0 END) AS key{n}" for n in _VARIANTS)
    return f"""
            SELECT node, feature, position, stratum, sum(size) AS sum0,
                sum(CASE WHEN own = stratum THEN total ELSE 0e0 END) AS sum1, sum(squares) AS sum2, {keys}
            FROM ({tallies}) AS counted JOIN strata USING (node) GROUP BY node, feature, position, stratum"""


def _routing_steps(dialect: Dialect) -> Steps:
    """As `sqlsplit.growth.search.results` reads a winner. A branch for missing values alone comes last."""
    return {
        "tests": "SELECT DISTINCT node, feature, variant, cut FROM winners",
        "divided": f"""
            SELECT DISTINCT node, coalesce(position, 0) AS position, {goes_left("tests.variant")} AS is_left
            FROM arranged JOIN tests USING (node, feature) WHERE arranged.variant = greatest(tests.variant, 0)""",
        "subsets": """
            SELECT node, position,
                CAST(is_left <> bool_or(is_left AND position > 0) OVER (PARTITION BY node) AS INT) AS branch
            FROM divided""",
        "moving": dialect.small(
            ["id", "node", "stratum", "y", "feature", "variant", "cut"], "members JOIN tests USING (node)"
        ),
        # Few features are tested, and their cells are cheaper to pick out than to look up among all the rows.
        "tested_features": dialect.small(["feature"], "(SELECT DISTINCT feature FROM tests) AS features"),
        "routed": f"""
            SELECT id, tested.node, stratum, y, tested.position,
                coalesce(branch, CAST(coalesce(tested.position > cut, variant <> {MISSING_LEFT}) AS INT)) AS branch
            FROM (
                SELECT * FROM (
                    SELECT CASE WHEN tested_features.feature > 0 THEN id END AS id, feature, position
                    FROM cells JOIN tested_features USING (feature)
                ) AS picked JOIN moving USING (id, feature)
            ) AS tested
            LEFT JOIN subsets ON subsets.node = tested.node AND subsets.position = coalesce(tested.position, 0)""",
    }
