"""Rows that stay in their source, for an engine that may not store a working table, or that is quicker without one.

The table is then a view. Each statement finds a row's node by the tree so far, and its codes from its values.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from sqlsplit.backends import Table
from sqlsplit.backends.watching import changed
from sqlsplit.data.dataset import Dataset
from sqlsplit.data.profile import Field
from sqlsplit.growth.layout import Layout, Rows
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature
from sqlsplit.scoring.inline import descend, fits_inline
from sqlsplit.scoring.scorer import Output, lookup_query
from sqlsplit.sql import bisect_case, commas, constant, double, sql

NOWHERE = -1

Fork = tuple[Split, Mapping[int, int]]
"""A node's test and, by branch, the ids of the children whose rows are needed."""


@dataclass(frozen=True)
class Unpacked(Layout):
    """A row has every feature's value `x<feature>`, and no words."""

    def code_of(self, feature: int) -> str:
        coding = self.codings[feature]
        code = coding.sql(f"x{feature}")
        if dropped := min(self.dropped, coding.droppable):
            code = f"floor(({code}) / {2**dropped}e0)"
        return f"coalesce(CAST({code} AS INT), 0)" if coding.has_missing else f"CAST({code} AS INT)"

    def code_sql(self, features: Iterable[int] = (), suffix: str = "") -> str:
        listed = sorted(features) or self.coded
        return bisect_case(f"feature{suffix}", list(map(str, listed)), list(map(self.code_of, listed)))


@dataclass(frozen=True)
class InPlace(Rows):
    layout: Unpacked
    at_roots: Table
    """The rows, each with its `root` in place of a node."""
    roots: int
    features: tuple[Feature, ...]
    """As the tests read them there, and last the root."""
    forks: Mapping[int, Fork]
    """By id, the nodes that have been split."""

    def routed(self, forks: Mapping[int, Fork]) -> "InPlace":
        """The rows of these nodes' children. All the others are left out."""
        rows = replace(self, forks={**self.forks, **forks})
        return replace(rows, table=rows.at([child for _, children in forks.values() for child in children.values()]))

    def at(self, nodes: Sequence[int]) -> Table:
        """A view in which only these nodes are told apart, so that other rows take as few tests as can be."""
        (model, ids), dialect = self._paths_to(nodes), self.backend.dialect
        if fits_inline(model, 1, dialect):
            node = descend(model, model.trees[0], lambda leaf: constant(ids.get(leaf, NOWHERE)), dialect)
            query = sql(f"SELECT placed.*, $node AS node FROM {self.at_roots} AS placed", node=node)
        else:
            output = Output("node", lambda leaf: ids.get(leaf, NOWHERE), "INTEGER", quoted=False)
            query = lookup_query(model, sql(f"SELECT * FROM {self.at_roots}"), [output], dialect)
        return self.backend.define(query, "rows")

    def _paths_to(self, goals: Sequence[int]) -> tuple[Ensemble, dict[Node, int]]:
        """One tree with only the tests on the way to the goals, and the goals' leaves."""
        nodes = {goal: _node() for goal in goals}
        ids = {leaf: goal for goal, leaf in nodes.items()}
        # A child's id is greater than its parent's.
        for id_, (split, children) in sorted(self.forks.items(), reverse=True):
            if below := {branch: nodes.pop(child) for branch, child in children.items() if child in nodes}:
                # Where no value is missing, the last branch is the cheapest to give them.
                missing = split.known_branches - 1 if split.missing is None else split.missing
                branches = range(max(split.known_branches, missing + 1))
                nodes[id_] = _node(
                    structs.replace(split, missing=missing), [below.get(each) or _node() for each in branches]
                )
        *others, top = (nodes.get(root) or _node() for root in range(self.roots))
        for root, tree in reversed(list(enumerate(others))):
            top = _node(Split(len(self.features) - 1, root + 0.5, missing=1), [tree, top])
        return Ensemble("", {}, Feature("node", "DOUBLE", ordered=True), self.features, (top,)), ids

    def check(self, histogram: Table, totals: Mapping[int, Sequence[float]]) -> None:
        schema = self.layout.schema
        if schema.is_sparse:
            totals = {node: [schema.weight(sums)] for node, sums in totals.items()}
        sums = "sum(weight)" if schema.is_sparse else commas(f"sum({name})" for name in schema.sums("sum"))
        found = self.backend.local.fetch(f"SELECT DISTINCT node, {sums} FROM {histogram} GROUP BY node, feature")
        if any(own != list(totals[node]) for node, *own in found):
            raise changed("The source")


def in_place(dataset: Dataset, layout: Layout, amounts: Sequence[str], factors: Sequence[float]) -> InPlace:
    """`amounts` are the columns that are summed. They may read the `factor` of a row's stratum."""
    backend, criterion, fields = dataset.backend, layout.criterion, list(enumerate(dataset.fields))
    # A test on a category is quicker on its text than on its place.
    texts = [field.alias for _, field in fields if not field.feature.ordered]
    values = [f"CAST(x{i} AS DOUBLE) AS x{i}" if f.feature.ordered and not f.span else f"x{i}" for i, f in fields]
    stratified = f"SELECT numbers.*, {criterion.stratum} AS stratum FROM {dataset.in_numbers(*texts)} AS numbers"
    factor = bisect_case("stratum", list(map(str, range(len(factors)))), list(map(double, factors)))
    at_roots = backend.define(
        f"""
        SELECT {commas(["node AS root", "stratum", "label", *amounts, *values, *texts])}
        FROM (SELECT stratified.*, {factor} AS factor FROM ({stratified}) AS stratified) AS weighed""",
        "roots",
    )
    features = [Feature(f"x{i}", "DOUBLE", True) if f.feature.ordered else _category(f) for i, f in fields]
    table = backend.define(f"SELECT placed.*, root AS node FROM {at_roots} AS placed", "rows")
    unpacked = Unpacked(**{name: getattr(layout, name) for name in layout.__dataclass_fields__})
    features.append(Feature("root", "DOUBLE", True))
    return InPlace(backend, table, unpacked, at_roots, len(dataset.roots) or 1, tuple(features), {})


def _category(field: Field) -> Feature:
    """With `read_as`, its tests take no care of a column that might have another type."""
    return replace(field.as_it_is().feature, read_as=sql("$value") if field.feature.family == "text" else None)


def _node(split: Split | None = None, children: Sequence[Node] = ()) -> Node:
    return Node((1.0,), 1, split, list(children))
