"""Counts one level of nodes into `scratch.cells`, by the cheapest way that fits in memory."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlsplit.backends import Backend
from sqlsplit.counts import encode
from sqlsplit.counts.cells import add_up, cells_from_tallies, requested_cells
from sqlsplit.counts.groups import Group
from sqlsplit.counts.layout import LOCATION, Layout
from sqlsplit.counts.tallies import tally

_MOST_BINS = 2**16  # Of one feature, over all nodes.
_EVERY_FEATURE = "SELECT * FROM scratch.wanted CROSS JOIN scratch.locations"
_DRAWN_FEATURES = "SELECT * FROM scratch.wanted JOIN scratch.locations USING (feature)"


@dataclass(frozen=True)
class Batch:
    groups: Sequence[Group]
    coarse: bool
    """Whether the cells of features with bins hold bins, even where raw values are kept."""


class Counter:
    def __init__(self, backend: Backend, layout: Layout, *, additive: bool) -> None:
        """`additive` says that a node's cells are exactly the sum of its children's."""
        self._backend = backend
        self._layout = layout
        self._uncoded = len(layout.coded) < len(layout.codings)
        self._additive = additive and not self._uncoded
        self._held: set[int] = set()  # The nodes whose coarse cells are in scratch.cells.
        self._droppable = max(coding.droppable for coding in layout.codings)
        self._held_dropped = 0
        self._locate()

    def _locate(self) -> None:
        self._backend.load("locations", LOCATION, self._layout.locations)

    def roots(self) -> list[Group]:
        """The nodes that the working table's rows are at, with their sums."""
        totals = f"SELECT node, count(*), {add_up(self._layout)} FROM scratch.rows GROUP BY node"
        found = sorted(self._backend.fetch(totals))
        self._held = set()
        return [Group(id=node, sums=tuple(sums), records=records) for node, records, *sums in found]

    def count(self, level: Sequence[Group]) -> Iterator[Batch]:
        """Fill `scratch.cells` for each batch of the level's open nodes in turn."""
        wanted = [group for group in level if group.open]
        records = sum(group.records for group in wanted)
        most = self._choose_bins(wanted, records)
        bins = sum(min(group.records, most) for group in wanted)
        drawn = wanted[0].features is not None
        coarse = self._tallies_pay(records, drawn=drawn) and bins < 0.7 * records
        batches = list(self._batches(wanted, coarse))
        if drawn or len(batches) > 1:
            self._held = set()
        for batch in batches:
            if self._uncoded or not coarse:
                self._load_wanted(batch)
            if coarse:
                self._count_codes(level if len(batches) == 1 else batch)
            else:
                requests = _DRAWN_FEATURES if drawn else _EVERY_FEATURE
                self._backend.create("cells", requested_cells(self._layout, requests))
            whole = coarse and self._additive and not drawn and len(batches) == 1
            self._held = {group.id for group in batch} if whole else set()
            self._held_dropped = self._layout.dropped
            yield Batch(batch, coarse)

    def _tallies_pay(self, records: float, *, drawn: bool) -> bool:
        if not self._layout.coded:
            return False
        if self._uncoded:  # Tallies are then one more statement, rather than a cheaper one.
            return not drawn and records >= 2 * encode.BINS_PAY_FROM
        return records >= encode.BINS_PAY_FROM or encode.many_values(records, len(self._layout.refinable))

    def _choose_bins(self, groups: Sequence[Group], records: float) -> int:
        """Merge the bins of an exact search to suit the nodes' sizes. Returns about how many a feature then has."""
        if not self._layout.refinable:
            return encode.SEARCH_BINS
        finest = 1 << max(self._layout.codings[index].size.bit_length() for index in self._layout.refinable)
        wanted = sum(group.records * encode.useful_bins(group.records) for group in groups) / records
        # Beyond this, the counts would not stay in the processor's cache.
        wanted = min(wanted, max(_MOST_BINS / len(groups), encode.SEARCH_BINS))
        if len(groups) == 1:  # Its cells are few beside its rows, so it can use finer bins where the codes have them.
            wanted = max(wanted, records / 64)
        # An heir can merge its parent's bins, but not divide them.
        least = self._held_dropped if self._held else 0
        dropped = min(max(round(math.log2(finest / wanted)), least), self._droppable)
        if dropped != self._layout.dropped:
            self._layout = replace(self._layout, dropped=dropped)
            self._locate()
        return finest >> dropped

    def _batches(self, groups: Sequence[Group], coarse: bool) -> Iterator[list[Group]]:
        codings, slots = self._layout.codings, self._layout.slots
        counted = [index for index in self._layout.coded if coarse or not codings[index].raw]
        sizes = [min(codings[index].size, slots[index].mask) + 1 for index in counted]
        # Scoring holds several copies of a cell at once.
        budget = self._backend.memory / (80 * (self._layout.classes + 4))
        batch: list[Group] = []
        cells, most = 0.0, sum(sizes)
        for group in groups:
            more = min(most, group.records * len(sizes)) + group.records * (len(codings) - len(sizes))
            if batch and cells + more > budget:
                yield batch
                batch, cells = [], 0.0
            batch.append(group)
            cells += more
        yield batch

    def _load_wanted(self, groups: Sequence[Group]) -> None:
        if groups[0].features is None:
            self._backend.load("wanted", {"node": "INT"}, [(group.id,) for group in groups])
        else:
            pairs = [(group.id, feature) for group in groups for feature in group.features or ()]
            self._backend.load("wanted", {"node": "INT", "feature": "INT"}, pairs)

    def _count_codes(self, level: Sequence[Group]) -> None:
        backend, layout = self._backend, self._layout
        heirs = self._heirs(level)
        counted = [g for g in level if (heirs[g.parent] is not g if g.parent in heirs else g.open)]
        seats = {group: place * layout.classes for place, group in enumerate(counted)}
        flows = [(seat, group.id, 1) for group, seat in seats.items() if group.open]
        flows += [(seat, heirs[group.parent].id, -1) for group, seat in seats.items() if group.parent in heirs]
        backend.load("flows", {"seat": "INT", "node": "INT", "sign": "DOUBLE"}, flows)
        if heirs:
            stride = 2.0 ** (layout.dropped - self._held_dropped)
            listed = [(parent, heir.id, stride) for parent, heir in heirs.items()]
            backend.load("heirs", {"node": "INT", "heir": "INT", "stride": "DOUBLE"}, listed)

        tally(backend, layout, seats)
        backend.create("cells", cells_from_tallies(layout, inherit=bool(heirs)))
        if self._uncoded:
            backend.append("cells", requested_cells(layout, _EVERY_FEATURE, only_raw=True))

    def _heirs(self, level: Sequence[Group]) -> dict[int | None, Group]:
        """For each parent, the child whose cells are cheaper to get by subtraction than by counting."""
        families = defaultdict(list)
        for group in level:
            if group.parent in self._held:
                families[group.parent].append(group)
        heirs: dict[int | None, Group] = {}
        for parent, children in families.items():
            largest = max(children, key=lambda child: (child.open, child.records))
            closed = sum(child.records for child in children if not child.open)
            if largest.open and len(children) > 1 and largest.records > closed:
                heirs[parent] = largest
        return heirs
