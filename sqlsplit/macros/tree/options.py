"""The options of the macro that grows a tree, as SQL, and their checks."""

from sqlsplit import limits

DEEPEST = 30
"""The root is node 1, and the children of node n are 2n and 2n + 1, which must fit an integer."""

MAX_DEPTH, MIN_LEAF, MAX_BINS = (f"CAST(${name} AS DOUBLE)" for name in ("max_depth", "min_samples_leaf", "max_bins"))
PRUNES = "($prune IS NOT NULL)"


def _unless_whole(name: str, least: int, most: int) -> tuple[str, str]:
    value = f"CAST(${name} AS DOUBLE)"
    given = f"coalesce(CAST(${name} AS VARCHAR), 'NULL')"
    return (
        f"({value} BETWEEN {least} AND {most} AND {value} = floor({value})) IS NOT TRUE",
        f"'{name} must be a whole number from {least} to {most:,}, not ' || {given} || '.'",
    )


_BAD_BINS, _BINS_MESSAGE = _unless_whole("max_bins", 2, limits.BINS)
FAULTS = dict([_unless_whole("max_depth", 1, DEEPEST), _unless_whole("min_samples_leaf", 1, 10**9)]) | {
    f"$max_bins IS NOT NULL AND {_BAD_BINS}": _BINS_MESSAGE,
    "CAST($prune AS VARCHAR) <> 'auto'": "'prune must be auto or NULL, not ' || CAST($prune AS VARCHAR) || '.'",
}
