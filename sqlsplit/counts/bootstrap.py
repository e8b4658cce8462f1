"""Bootstrap samples as weights: each row is drawn a Poisson number of times, by its `id` and the tree."""

import math
from dataclasses import dataclass
from itertools import accumulate

from sqlsplit.counts.layout import Layout
from sqlsplit.data import hashing
from sqlsplit.sql import commas

_LIMITS = [round(hashing.RESOLUTION * p) for p in accumulate(math.exp(-1) / math.factorial(k) for k in range(9))]


@dataclass(frozen=True)
class Bootstrap:
    seed: int
    ids: int
    """Every whole number from 1 to this is the id of a row."""

    def out_of_bag(self, id_: str, tree: str) -> str:
        return f"{self._luck(id_, tree)} < {_LIMITS[0]} AND NOT {self._spare(id_, tree)}"

    def resample(self, layout: Layout, trees: range) -> str:
        """The rows of `scratch.coded` once for each tree that draws them, at a node numbered from 0."""
        cases = " ".join(f"WHEN luck < {limit} THEN {draws}" for draws, limit in enumerate(_LIMITS) if draws)
        amounts = [f"{name} * draws AS {name}" for name in layout.amounts]
        return f"""
            SELECT CAST(tree - {trees.start} AS INT) AS node, {commas([*amounts, *layout.payload])}
            FROM (
                SELECT *, CASE {cases} ELSE {len(_LIMITS)} END AS draws
                FROM (
                    SELECT *, {self._luck("id", "tree")} AS luck
                    FROM scratch.coded CROSS JOIN (VALUES {commas(f"({tree})" for tree in trees)}) AS trees (tree)
                ) AS pairs
                WHERE luck >= {_LIMITS[0]} OR {self._spare("id", "tree")}
            ) AS drawn"""

    def _luck(self, id_: str, tree: str) -> str:
        return hashing.by_pair(id_, tree, self.seed)

    def _spare(self, id_: str, tree: str) -> str:
        """One row is always drawn, so that no sample of a tiny table is empty."""
        return f"({id_} = {tree} % {self.ids} + 1)"
