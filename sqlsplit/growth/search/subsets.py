"""Steps that list the two-way splits of a node's categories."""

from sqlsplit.criteria.criterion import MOST_ORDERINGS
from sqlsplit.criteria.formula import Formula
from sqlsplit.growth.binning import sizes
from sqlsplit.growth.histogram.schema import Schema
from sqlsplit.growth.search.rules import MASK, Rules
from sqlsplit.sql import Steps, commas, union

_SEARCH_IN_FULL = 8
"""Up to this many categories, every subset is tried."""


def subset_steps(schema: Schema, rules: Rules, histogram: str) -> tuple[Steps, list[str]]:
    """The steps, and the names of those that list candidates.

    The categories are sorted in each of the node's `orderings`, and every prefix is a candidate.
    """
    sums, left = schema.sums("sum"), schema.sums("left")
    node, feature = schema.key("node"), schema.key("node, feature")
    # Where missing values take a side, they are one more category.
    wanted = schema.categorical + " AND position IS NOT NULL" * rules.sets_missing_aside
    key = schema.criterion.order_key(sums[: schema.width], Formula("ordering"))
    arranged = f"""
        SELECT {feature}, variant, categories, smallest, position, {commas(sums)},
            row_number() OVER so_far AS place, {schema.running_sums()}
        FROM {histogram} JOIN options USING ({feature}) JOIN ({orderings_query(schema)}) AS ways USING ({node})
        WHERE {wanted}
        WINDOW so_far AS (
            PARTITION BY {feature}, variant ORDER BY {key}, coalesce(position, 0) ROWS UNBOUNDED PRECEDING
        )"""
    can_be_leaf = schema.criterion.can_be_leaf(sums)
    size = f"CASE WHEN {can_be_leaf} THEN {schema.size(sums)} ELSE 0e0 END" if can_be_leaf else schema.size(sums)
    steps = {
        "options": f"""
            SELECT {feature}, count(*) AS categories, min({size}) AS smallest
            FROM {histogram} WHERE {wanted} GROUP BY {feature} HAVING count(*) > 1""",
        "arranged": arranged,
        "prefixes": f"""
            SELECT {feature}, variant, CAST(place AS DOUBLE) AS cut, categories, {commas(left)}
            FROM arranged WHERE place < categories""",
    }
    if schema.criterion.strata > sizes.MANY_CLASSES:  # Every subset of every class would be too much to add up.
        return steps, ["prefixes"]
    # A single ordering holds the best subset, unless a size limit rules that out or a ratio judges otherwise.
    if schema.criterion.strata <= 2 and rules.min_leaf <= 1 and not (rules.ratio or can_be_leaf):
        return steps, ["prefixes"]
    worthwhile = "true" if rules.ratio else f"(orderings > 1 OR smallest < {rules.least_size(schema)})"
    goes_left = "((mask >> CAST(place - 1 AS INT)) & 1)"
    steps["masked"] = f"""
        SELECT {feature}, {MASK} AS variant, CAST(mask AS DOUBLE) AS cut, categories,
            {commas(f"sum({own} * {goes_left}) AS {name}" for own, name in zip(sums, left, strict=True))}
        FROM arranged JOIN nodes USING ({node}) JOIN ({_masks()}) AS masks USING (categories)
        WHERE variant = 0 AND {worthwhile}
        GROUP BY {feature}, categories, mask"""
    return steps, ["prefixes", "masked"]


def orderings_query(schema: Schema) -> str:
    """Each node's `variant`s, with the `ordering` that each stands for."""
    return union(
        f"SELECT {schema.key('node')}, {k} AS variant, ordering{k} AS ordering FROM nodes WHERE orderings > {k}"
        for k in range(MOST_ORDERINGS if schema.criterion.strata > 2 else 1)
    )


def _masks() -> str:
    """For each number of categories, every subset that leaves the last one on the right."""
    return f"""
        SELECT categories, mask
        FROM (SELECT unnest(ARRAY[{commas(range(3, _SEARCH_IN_FULL + 1))}]) AS categories) AS sizes
        JOIN (SELECT unnest(ARRAY[{commas(range(1, 2 ** (_SEARCH_IN_FULL - 1)))}]) AS mask) AS bits
            ON (mask >> (categories - 1)) = 0"""
