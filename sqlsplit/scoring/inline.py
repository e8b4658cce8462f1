"""The short scorer: small trees as nested CASE expressions, which read well and run fastest."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from sqlglot import exp

from sqlsplit.backends import Dialect
from sqlsplit.backends.constants import of_rows
from sqlsplit.backends.widening import Layers, joined
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.bits import Bits
from sqlsplit.scoring.conditions import either, is_missing, is_one_of, takes
from sqlsplit.scoring.output import Output, values_at
from sqlsplit.sql import Expr, constant, named, sql

# Beyond these, a walk over a table of nodes is quicker, or the only form that an engine accepts.
_MOST_NODES = 2_000
_MOST_ANSWERS = 8_000
_MOST_DEPTH = 30
_MOST_CATEGORIES = 62
_NAMES_PER_NODE = 10  # In a longer list, this many take about as long to plan as a node.
_BLEND_NESTING = 3  # Each level of a tree that spreads missing values nests this deep.
_VOTE_COST = 10  # A node that adds to a vote takes about this many times as long to plan.
_READABLE_LEAVES = 32
_LEAF = "sqlsplit_leaf"


def fits_inline(model: Ensemble, outputs: int, dialect: Dialect) -> bool:
    """Where several leaves are summed, a tree is written out once for each output that it adds to."""
    size = 0
    copies = outputs // len(model.base) if model.is_additive else outputs
    if model.size * outputs > _MOST_ANSWERS:
        return False
    most_depth = min(_MOST_DEPTH, dialect.most_nesting // (_BLEND_NESTING if model.spreads else 1))
    for tree in model.trees:
        for node, depth in tree.walk():
            cost = 1
            if split := node.split:
                feature, listed = model.features[split.feature], sum(map(len, split.groups))
                if listed > _MOST_CATEGORIES:
                    cost += listed // _NAMES_PER_NODE
                # Only among texts and integers can every engine look a value up, rather than try each in turn.
                if feature.is_rank or (listed > _MOST_CATEGORIES and feature.family not in ("text", "integer")):
                    return False
            size += cost if model.is_plain else cost * _VOTE_COST * copies
            if size > min(_MOST_NODES, dialect.most_tests) or depth > most_depth:
                return False
    return True


def inline_query(model: Ensemble, table: Expr, outputs: Sequence[Output], dialect: Dialect, layers: Layers) -> Expr:
    """As `score`. One tree yields its leaf's number, by which the outputs are looked up."""
    if not model.is_plain:
        return dialect.add_columns(table, [[each.column(_sum(model, each, dialect)) for each in outputs], *layers])
    numbers = {node: number for number, node in enumerate(model.trees[0].leaves(), 1)}
    readable = len(numbers) <= _READABLE_LEAVES
    bits = Bits(model, dialect) if dialect.picks_from_lists and not readable else None
    leaf = descend(model, model.trees[0], lambda node: constant(numbers[node]), dialect, bits)
    values = values_at(numbers, outputs)
    if dialect.picks_from_lists:  # Unlike a join, this keeps the rows in order.
        helpers = [bits.columns] if bits and bits.columns else []
        picks = [_picked(output, own, dialect) for output, own in zip(outputs, values, strict=True)]
        return dialect.add_columns(table, [*helpers, [named(leaf, _LEAF)], picks, *layers])
    types = {f"sqlsplit_answer{place}": output.listed_as for place, output in enumerate(outputs)}
    rows = list(zip(numbers.values(), *values, strict=True))
    answers = (dialect.readable_table if readable else dialect.table)(of_rows({_LEAF: "INT"} | types, rows))
    read = [output.column(output.typed(exp.column(name))) for output, name in zip(outputs, types, strict=True)]
    table = joined(table, answers, "answers", sql(f"answers.{_LEAF} = $leaf", leaf=leaf))
    return dialect.add_columns(table, [read, *layers])


def _picked(output: Output, by_leaf: Sequence[Any], dialect: Dialect) -> Expr:
    """The list is cast once, rather than each row's value."""
    values = dialect.in_lines(exp.Array(expressions=list(map(constant, by_leaf))))
    return output.column(sql(f"list_extract($values, {_LEAF})", values=output.typed(values, "[]")))


def _sum(model: Ensemble, output: Output, dialect: Dialect) -> Expr:
    def of_tree(tree: Node, vote: float) -> Expr:
        follow = blend if model.spreads else descend
        return follow(model, tree, lambda node: constant(vote * output.value(node)), dialect)

    terms = [of_tree(model.trees[tree], model.votes[tree]) for tree in model.trees_of(output.trees_of)]
    return add(terms or [constant(0.0)])


def descend(
    model: Ensemble, node: Node, at_leaf: Callable[[Node], Expr], dialect: Dialect, bits: Bits | None = None
) -> Expr:
    """The value of the one leaf that a row reaches."""
    if not (split := node.split):
        return at_leaf(node)
    feature = model.features[split.feature]
    # ELSE takes both the missing values and the unseen categories, unless they part ways.
    rest = node.default_branch if split.groups else node.missing_branch
    cases = []
    for branch, child in enumerate(node.children):
        if branch != rest:
            tests = [is_missing(feature, dialect)] if branch == node.missing_branch else []
            if branch < split.known_branches:
                tests.insert(0, (bits and bits.takes(split, branch)) or takes(feature, split, branch, dialect))
            cases.append(exp.If(this=either(tests), true=descend(model, child, at_leaf, dialect, bits)))
    otherwise = descend(model, node.children[rest], at_leaf, dialect, bits)
    if node.children[rest].split:  # One CASE with more tests is quicker than another within its ELSE.
        cases, otherwise = cases + otherwise.args["ifs"], otherwise.args["default"]
    return exp.Case(ifs=cases, default=otherwise)


def blend(model: Ensemble, node: Node, at_leaf: Callable[[Node], Expr], dialect: Dialect) -> Expr:
    """The values of the leaves that a row reaches, each times its share of the row. Each leaf is written once."""
    if not (split := node.split):
        return at_leaf(node)
    feature = model.features[split.feature]
    # An empty branch answers as this node does, so it needs no term where unseen categories stop here too.
    filled = [(n, child) for n, child in enumerate(node.children) if not (child.is_empty and model.keeps_unseen(split))]
    terms = []
    for branch, child in filled:
        share = _if(is_missing(feature, dialect), constant(child.weight / node.weight), constant(1.0))
        part = exp.Mul(this=share, expression=exp.Paren(this=blend(model, child, at_leaf, dialect)))
        reached = either([takes(feature, split, branch, dialect), is_missing(feature, dialect)])
        terms.append(_if(reached, part, constant(0.0)))
    if not split.groups or not model.keeps_unseen(split):
        return add(terms)
    seen = is_one_of(feature, split, [name for branch, _ in filled for name in split.groups[branch]], dialect)
    return _if(either([seen, is_missing(feature, dialect)]), add(terms), at_leaf(node))


def share_reaching(model: Ensemble, goal: Node, dialect: Dialect) -> Expr:
    """How much of a row reaches a node of the first tree: all or none, unless missing values are spread."""
    parents = {child: node for node in model.trees[0].nodes() for child in node.children}
    factors = [constant(1.0)]
    while (node := parents.get(goal)) and node.split:
        feature, branch = model.features[node.split.feature], node.children.index(goal)
        missing = goal.weight / node.weight if model.spreads else float(branch == node.missing_branch)
        known = takes(feature, node.split, branch, dialect) if branch < node.split.known_branches else exp.false()
        factors.append(_if(is_missing(feature, dialect), constant(missing), _if(known, constant(1.0), constant(0.0))))
        goal = node
    return reduce(lambda first, second: exp.Mul(this=first, expression=second), factors)


def add(terms: Sequence[Expr]) -> Expr:
    return reduce(lambda first, second: exp.Add(this=first, expression=second), terms)


def _if(test: Expr, then: Expr, otherwise: Expr) -> Expr:
    return exp.Case(ifs=[exp.If(this=test, true=then)], default=otherwise)
