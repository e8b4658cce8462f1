"""Bootstrap samples as weights: each row is drawn a Poisson number of times, by its `id` and the tree."""

import math
from dataclasses import dataclass
from itertools import accumulate

from sqlsplit.data import hashing
from sqlsplit.growth.layout import Rows
from sqlsplit.sql import commas

_LIMITS = [round(hashing.RESOLUTION * p) for p in accumulate(math.exp(-1) / math.factorial(k) for k in range(9))]


@dataclass(frozen=True)
class Bootstrap:
    seed: int
    ids: int
    """Every whole number from 1 to this is the id of a row."""

    def out_of_bag(self, id_: str, tree: str) -> str:
        return f"{self._draw(id_, tree)} < {_LIMITS[0]} AND NOT {self._always(id_, tree)}"

    def resample(self, rows: Rows, trees: range) -> Rows:
        """The rows once for each tree that draws them, at a root numbered from 0."""
        layout = rows.layout
        cases = " ".join(f"WHEN draw < {limit} THEN {draws}" for draws, limit in enumerate(_LIMITS) if draws)
        amounts = [f"{name} * draws AS {name}" for name in layout.amounts]
        return rows.derive(f"""
            SELECT CAST(tree - {trees.start} AS INT) AS node, {commas([*amounts, *layout.payload])}
            FROM (
                SELECT *, CASE {cases} ELSE {len(_LIMITS)} END AS draws
                FROM (
                    SELECT *, {self._draw("id", "tree")} AS draw
                    FROM {rows.table} CROSS JOIN (VALUES {commas(f"({tree})" for tree in trees)}) AS trees (tree)
                ) AS pairs
                WHERE draw >= {_LIMITS[0]} OR {self._always("id", "tree")}
            ) AS drawn""")

    def _draw(self, id_: str, tree: str) -> str:
        return hashing.by_pair(id_, tree, self.seed)

    def _always(self, id_: str, tree: str) -> str:
        """One row is always drawn, so that no sample of a tiny table is empty."""
        return f"({id_} = {tree} % {self.ids} + 1)"
