"""How far the rows that a tree scores have shifted between two tables."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlsplit.backends import Row, connect
from sqlsplit.errors import DataError
from sqlsplit.evaluation.remembered import frequency_in
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.schema.columns import find
from sqlsplit.scoring.inputs import open_inputs
from sqlsplit.scoring.scorer import Output, lookup_query
from sqlsplit.sql import column, constant, sql
from sqlsplit.views.conditions import paths, rule_text
from sqlsplit.views.console import aligned, console_text
from sqlsplit.views.tables import frame
from sqlsplit.views.wording import amount, percent

if TYPE_CHECKING:
    import pandas as pd

_SHOWN = 10


@dataclass(frozen=True)
class Drift:
    psi: float
    """The population stability index over the leaves. By custom, above 0.1 is a shift, and above 0.25 a large one."""
    leaves: pd.DataFrame
    """Each leaf's share of the rows `before` and `after`, and its part of the index, greatest first."""

    def __repr__(self) -> str:
        names = ["before", "after", "psi", "rule"]
        shown = self.leaves[names].head(_SHOWN).to_numpy()
        cells = [names, *([percent(old), percent(new), f"{psi:.4f}", rule] for old, new, psi, rule in shown)]
        lines = [f"Population stability index: {self.psi:.4f}", "", *aligned(cells, [name == "rule" for name in names])]
        if hidden := len(self.leaves) - len(shown):
            lines.append(f"… {amount(hidden, 'more leaf', 'more leaves')}")
        return console_text(lines)


def drift(model: Ensemble, before: object, after: object, con: Any) -> Drift:
    rules = [rule_text(conditions) for _, conditions in paths(model, model.one_tree("drift"), exact=True)]
    counts = [_rows_by_leaf(model, source, con) for source in (before, after)]
    totals = [sum(rows.values()) for rows in counts]
    records: list[Row] = []
    for leaf in sorted(counts[0].keys() | counts[1].keys()):
        shares = [rows.get(leaf, 0) / total for rows, total in zip(counts, totals, strict=True)]
        # An empty leaf counts as half a row, as the index would otherwise be infinite.
        old, new = (share or 0.5 / total for share, total in zip(shares, totals, strict=True))
        records.append((leaf, rules[leaf], *shares, (new - old) * math.log(new / old)))
    records.sort(key=lambda record: -record[-1])
    return Drift(sum(record[-1] for record in records), frame(records, ["leaf", "rule", "before", "after", "psi"]))


def _rows_by_leaf(model: Ensemble, given: object, con: Any) -> dict[int, float]:
    numbers = {node: number for number, node in enumerate(model.trees[0].nodes())}
    with connect(con, given) as backend:
        source, model = open_inputs(backend, model, given)
        frequency = frequency_in(model, source)
        copies = column(find(source.columns, frequency, "frequency").name) if frequency else constant(1)
        leaf = Output("sqlsplit_node", numbers.__getitem__, "INTEGER")
        query = sql(
            "SELECT sqlsplit_node, sum(CAST($copies AS DOUBLE)) FROM $rows AS scored WHERE $copies > 0 GROUP BY 1",
            copies=copies,
            rows=lookup_query(model, source.table, [leaf], backend.dialect),
        )
        counts = backend.fetch_pairs(query)
    if not counts:
        raise DataError("Drift needs rows in both tables, and one has none.")
    return counts
