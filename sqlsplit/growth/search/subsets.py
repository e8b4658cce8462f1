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
    node, feature, criterion = schema.key("node"), schema.key("node, feature"), schema.criterion
    # Where missing values take a side, they are one more category.
    wanted = schema.categorical + " AND position IS NOT NULL" * rules.sets_missing_aside
    ways, variant, way = "", "0 AS variant", feature
    if criterion.has_orderings:
        ways, variant, way = (
            f"JOIN ({orderings_query(schema)}) AS ways USING ({node})",
            "variant",
            f"{feature}, variant",
        )
    can_be_leaf = criterion.can_be_leaf(sums)
    # A single ordering holds the best subset, unless a size limit rules that out or a ratio judges otherwise.
    in_doubt = criterion.has_orderings or rules.min_leaf > 1 or rules.ratio or bool(can_be_leaf)
    # With very many classes, every subset would be too much to add up.
    tries_all = in_doubt and criterion.strata <= sizes.MANY_CLASSES
    size = f"CASE WHEN {can_be_leaf} THEN {schema.size(sums)} ELSE 0e0 END" if can_be_leaf else schema.size(sums)
    columns = [feature, variant, "position, count(*) OVER whole AS categories, row_number() OVER so_far AS place"]
    columns += [schema.running_sums(), *[f"{commas(sums)}, min({size}) OVER whole AS smallest"] * tries_all]
    key = criterion.order_key(sums[: schema.width], Formula("ordering"))
    in_order = f"PARTITION BY {way} ORDER BY {key}, coalesce(position, 0)"
    steps = {
        "arranged": f"""
            SELECT {commas(columns)} FROM {histogram} {ways} WHERE {wanted}
            WINDOW so_far AS ({in_order} ROWS UNBOUNDED PRECEDING),
                whole AS ({in_order} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)""",
        "prefixes": f"""
            SELECT {feature}, variant, CAST(place AS DOUBLE) AS cut, categories, {commas(left)}
            FROM arranged WHERE place < categories""",
    }
    if not tries_all:
        return steps, ["prefixes"]
    doubts = [f"smallest < {rules.least_size(schema)}", *["orderings > 1"] * criterion.has_orderings]
    worthwhile = "true" if rules.ratio else f"({' OR '.join(doubts)})"
    nodes = f"JOIN nodes USING ({node})" * criterion.has_orderings
    goes_left = "((mask >> CAST(place - 1 AS INT)) & 1)"
    steps["masked"] = f"""
        SELECT {feature}, {MASK} AS variant, CAST(mask AS DOUBLE) AS cut, categories,
            {commas(f"sum({own} * {goes_left}) AS {name}" for own, name in zip(sums, left, strict=True))}
        FROM arranged {nodes} JOIN ({_masks()}) AS masks USING (categories)
        WHERE variant = 0 AND {worthwhile}
        GROUP BY {feature}, categories, mask"""
    return steps, ["prefixes", "masked"]


def orderings_query(schema: Schema) -> str:
    """Each node's `variant`s, with the `ordering` that each stands for."""
    return union(
        f"SELECT {schema.key('node')}, {k} AS variant, ordering{k} AS ordering FROM nodes WHERE orderings > {k}"
        for k in range(MOST_ORDERINGS)
    )


def _masks() -> str:
    """For each number of categories, every subset that leaves the last one on the right."""
    return f"""
        SELECT categories, mask
        FROM (SELECT unnest(ARRAY[{commas(range(3, _SEARCH_IN_FULL + 1))}]) AS categories) AS sizes
        JOIN (SELECT unnest(ARRAY[{commas(range(1, 2 ** (_SEARCH_IN_FULL - 1)))}]) AS mask) AS bits
            ON (mask >> (categories - 1)) = 0"""
