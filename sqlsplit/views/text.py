"""A model as indented text."""

import heapq
import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.inputs import tested_columns
from sqlsplit.views.conditions import amount, branch_condition, category, paths, printable, rule_text

_MOST_CATEGORIES = 4


def heading(model: Ensemble) -> str:
    size = f"{amount(model.size, 'leaf', 'leaves')}, depth {max(tree.depth() for tree in model.trees)}"
    if model.kind == "rules":
        size = amount(model.size, "rule")
    elif model.kind != "tree":
        size = f"{amount(len(model.trees), 'tree')}, {size}"
    per = f" per unit of {model.roles['exposure']}" if "exposure" in model.roles else ""
    return f"{model.algorithm} for {model.target.name}{per}: {size}"


def verdict(model: Ensemble, node: Node) -> str:
    """A node's prediction and size. The share is the positive class's if there is one, or else the predicted one's."""
    if model.is_additive:
        return f"{addend_text(model, node)} ({amount(node.rows, 'row')})"
    if model.is_regression:
        return f"{quantity(model, model.mean(node))} ({amount(node.rows, 'row')})"
    predicted = model.prediction(node)
    labels = [category(model.target, label) for label in model.target.categories]
    if not node.rows:
        return f"{labels[predicted]} (no rows)"
    return f"{labels[predicted]} ({_size_and_share(model, node)})"


def _size_and_share(model: Ensemble, node: Node) -> str:
    positive = model.focus
    share = percent(model.shares(node)[model.prediction(node) if positive is None else positive])
    whose = "" if positive is None else f" {category(model.target, model.target.categories[positive])}"
    return f"{amount(node.rows, 'row')}, {share}{whose}"


def _inner(model: Ensemble, node: Node) -> str:
    if model.is_additive:
        return amount(node.rows, "row")
    if model.is_regression:
        return f"{amount(node.rows, 'row')}, mean {quantity(model, node.mean)}"
    has_rate = model.positive is not None or len(model.labels) == 2
    return _size_and_share(model, node) if has_rate else amount(node.rows, "row")


def addend_text(model: Ensemble, node: Node) -> str:
    label, value = model.addend(node)
    whose = f" for {category(model.target, model.target.categories[label])}" if model.link == "softmax" else ""
    return f"{value:+z,.0f}{whose}" if 1e3 <= abs(value) < 1e15 else f"{value:+z.3g}{whose}"


def score_text(model: Ensemble) -> str:
    """What the trees of an additive model add to."""
    target = model.target
    if model.link == "logit":
        return f"the log odds of {target.name} = {category(target, target.categories[model.focus or 0])}"
    return {"identity": "the prediction", "log": "the logarithm of the prediction"}.get(
        model.link, "the classes' scores"
    )


def percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")


def quantity(model: Ensemble, value: float) -> str:
    """A value of a numeric target to four digits, or to more if the target varies little beside its size."""
    size = min(abs(value), 10 * math.sqrt(model.trees[0].variance) or math.inf)
    if not 1e-4 <= size < 1e15:
        return f"{value:.4g}"
    digits = f"{value:,.{max(3 - math.floor(math.log10(size)), 0)}f}"
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits


def types_comment(model: Ensemble) -> str:
    """A SQL comment that lists the tested columns' types. A name is escaped, so that it cannot end the comment."""

    def escaped(name: str) -> str:
        return re.sub(r"[^\w ,.()%#-]", lambda found: f"\\u{ord(found[0]):04x}", name)

    lines = [f"   {escaped(name)}: {column.type}\n" for name, column in tested_columns(model).items()]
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
        if model.is_additive:
            lines.append(f"Each tree adds to {score_text(model)}. The first tree:")
        elif len(model.trees) > 1:
            lines.append("The first tree:")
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
        yield f"{start}: {verdict(model, node)}" if node is root else f"{start} ({_inner(model, node)})"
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
