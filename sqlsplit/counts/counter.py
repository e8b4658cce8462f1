"""Counts one level of nodes into `scratch.cells`, by the cheapest way that fits in memory."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlsplit.counts import encode
from sqlsplit.counts.cells import add_up, bundle, cells_from_tallies, requested_cells, tally_bundles, tally_draws
from sqlsplit.counts.layout import LOCATION, Layout, Sums
from sqlsplit.engine import Engine
from sqlsplit.engine.sql import commas

_ROWS_PER_COUNT = 64
_MOST_BINS = 2**16
_MOST_COUNTS = 2**14
_EVERY_FEATURE = "SELECT * FROM scratch.wanted CROSS JOIN scratch.locations"
_DRAWN_FEATURES = "SELECT * FROM scratch.wanted JOIN scratch.locations USING (feature)"


@dataclass(eq=False, slots=True, kw_only=True)
class Group:
    """The rows at one node of the working table."""

    id: int
    parent: int | None = None
    sums: Sums
    records: float
    """About how many rows of the working table it has."""
    open: bool = True
    """Whether it is to be split."""
    features: Sequence[int] | None = None
    """Those it may be split on, if not all."""


@dataclass(frozen=True)
class Batch:
    groups: Sequence[Group]
    coarse: bool
    """Whether the cells of features with bins hold bins, even where raw values are kept."""


class Counter:
    def __init__(self, engine: Engine, layout: Layout, *, additive: bool) -> None:
        """`additive` says that a node's cells are exactly the sum of its children's."""
        self._engine = engine
        self._layout = layout
        self._coded = [index for index, coding in enumerate(layout.codings) if coding.size]
        self._uncoded = [index for index, coding in enumerate(layout.codings) if not coding.size]
        self._additive = additive and not self._uncoded
        self._held: set[int] = set()  # The nodes whose coarse cells are in scratch.cells.
        self._droppable = max(coding.droppable for coding in layout.codings)
        self._held_dropped = 0
        self._members: list[tuple[int, int, int, int]] = []
        self._locate()

    def _locate(self) -> None:
        self._locations = [self._layout.locate(index) for index in range(len(self._layout.codings))]
        self._engine.load("locations", LOCATION, self._locations)

    def roots(self) -> list[Group]:
        """The nodes that the working table's rows are at, with their sums."""
        totals = f"SELECT node, count(*), {add_up(self._layout)} FROM scratch.rows GROUP BY node"
        found = sorted(self._engine.fetch(totals))
        self._held = set()
        return [Group(id=node, sums=tuple(sums), records=records) for node, records, *sums in found]

    def count(self, level: Sequence[Group]) -> Iterator[Batch]:
        """Fill `scratch.cells` for each batch of the level's open nodes in turn."""
        wanted = [group for group in level if group.open]
        records = sum(group.records for group in wanted)
        most = self._choose_bins(wanted, records)
        bins = sum(min(group.records, most) for group in wanted)
        drawn = wanted[0].features is not None
        coarse = (
            bool(self._coded)
            and not (drawn and self._uncoded)
            and records >= encode.BINS_PAY_FROM
            and bins < 0.7 * records
        )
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
                self._engine.create("cells", requested_cells(self._layout, requests))
            whole = coarse and self._additive and not drawn and len(batches) == 1
            self._held = {group.id for group in batch} if whole else set()
            self._held_dropped = self._layout.dropped
            yield Batch(batch, coarse)

    def _choose_bins(self, groups: Sequence[Group], records: float) -> int:
        """Merge the bins of an exact search to suit the nodes' sizes. Returns about how many a feature then has."""
        if not self._layout.refinable:
            return encode.SEARCH_BINS
        finest = 1 << max(self._layout.codings[index].size.bit_length() for index in self._layout.refinable)
        wanted = sum(group.records * encode.useful_bins(group.records) for group in groups) / records
        # Beyond this, the counts would not stay in the processor's cache.
        wanted = min(wanted, max(_MOST_BINS / len(groups), encode.SEARCH_BINS))
        # An heir can merge its parent's bins, but not divide them.
        least = self._held_dropped if self._held else 0
        dropped = min(max(round(math.log2(finest / wanted)), least), self._droppable)
        if dropped != self._layout.dropped:
            self._layout = replace(self._layout, dropped=dropped)
            self._locate()
        return finest >> dropped

    def _batches(self, groups: Sequence[Group], coarse: bool) -> Iterator[list[Group]]:
        codings = self._layout.codings
        shifts = [min(self._layout.dropped, coding.droppable) for coding in codings]
        sizes = [
            (c.size >> shift) + 1 for c, shift in zip(codings, shifts, strict=True) if c.size and (coarse or not c.raw)
        ]
        # Scoring holds several copies of a cell at once.
        budget = self._engine.memory / (80 * (self._layout.classes + 4))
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
            self._engine.load("wanted", {"node": "INT"}, [(group.id,) for group in groups])
        else:
            pairs = [(group.id, feature) for group in groups for feature in group.features or ()]
            self._engine.load("wanted", {"node": "INT", "feature": "INT"}, pairs)

    def _count_codes(self, level: Sequence[Group]) -> None:
        engine, layout = self._engine, self._layout
        heirs = self._heirs(level)
        counted = [g for g in level if (heirs[g.parent] is not g if g.parent in heirs else g.open)]
        seats = {group: place * layout.classes for place, group in enumerate(counted)}
        flows = [(seat, group.id, 1) for group, seat in seats.items() if group.open]
        flows += [(seat, heirs[group.parent].id, -1) for group, seat in seats.items() if group.parent in heirs]
        engine.load("flows", {"seat": "INT", "node": "INT", "sign": "DOUBLE"}, flows)
        if heirs:
            stride = 2.0 ** (layout.dropped - self._held_dropped)
            listed = [(parent, heir.id, stride) for parent, heir in heirs.items()]
            engine.load("heirs", {"node": "INT", "heir": "INT", "stride": "DOUBLE"}, listed)

        # Each feature in a statement has an array of counts in each thread.
        array_bytes = (64 * len(counted) * layout.classes) << min(max(slot.bits for slot in layout.slots), 12)
        at_once = max(1, min(64, engine.memory // (4 * array_bytes)))
        tallies = self._tally_features if counted[0].features is None else self._tally_draws
        for place, query in enumerate(tallies(seats, at_once)):
            (engine.append if place else engine.create)("tallies", query)
        engine.create("cells", cells_from_tallies(layout, inherit=bool(heirs)))
        if self._uncoded:
            requests = f"{_EVERY_FEATURE} WHERE feature IN ({commas(self._uncoded)})"
            engine.append("cells", requested_cells(layout, requests))

    def _tally_features(self, seats: Mapping[Group, int], at_once: int) -> Iterator[str]:
        self._engine.load("seats", {"node": "INT", "seat": "INT"}, [(group.id, seat) for group, seat in seats.items()])
        layout, places = self._layout, len(seats) * self._layout.classes
        # A wider code saves a tally, for as long as its counts stay in the cache and far fewer than the rows.
        counts = min(sum(group.records for group in seats) / _ROWS_PER_COUNT, _MOST_COUNTS)
        bundles = bundle(layout, self._coded, int(math.log2(counts / places)))
        members = [
            (key, feature, layout.slots[feature].shift - slot.shift, layout.slots[feature].mask)
            for key, (slot, features) in enumerate(bundles.items())
            for feature in features
        ]
        if members != self._members:
            self._engine.load("bundles", dict.fromkeys(["key", "feature", "shift", "mask"], "INT"), members)
            self._members = members
        numbered = list(enumerate(bundles))
        for start in range(0, len(numbered), at_once):
            yield tally_bundles(layout, dict(numbered[start : start + at_once]), places, self._engine.dialect)

    def _tally_draws(self, seats: Mapping[Group, int], at_once: int) -> Iterator[str]:
        drawn = {seat: (group.id, group.features or ()) for group, seat in seats.items()}
        named = [(seat, *draw) for seat, (_, features) in drawn.items() for draw in enumerate(features)]
        self._engine.load("draws", {"seat": "INT", "draw": "INT", "feature": "INT"}, named)
        count = len(drawn[0][1])
        for start in range(0, count, at_once):
            draws = range(start, min(start + at_once, count))
            types = {f"{name}_{draw}": type_ for draw in draws for name, type_ in LOCATION.items()}
            located = [
                (node, seat, *(value for draw in draws for value in self._locations[features[draw]]))
                for seat, (node, features) in drawn.items()
            ]
            self._engine.load("seats", {"node": "INT", "seat": "INT", **types}, located)
            yield tally_draws(self._layout, draws, len(seats) * self._layout.classes, self._engine.dialect)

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
