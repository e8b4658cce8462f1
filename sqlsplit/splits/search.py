"""Runs the split search for a level of nodes."""

from collections.abc import Sequence

from sqlsplit.counts.counter import Batch, Counter
from sqlsplit.counts.groups import Group
from sqlsplit.counts.layout import Layout
from sqlsplit.data.dataset import Dataset
from sqlsplit.splits import subsets
from sqlsplit.splits.candidates import Candidates
from sqlsplit.splits.choices import Choice, ChoiceReader
from sqlsplit.splits.refine import contenders_query, refined_query
from sqlsplit.splits.rules import Rules
from sqlsplit.splits.winners import winners_query


class Search:
    def __init__(self, dataset: Dataset, layout: Layout, rules: Rules) -> None:
        self.dataset = dataset
        self.layout = layout
        self.rules = rules
        self.spreads = rules.missing == "spread" and any(layout.has_missing)
        self.counter = Counter(dataset.backend, layout, additive=not self.spreads)
        self._reader = ChoiceReader(layout, rules, dataset.features)
        if subsets.needs_full_search(layout, rules):
            dataset.backend.load("masks", {"categories": "BIGINT", "mask": "INT"}, subsets.MASKS)

    def best(self, level: Sequence[Group]) -> list[Choice]:
        """The best split of each open node that has an allowed one, in the order of the nodes' ids."""
        return [choice for batch in self.counter.count(level) for choice in self._best_in(batch)]

    def _best_in(self, batch: Batch) -> list[Choice]:
        self._load_nodes(batch.groups)
        cells, order = "scratch.cells", "position"
        if batch.coarse and self.layout.refinable:
            self._refine()
            cells, order = "scratch.refined", "bin, position"
        winners = self.dataset.backend.fetch(winners_query(Candidates(self.layout, self.rules, cells, order)))
        return list(self._reader.read(winners, {group.id: group.sums for group in batch.groups}))

    def _refine(self) -> None:
        backend = self.dataset.backend
        backend.create("contenders", contenders_query(self.layout, self.rules))
        found = backend.fetch("SELECT DISTINCT feature FROM scratch.contenders WHERE bin IS NOT NULL")
        backend.create("refined", refined_query(self.layout, sorted(feature for (feature,) in found)))

    def _load_nodes(self, groups: Sequence[Group]) -> None:
        layout, backend = self.layout, self.dataset.backend
        types = {"node": "INT", "classes": "INT", "noise": "DOUBLE"} | {str(t): "DOUBLE" for t in layout.sums("t")}
        present = [[label for label in range(layout.classes) if group.sums[label]] for group in groups]
        pairs = list(zip(groups, present, strict=True))
        backend.load("nodes", types, [(g.id, len(labels), self._noise(g), *g.sums) for g, labels in pairs])
        if self.rules.subsets and layout.classes > 2:
            orderings = []
            for group, labels in pairs:
                commonest = sorted(labels, key=lambda label: -group.sums[label])
                count = subsets.ORDERINGS if len(labels) > 2 else 1
                orderings += [(group.id, variant, label) for variant, label in enumerate(commonest[:count])]
            backend.load("orderings", {"node": "INT", "variant": "INT", "favoured": "INT"}, orderings)

    def _noise(self, group: Group) -> float:
        """The gain that each further category brings by chance."""
        if not self.rules.discount_chance:
            return 0.0
        layout = self.layout
        weight = layout.weight(group.sums)
        rows: float = layout.size(group.sums) / layout.row_size * self.dataset.totals.evenness
        return self.rules.impurity.noise([part / weight for part in group.sums[: layout.classes]]) / rows
