"""Steps that prune a grown tree as `sqlsplit.pruning.evidence` does, and pull its estimates as `shrinkage` does."""

from sqlsplit.criteria.formula import Formula
from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.macros.tree.growth import IS_REGRESSION
from sqlsplit.macros.tree.options import PRUNES
from sqlsplit.pruning.evidence import CATEGORY_PRICE, CLEAREST, DISCOUNT, LEAST_PRICE, MOST_PRICE
from sqlsplit.pruning.shrinkage import CLASS_PULL, NUMBER_PULL
from sqlsplit.sql import Steps, double


def pruning_steps() -> Steps:
    """They end in `estimates (node, stratum, weight, value)`, which has the nodes that stay."""
    return {
        "node_counts": "SELECT node, stratum, size AS weight FROM summaries WHERE stratum IS NOT NULL",
        "own_estimates": f"""
            SELECT node, node >> 1 AS parent, stratum, size, variance, coalesce(weight, 0) AS weight,
                CASE WHEN {IS_REGRESSION} THEN mean ELSE coalesce(weight, 0) / size END AS own
            FROM grown CROSS JOIN (SELECT stratum FROM node_counts WHERE node = 1) AS strata
            LEFT JOIN node_counts USING (node, stratum)""",
        **_profit_steps(),
        # From the deepest splits up, each earns its own profit and that of the splits kept below it.
        "earnings": f"""
            WITH RECURSIVE earning AS (
                SELECT 0 AS node, max(depth) AS depth, 0e0 AS earned FROM grown
                UNION ALL (
                    WITH below AS (SELECT node >> 1 AS node, depth, earned FROM earning)
                    SELECT node, profits.depth, greatest(profit + coalesce(sum(earned), 0), 0)
                    FROM profits LEFT JOIN below USING (node) WHERE profits.depth = (SELECT max(depth) - 1 FROM below)
                    GROUP BY node, profits.depth, profit
                )
            )
            SELECT node AS parent,
                CASE WHEN {IS_REGRESSION} THEN {NUMBER_PULL} * (1 - explained)
                    ELSE 1 + {CLASS_PULL} * (1 - explained) END AS pull
            FROM earning JOIN profits USING (node) WHERE earned > 1e-9 OR NOT {PRUNES}""",
        "estimates": _estimates(),
    }


def _profit_steps() -> Steps:
    whole = "(SELECT information FROM informations WHERE node = 1)"
    naming = "(SELECT ln(greatest(CAST(count(*) AS DOUBLE), 1)) FROM kept)"
    loss = ENTROPY.combine(Formula("size"), Formula(f"sum({ENTROPY.term(Formula('weight'))})"))
    return {
        "informations": f"""
            SELECT node, parent, size, count(*) FILTER (WHERE weight > 0) AS present,
                CASE WHEN {IS_REGRESSION} THEN greatest(size - 2, 0) / 2
                    ELSE ({loss}) * ln(2e0) END AS information,
                CASE WHEN {IS_REGRESSION} THEN variance ELSE 1 - sum(own * own) END AS variance
            FROM own_estimates GROUP BY node, parent, size, variance""",
        "contrasts": """
            SELECT child.parent AS node, sum(child.size * (child.own - above.own) * (child.own - above.own)) AS apart
            FROM own_estimates AS child
            JOIN own_estimates AS above ON above.node = child.parent AND above.stratum = child.stratum GROUP BY 1""",
        "families": """
            SELECT parent AS node, min(depth) - 1 AS depth, sum(information) AS remaining,
                sum(array_length(positions, 1)) AS categories
            FROM informations JOIN grown USING (node) GROUP BY parent""",
        "prices": f"""
            SELECT *, least(apart / (size * variance), 1 - 1e-9) AS explained,
                least({naming} + (ln(size) + greatest(present - 2, 0)) / 2, {double(MOST_PRICE)} * {whole})
                    + CASE WHEN categories > 0 THEN {double(CATEGORY_PRICE)} * greatest(categories - 2, 0)
                        ELSE ln(1 + ln(size))
                        END AS price
            FROM informations JOIN contrasts USING (node) JOIN families USING (node)""",
        "profits": f"""
            SELECT node, depth, explained, least(profit, 2 * profit) AS profit FROM (
                SELECT *, CASE WHEN {IS_REGRESSION} THEN information * least(-ln(1 - explained), {double(CLEAREST)})
                        ELSE information - remaining END
                    - greatest(price * CASE WHEN {IS_REGRESSION} THEN {double(DISCOUNT)} ELSE 1 END,
                        {double(LEAST_PRICE)} * {whole}) AS profit
                FROM prices
            ) AS priced""",
    }


def _estimates() -> str:
    """From the root down. The pull leaves a node's first class a tenth of its lead."""
    return f"""
            WITH RECURSIVE pulled AS (
                SELECT node, stratum, weight, own AS value FROM own_estimates WHERE node = 1
                UNION ALL (
                    WITH above AS (SELECT node AS parent, stratum, value AS far FROM pulled),
                    compared AS (
                        SELECT *, far - first_value(far) OVER ranked AS behind,
                            first_value(own) OVER ranked - own AS ahead
                        FROM own_estimates JOIN above USING (parent, stratum) JOIN earnings USING (parent)
                        WINDOW ranked AS (PARTITION BY node ORDER BY own DESC, stratum)
                    )
                    SELECT node, stratum, weight, CASE WHEN NOT {PRUNES} THEN own ELSE far + (own - far) * greatest(
                        size / (size + pull),
                        max(CASE WHEN behind > 0 AND ahead > 0 THEN (behind + ahead / 10) / (behind + ahead) END)
                            OVER (PARTITION BY node)
                    ) END
                    FROM compared
                )
            )
            SELECT * FROM pulled"""
