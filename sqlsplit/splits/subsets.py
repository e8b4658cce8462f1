"""Steps that list the two-way splits of a node's categories."""

from sqlsplit.counts.layout import Layout
from sqlsplit.splits.rules import MASK, Rules
from sqlsplit.splits.running import with_running_sums
from sqlsplit.sql import Steps, commas

SEARCH_IN_FULL = 8
"""Up to this many categories, every subset is tried."""
ORDERINGS = 4
"""Beyond that, the categories are ordered by the share of each of this many of the node's commonest classes."""

MASKS = [(count, mask) for count in range(3, SEARCH_IN_FULL + 1) for mask in range(1, 2 ** (count - 1))]


def needs_full_search(layout: Layout, rules: Rules) -> bool:
    """With two classes one ordering holds the best subset, unless a size limit or a ratio interferes."""
    return rules.subsets and (layout.classes > 2 or rules.min_leaf > 1 or rules.ratio)


def subset_steps(layout: Layout, rules: Rules, cells: str) -> tuple[Steps, list[str]]:
    """The steps, and the names of those that list candidates."""
    sums, left = layout.sums("w"), layout.sums("l")
    wanted = f"feature IN ({commas(layout.features(ordered=False))})"
    # Where missing values take a side, they are one more category.
    wanted += "" if rules.missing == "side" else " AND position IS NOT NULL"
    if layout.classes > 2:
        orderings = "JOIN scratch.orderings USING (node)"
        favoured = f"CASE favoured {' '.join(f'WHEN {c} THEN w{c}' for c in range(layout.classes))} END"
    else:
        orderings, favoured = "CROSS JOIN (SELECT 0 AS variant) AS ordering", f"w{layout.classes - 1}"
    columns = ["node", "feature", "variant", "categories", "smallest", "position", *map(str, sums)]
    arrangement = f"""
        FROM {cells} JOIN options USING (node, feature) {orderings}
        WHERE {wanted}
        WINDOW so_far AS (
            PARTITION BY node, feature, variant
            ORDER BY {favoured} / ({layout.weight(sums)}), coalesce(position, 0) ROWS UNBOUNDED PRECEDING
        )"""
    steps = {
        "options": f"""
            SELECT node, feature, count(*) AS categories, min({layout.size(sums)}) AS smallest
            FROM {cells} WHERE {wanted} GROUP BY node, feature HAVING count(*) > 1""",
        "arranged": with_running_sums(layout, [*columns, "row_number() OVER so_far AS place"], arrangement),
        "prefixes": f"""
            SELECT node, feature, variant, CAST(place AS DOUBLE) AS cut, categories, {commas(left)}
            FROM arranged WHERE place < categories""",
    }
    if not needs_full_search(layout, rules):
        return steps, ["prefixes"]
    worthwhile = "true" if rules.ratio else f"(classes > 2 OR smallest < {rules.min_leaf * layout.row_size})"
    goes_left = "((mask >> CAST(place - 1 AS INT)) & 1)"
    steps["masked"] = f"""
        SELECT node, feature, {MASK} AS variant, CAST(mask AS DOUBLE) AS cut, categories,
            {commas(f"sum({w} * {goes_left}) AS {name}" for w, name in zip(sums, left, strict=True))}
        FROM arranged JOIN nodes USING (node) JOIN scratch.masks USING (categories)
        WHERE variant = 0 AND {worthwhile}
        GROUP BY node, feature, categories, mask"""
    return steps, ["prefixes", "masked"]
