"""Large models as arrays of nodes, which each row walks by itself in a loop."""

from bisect import bisect_left
from itertools import pairwise

from sqlsplit.engine import lists, widening
from sqlsplit.engine.lists import Constants
from sqlsplit.engine.sql import Expr, commas, named, sql
from sqlsplit.engine.widening import Layers
from sqlsplit.scoring.flat import DETOUR_TYPES, Detour, Flat
from sqlsplit.scoring.step import Answers, by_place, inputs_of, move, typed_cuts

_ENDS = "sqlsplit_ends"
_NODE, _SHARE = "CAST(element_at(walk, 1) AS INT)", "element_at(walk, 2)"


def fold_query(answers: Answers, table: Expr, layers: Layers, dialect: str, counts_if: str) -> Expr:
    """As `walk_query`."""
    flat, numbers = answers.flat, range(1, len(answers.flat.nodes) + 1)
    columns = {name: column for name, column in flat.columns.items() if name != "node"} | _detours(flat)
    for name, column in answers.columns.items():
        found, blank = dict(zip(flat.ends, column.values, strict=True)), None if answers.unit is None else 0
        columns[name] = Constants(column.type, [found.get(number, blank) for number in numbers])
    columns["trees"] = Constants("INT", list(range(len(flat.levels[0]))))
    arrays = {name: lists.array(column, dialect) for name, column in columns.items()}

    trees = f"list_filter($trees, lambda tree: {counts_if})" if counts_if else "$trees"
    if counts_if:
        table = sql(f"SELECT * FROM $table AS source WHERE array_length({trees}) > 0", table=table, **arrays)
    inputs = [named(value, name) for name, value in inputs_of(flat, dialect).items()]
    ends = named(sql(_ends(flat, trees), **arrays), _ENDS)
    answered = [named(sql(_answer(answers, name), **arrays), name) for name in answers.columns]
    return widening.row_by_row(table, [inputs, [ends], answered, *layers], dialect)


def _ends(flat: Flat, trees: str) -> str:
    """The list of a row's finished walks. A walk is a node's number, and with detours also a share of the row."""
    start = "[CAST(tree + 1 AS DOUBLE), 1e0]" if flat.detours else "tree + 1"
    walks = f"list_transform({trees}, lambda tree: {start})"
    if len(flat.levels) == 1:
        return walks
    walked = f"""
        reduce(generate_series(1, {len(flat.levels) - 1}), {walks},
            lambda walks, depth: {_step(flat)}, lambda walks: walks)"""
    for kind in ("number", "flag"):
        walked = _let(f"{kind}s", f"[{commas(by_place(flat, kind))}]", walked)
    return walked


def _step(flat: Flat) -> str:
    def field(name: str) -> str:
        return f"element_at(${name}, node)"

    place, flag = f"CAST({field('place')} AS INT)", "element_at(flags, place)"
    moved = f"node + {move('element_at(numbers, place)', flag, typed_cuts(flat, field), field)}"
    if not flat.detours:
        return f"list_transform(walks, lambda node: {_let('place', place, moved)})"
    detours = f"""
        list_filter(generate_series({field("first")}, {field("last")}),
            lambda d: element_at($origin, d) = node AND element_at($flag, d) = {flag})"""
    step = f"""
        CASE WHEN array_length(detours) = 0 THEN [[CAST({moved} AS DOUBLE), {_SHARE}]]
        ELSE list_transform(detours, lambda d: [element_at($target, d), {_SHARE} * element_at($portion, d)]) END"""
    step = _let("node", _NODE, _let("place", place, _let("detours", detours, step)))
    return f"flatten(list_transform(walks, lambda walk: {step}))"


def _detours(flat: Flat) -> lists.Columns:
    """A node's detours lie from its `first` to its `last`. As a series cannot be empty, that may be another's."""
    if not flat.detours:
        return {}
    origins = [detour.origin for detour in flat.detours]
    firsts = [bisect_left(origins, number) + 1 for number in range(1, len(flat.nodes) + 2)]
    return {
        **lists.columns_of(DETOUR_TYPES | {"target": "DOUBLE"}, [*flat.detours, Detour(0, 0, 0, 0)]),
        "first": Constants("INT", firsts[:-1]),
        "last": Constants("INT", [max(first, after - 1) for first, after in pairwise(firsts)]),
    }


def _answer(answers: Answers, name: str) -> str:
    value = f"element_at(${name}, {_NODE if answers.flat.detours else 'walk'})"
    if answers.unit is None:
        return _let("walk", f"element_at({_ENDS}, 1)", value)
    vote = answers.in_units(f"{_SHARE} * {value}" if answers.flat.detours else value)
    return f"reduce({_ENDS}, 0e0, lambda total, walk: total + {vote}, lambda total: total)"


def _let(name: str, value: str, body: str) -> str:
    """Works the value out once. As a column, the planner would move it into the loop."""
    return f"element_at(list_transform([{value}], lambda {name}: {body}), 1)"
