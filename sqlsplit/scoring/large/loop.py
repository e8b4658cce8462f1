"""The large scorer for engines that would shuffle rows to join them: each row loops over arrays of the nodes."""

from collections.abc import Sequence
from typing import Any

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import Constants
from sqlsplit.backends.widening import Layers
from sqlsplit.scoring.large.flat import Flat
from sqlsplit.scoring.large.leaves import Answers, answers_of
from sqlsplit.scoring.output import Output
from sqlsplit.sql import Expr, commas, named, sql

_PRIME = 1_000_003
_ENDS = "sqlsplit_ends"
# A walk is the number of its node. Where missing values are spread, it is a list of that and its share of the row.
_NODE, _SHARE = "CAST(element_at(walk, 1) AS INT)", "element_at(walk, 2)"


def loop_query(
    flat: Flat, table: Expr, outputs: Sequence[Output], dialect: Dialect, layers: Layers, counts_if: str
) -> Expr:
    """As `score`."""
    answers = answers_of(flat, tuple(outputs))
    columns = {"trees": Constants("INT", range(len(flat.model.trees))), "buckets": _buckets(flat)}
    columns |= {
        **flat.all_levels.test_columns,
        **{name: _by_node(flat, each) for name, each in answers.columns.items()},
    }
    arrays = {name: dialect.array(column) for name, column in columns.items()}
    # An array that is read from a table needs a column, as a lambda may hold no subquery.
    stored = [named(array, f"sqlsplit_all_{name}") for name, array in arrays.items() if isinstance(array, exp.Subquery)]
    arrays = {name: exp.column(f"sqlsplit_all_{name}") for name in arrays} if stored else arrays
    trees = f"list_filter($trees, lambda tree: {counts_if})" if counts_if else "$trees"
    if counts_if:
        table = sql(f"SELECT * FROM $table AS source WHERE array_length({trees}) > 0", table=table, **arrays)

    start = "[CAST(tree + 1 AS DOUBLE), 1e0]" if flat.model.spreads else "tree + 1"
    walked = f"""
        reduce(generate_series(1, {len(flat.levels)}), list_transform({trees}, lambda tree: {start}),
            lambda walks, depth: {_step(flat, dialect)}, lambda walks: walks)"""
    # The two lists are built outside any lambda, as Trino lets one read only so many columns.
    numbers, flags = (f"[[{commas(flat.places.each(kind))}]]" for kind in ("number", "flag"))
    walked = f"element_at(zip_with({numbers}, {flags}, lambda numbers, flags: {walked}), 1)"
    ends = named(sql(walked, **arrays), _ENDS)
    answered = [
        [named(sql(value, **arrays), name) for name, value in each.items()] for each in _answered(flat, answers)
    ]
    steps = [flat.places.columns(dialect), *[stored] * bool(stored), [ends], *answered, answers.read(), *layers]
    return dialect.add_columns(flat.places.with_long_lists(table, dialect), steps)


def _by_node(flat: Flat, by_leaf: Constants) -> Constants:
    found, blank = dict(zip(flat.leaves, by_leaf.values, strict=True)), None if flat.model.is_plain else 0
    return Constants(by_leaf.type, [found.get(number, blank) for number in range(1, len(flat.trees) + 1)])


def _buckets(flat: Flat) -> Constants:
    """The branches as a hash table, since an engine may search a map from end to end."""
    # The last is for rows without a flag. Its way, which is no node's, shows the array's type if no other does.
    buckets: list[Any] = [*([] for _ in range(_bucket_count(flat))), [[0, 0, 0, 1]]]
    for node, flag, *way in flat.all_levels.each_branch:
        buckets[(node * _PRIME + flag) % _bucket_count(flat)].append([node, flag, *way])
    return Constants("DOUBLE[][]", buckets)


def _bucket_count(flat: Flat) -> int:
    return len(flat.all_levels.each_branch) | 1


def _step(flat: Flat, dialect: Dialect) -> str:
    """The list of a row's walks, one level further down."""
    level = flat.all_levels

    def read(name: str) -> str:
        cuts = {f"cut{p}": flat.places.typed_cut(p, f"element_at($text{p}, node)", dialect) for p in level.typed}
        return cuts.get(name, f"element_at(${name}, node)")

    place, flag = f"CAST({read('place')} AS INT)", "element_at(flags, place)"
    moved = f"node + {read('jump')} + {level.side('element_at(numbers, place)', flag, read)}"
    slot = f"CAST((CAST(node AS BIGINT) * {_PRIME} + {flag}) % {_bucket_count(flat)} AS INT) + 1"
    matches = f"element_at(way, 1) = node AND element_at(way, 2) = {flag}"
    slot = f"CASE WHEN {flag} <> 0 THEN {slot} ELSE {_bucket_count(flat) + 1} END"
    found = f"list_filter(element_at($buckets, {slot}), lambda way: {matches})"
    if not flat.model.spreads:
        further = f"reduce({found}, 0e0, lambda total, way: element_at(way, 3), lambda total: total)"
        moved += f" + CAST({further} AS INT)" if level.branches else ""
        return f"list_transform(walks, lambda node: {_let('place', place, moved)})"
    ways = _let("found", found, "CASE WHEN array_length(found) > 0 THEN found ELSE [[0e0, 0e0, 0e0, 1e0]] END")
    parts = f"list_transform({ways}, lambda way: [{moved} + element_at(way, 3), {_SHARE} * element_at(way, 4)])"
    return f"flatten(list_transform(walks, lambda walk: {_let('node', _NODE, _let('place', place, parts))}))"


def _answered(flat: Flat, answers: Answers) -> list[dict[str, str]]:
    """Layers of templates by name, the last of which has the sums."""
    if not answers.is_by_class:
        return [{name: _answer(flat, column) for name, (column, _) in answers.sums.items()}]
    by_tree = {name: f"list_transform({_ENDS}, lambda walk: element_at(${name}, walk))" for name in answers.columns}
    sums = {}
    for name, (column, label) in answers.sums.items():
        trees = commas(tree + 1 for tree in flat.model.trees_of(label))
        added = f"lambda total, tree: total + element_at({column}, tree)"
        sums[name] = f"reduce([{trees}], 0e0, {added}, lambda total: total)" if trees else "0e0"
    return [by_tree, sums]


def _answer(flat: Flat, name: str) -> str:
    if flat.model.is_plain:
        return f"element_at(${name}, element_at({_ENDS}, 1))"
    vote = f"round({_SHARE} * element_at(${name}, {_NODE}))" if flat.model.spreads else f"element_at(${name}, walk)"
    return f"reduce({_ENDS}, 0e0, lambda total, walk: total + {vote}, lambda total: total)"


def _let(name: str, value: str, body: str) -> str:
    """Works the value out once. Were it a column, the planner might move it into the loop."""
    return f"element_at(list_transform([{value}], lambda {name}: {body}), 1)"
