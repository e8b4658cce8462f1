"""A model as indented text."""

import heapq
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.views.conditions import amount, branch_condition, category, paths, printable, rule_text

_MOST_CATEGORIES = 4


def heading(model: Ensemble) -> str:
    size = f"{amount(model.size, 'leaf', 'leaves')}, depth {max(tree.depth() for tree in model.trees)}"
    if model.kind == "rules":
        size = amount(model.size, "rule")
    elif model.kind != "tree":
        size = f"{amount(len(model.trees), 'tree')}, {size}"
    return f"{model.algorithm} for {model.target.name}: {size}"


def verdict(model: Ensemble, node: Node) -> str:
    """A node's class and size. The share is the positive class's if there is one, or else the predicted class's."""
    predicted = model.prediction(node)
    labels = [category(model.target, label) for label in model.target.categories]
    if not node.rows:
        return f"{labels[predicted]} (no rows)"
    positive = 1 if model.positive is None and len(labels) == 2 else model.positive
    share = f"{model.shares(node)[predicted if positive is None else positive]:.1%}".replace(".0%", "%")
    whose = "" if positive is None else f" {labels[positive]}"
    return f"{labels[predicted]} ({amount(node.rows, 'row')}, {share}{whose})"


def types_comment(model: Ensemble) -> str:
    """A SQL comment that lists the tested features' types. A name is escaped, so that it cannot end the comment."""

    def escaped(name: str) -> str:
        return re.sub(r"[^\w ,.()%#-]", lambda found: f"\\u{ord(found[0]):04x}", name)

    lines = [f"   {escaped(model.features[index].name)}: {model.features[index].type}\n" for index in model.tested]
    return f"/* This query assumes the types that the columns had in training:\n{''.join(lines)}*/\n" if lines else ""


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
        lines += ["The first tree:"] * (len(model.trees) > 1)
        lines += _tree_lines(model, model.trees[0], max_lines)
    if max_lines is not None and len(lines) > max_lines + 3:
        lines[max_lines + 2 :] = [f"… {amount(len(lines) - max_lines - 2, 'more line')}"]
    return "\n".join(map(printable, lines))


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
        yield f"{start}: {verdict(model, node)}" if node is root else f"{start} ({amount(node.rows, 'row')})"
        for branch, child in reversed(list(enumerate(node.children))):
            twig, trunk = ("└─ ", "   ") if child is node.children[-1] else ("├─ ", "│  ")
            stack.append((child, indent + twig + branch_condition(model, node, branch).text(most), indent + trunk))


def _rule_lines(model: Ensemble, max_lines: int | None) -> Iterator[str]:
    for root in model.trees:
        for node, conditions in paths(model, root):
            if node.weight and not node.split:
                rule = rule_text(conditions, None if max_lines is None else _MOST_CATEGORIES)
                yield f"{f'if {rule}' if conditions else 'otherwise'}: {verdict(model, node)}"


def aligned(rows: Sequence[Sequence[str]], left: Sequence[bool] = (True,)) -> Iterator[str]:
    """A table's lines, with the columns set right unless `left` says otherwise."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip_longest(row, widths, left)
        yield "  ".join(cell.ljust(width) if is_left else cell.rjust(width) for cell, width, is_left in cells).rstrip()
