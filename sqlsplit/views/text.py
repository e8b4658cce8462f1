"""A model as indented text."""

import heapq
from collections.abc import Iterator

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.views.conditions import branch_condition, reached_leaves, rule_text
from sqlsplit.views.console import console_text
from sqlsplit.views.wording import amount, class_name, per_unit, percent, quantity

_MOST_CATEGORIES = 4


def heading(model: Ensemble) -> str:
    size = f"{amount(model.size, 'leaf', 'leaves')}, depth {model.depth}"
    if model.kind == "rules":
        size = amount(model.size, "rule")
    elif model.kind != "tree":
        size = f"{amount(len(model.trees), 'tree')}, {size}"
    return f"{model.algorithm} for {model.target.name}{per_unit(model)}: {size}"


def verdict(model: Ensemble, node: Node) -> str:
    """A node's prediction and size. The share is the positive class's if there is one, or else the predicted one's."""
    if model.is_additive:
        return f"{addend_text(model, node)} ({amount(node.rows, 'row')})"
    if model.is_regression:
        return f"{quantity(model, model.mean(node))} ({amount(node.rows, 'row')})"
    return f"{class_name(model, model.prediction(node))} ({_size_and_share(model, node) if node.rows else 'no rows'})"


def _size_and_share(model: Ensemble, node: Node) -> str:
    positive = model.focus
    share = percent(model.shares(node)[model.prediction(node) if positive is None else positive])
    verb = " are" if model.target.is_number else ""  # "38% 1" would run together.
    whose = "" if positive is None else f"{verb} {class_name(model, positive)}"
    return f"{amount(node.rows, 'row')}, {share}{whose}"


def _rows_passing(model: Ensemble, node: Node) -> str:
    if model.is_additive:
        return amount(node.rows, "row")
    if model.is_regression:
        return f"{amount(node.rows, 'row')}, mean {quantity(model, node.mean)}"
    return amount(node.rows, "row") if model.focus is None else _size_and_share(model, node)


def addend_text(model: Ensemble, node: Node) -> str:
    label, value = model.addend(node)
    whose = f" for {class_name(model, label)}" if model.link == "softmax" else ""
    return f"{value:+z,.0f}{whose}" if 1e3 <= abs(value) < 1e15 else f"{value:+z.3g}{whose}"


def score_text(model: Ensemble) -> str:
    """What the trees of an additive model add to."""
    if model.link == "logit":
        return f"the log odds of {model.target.name} = {class_name(model, model.focus or 0)}"
    names = {"identity": "the prediction", "log": "the logarithm of the prediction", "softmax": "the classes' scores"}
    return names[model.link]


def unfolded(root: Node, most: int | None) -> set[Node]:
    """The nodes whose children are shown when there is room for `most`: those with the most rows first."""
    opened: set[Node] = set()
    room = float("inf") if most is None else most
    queue = [(0.0, 0, root)]
    while queue:
        _, _, node = heapq.heappop(queue)
        if node.split and (len(node.children) <= room or node is root):
            room -= len(node.children)
            for branch, child in enumerate(node.children):
                heapq.heappush(queue, (-child.rows, (len(opened) << 32) + branch, child))
            opened.add(node)
    return opened


def as_text(model: Ensemble, max_lines: int | None) -> str:
    lines = [heading(model)]
    if model.kind == "rules":
        lines += _rule_lines(model, max_lines)
    else:
        if model.is_additive:
            lines.append(f"Each tree adds to {score_text(model)}. The first tree:")
        elif len(model.trees) > 1:
            lines.append("The first tree:")
        lines += _tree_lines(model, model.trees[0], max_lines)
    if max_lines is not None and len(lines) > max_lines + 3:
        lines[max_lines + 2 :] = [f"… {amount(len(lines) - max_lines - 2, 'more line')}"]
    return console_text(lines)


def _tree_lines(model: Ensemble, root: Node, max_lines: int | None) -> Iterator[str]:
    opened = unfolded(root, max_lines)
    most = None if max_lines is None else _MOST_CATEGORIES
    stack = [(root, "all rows", "")]
    while stack:
        node, start, indent = stack.pop()
        if node not in opened:
            folded = f" … {amount(len(node.leaves()), 'leaf', 'leaves')}" if node.split else ""
            yield f"{start}: {verdict(model, node)}{folded}"
            continue
        yield f"{start}: {verdict(model, node)}" if node is root else f"{start} ({_rows_passing(model, node)})"
        for branch, child in reversed(list(enumerate(node.children))):
            twig, trunk = ("└─ ", "   ") if child is node.children[-1] else ("├─ ", "│  ")
            stack.append((child, indent + twig + branch_condition(model, node, branch).text(most), indent + trunk))


def _rule_lines(model: Ensemble, max_lines: int | None) -> Iterator[str]:
    for root in model.trees:
        for _, node, conditions in reached_leaves(model, root):
            rule = rule_text(conditions, None if max_lines is None else _MOST_CATEGORIES)
            yield f"{f'if {rule}' if conditions else 'otherwise'}: {verdict(model, node)}"
